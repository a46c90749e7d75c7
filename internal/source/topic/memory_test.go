package topic

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/testkit"
)

// sparse has messages whose list items each have one of many keys.
type sparse struct{ shards }

func (sparse) Read(_ context.Context, r Range, emit func([]Message) error) error {
	var messages []Message
	for id := r.From; id < r.To; id++ {
		value := fmt.Appendf(nil, `{"id":%d,"a":[{"k%d":1}%s]}`, id, id, strings.Repeat(",{}", 50))
		messages = append(messages, Message{Offset: id, Time: id, Value: value})
	}
	return emit(messages)
}

func TestSparseMessagesComeInSmallBatches(t *testing.T) {
	const count = 200
	from := open(sparse{shards{State: State{Partitions: []Partition{{End: count}}}}}, Options{}, "id")
	testkit.Must(from.Plan(t.Context(), nil))
	testkit.Must(source.Resolve(t.Context(), from, source.Request{Grow: true, Whole: true}))
	next := int64(0)
	err := from.Read(t.Context(), 0, func(batch *rows.Batch) error {
		if batch.Size() > 2*chunkBytes {
			t.Errorf("a batch takes %d bytes", batch.Size())
		}
		for row, id := range rows.Values[int64](batch.Columns[0]) {
			if id != next || batch.Sequence[row] != id || !strings.HasSuffix(batch.Origin.Place(row), fmt.Sprint(" ", id)) {
				t.Errorf("row %d has the id %d, the rank %d and the place %s", next, id, batch.Sequence[row], batch.Origin.Place(row))
			}
			next++
		}
		return nil
	})
	if err != nil || next != count {
		t.Errorf("got %d rows and %v", next, err)
	}
}
