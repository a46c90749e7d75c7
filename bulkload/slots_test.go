package bulkload_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/bulkload"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
)

func TestARetriedTaskReplacesItsEarlierTry(t *testing.T) {
	l := newLake(t)
	stream := l.create(bulkload.StreamOptions{})
	elsewhere, err := l.newClient().AttachStream(t.Context(), stream.ID())
	testkit.Check(t, err)

	first := l.open(elsewhere, 0, 1)
	second := l.open(stream, 0, 2)
	third := l.open(stream, 0, 3)
	testkit.WantError(t, first.Finish(t.Context()), bulkload.ErrFenced)
	testkit.WantError(t, second.WriteRow(t.Context(), map[string]any{"id": 4}), bulkload.ErrFenced)
	testkit.Check(t, third.Finish(t.Context()))
	testkit.Check(t, third.Finish(t.Context()))
	third.Abort()
	testkit.WantError(t, third.WriteRow(t.Context(), map[string]any{"id": 5}), bulkload.ErrSlotFinished)

	l.commit(stream)
	l.wantIDs("3")
	l.gc()
	l.wantDataFiles(1)
	l.wantIDs("3")
}

func TestAFinishedSlotIsReplacedOnlyOnRequest(t *testing.T) {
	l := newLake(t)
	stream := l.fill(l.create(bulkload.StreamOptions{}), 0, 1)
	_, err := stream.OpenWriter(t.Context(), 0)
	testkit.WantError(t, err, bulkload.ErrSlotFinished)

	w, err := stream.OpenWriter(t.Context(), 0, bulkload.ReplaceFinished())
	testkit.Check(t, err)
	testkit.WantError(t, stream.Seal(t.Context()), bulkload.ErrSlotUnfinished)
	testkit.Check(t, w.WriteRow(t.Context(), map[string]any{"id": 2}))
	testkit.Check(t, w.Finish(t.Context()))
	l.commit(stream)
	l.wantIDs("2")
}

func TestSealingNeedsEverySlot(t *testing.T) {
	l := newLake(t)
	stream := l.fill(l.create(bulkload.StreamOptions{Writers: 3}), 0, 1)
	if _, err := stream.OpenWriter(t.Context(), 3); err == nil {
		t.Fatal("slot 3 of 3 writers opened")
	}
	l.open(stream, 1, 2).Abort()
	l.fill(stream, 2, 3)
	testkit.WantError(t, stream.Seal(t.Context()), bulkload.ErrSlotUnfinished, "slot 1")
	l.commit(l.fill(stream, 1))
	l.wantIDs("1 3")

	stream = l.fill(l.create(bulkload.StreamOptions{Writers: 2}), 0, 4)
	testkit.WantError(t, stream.Seal(t.Context()), bulkload.ErrSlotUnfinished, "slot 1")
}

func TestCloseAbandonsWritersAndCancelStopsThem(t *testing.T) {
	l := newLake(t)
	stream := l.create(bulkload.StreamOptions{})
	handle, err := l.AttachStream(t.Context(), stream.ID())
	testkit.Check(t, err)
	abandoned, live := l.open(handle, 0, 1), l.open(stream, 1, 2)

	testkit.Check(t, handle.Close())
	testkit.WantError(t, abandoned.Finish(t.Context()), bulkload.ErrWrongState)
	testkit.Check(t, live.WriteRow(t.Context(), map[string]any{"id": 3}))
	testkit.WantError(t, stream.Seal(t.Context()), bulkload.ErrSlotUnfinished)

	_, err = stream.Cancel(t.Context())
	testkit.Check(t, err)
	testkit.WantError(t, live.WriteRow(t.Context(), map[string]any{"id": 4}), bulkload.ErrCancelled)
	testkit.WantError(t, live.Finish(t.Context()), bulkload.ErrCancelled)
}

func TestAWriteErrorSticks(t *testing.T) {
	l := newLake(t)
	w := l.open(l.create(bulkload.StreamOptions{}), 0, 1)
	testkit.WantError(t, w.WriteRow(t.Context(), map[string]any{"id": nil}), bulkload.ErrBadRow, "row 2", "id")
	testkit.WantError(t, w.WriteRow(t.Context(), map[string]any{"id": 3}), bulkload.ErrBadRow, "row 2")
	testkit.WantError(t, w.Finish(t.Context()), bulkload.ErrBadRow)
}

func TestBadRowsAreCountedOverTheWholeStream(t *testing.T) {
	l := newLake(t)
	rejects := filepath.Join(t.TempDir(), "bad.jsonl")
	stream := l.create(bulkload.StreamOptions{MaxBadRows: 2, Rejects: rejects})
	fill := func(slot int, ids ...any) {
		w, err := stream.OpenWriter(t.Context(), slot, bulkload.ReplaceFinished())
		testkit.Check(t, err)
		for _, id := range ids {
			testkit.Check(t, w.WriteRow(t.Context(), map[string]any{"id": id}))
		}
		testkit.Check(t, w.Finish(t.Context()))
	}
	fill(0, 1, "one")
	fill(1, 2.5, nil, 2)
	testkit.WantError(t, stream.Seal(t.Context()), fault.BadRow, "3 bad rows")

	fill(1, 2.5, 2)
	if got := l.commit(stream).Rows; got != (bulkload.Counts{Read: 4, Inserted: 2, Rejected: 2}) {
		t.Errorf("the counts are %+v", got)
	}
	l.wantIDs("1 2")
	content, err := os.ReadFile(rejects)
	testkit.Check(t, err)
	var places []string
	for line := range strings.Lines(string(content)) {
		var reject struct{ Location string }
		testkit.Check(t, json.Unmarshal([]byte(line), &reject))
		places = append(places, reject.Location)
	}
	if got := strings.Join(places, "; "); got != "slot 0, row 2; slot 1, row 1" {
		t.Errorf("the rejects are at %q", got)
	}
}
