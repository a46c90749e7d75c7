package bulkload_test

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/lakeload/lakeload/bulkload"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const orders = "shop.orders"

var orderColumns = bulkload.Schema{{Name: "id", Type: "long", Required: true}, {Name: "item", Type: "string"}}

// lake is an embedded lake with a client, and a second connection that looks at it from outside.
type lake struct {
	*bulkload.Client
	t       *testing.T
	folder  string
	outside *engine.Client
}

func newLake(t *testing.T) *lake {
	t.Helper()
	l := &lake{t: t, folder: filepath.Join(t.TempDir(), "my lake")}
	l.Client = l.newClient()
	var err error
	l.outside, err = engine.Open(engine.Config{Lake: l.folder})
	testkit.Check(t, err)
	t.Cleanup(func() { testkit.Check(t, l.outside.Close()) })
	return l
}

func (l *lake) newClient() *bulkload.Client {
	client, err := bulkload.Open(l.t.Context(), bulkload.Config{Lake: l.folder})
	testkit.Check(l.t, err)
	l.t.Cleanup(func() { testkit.Check(l.t, client.Close()) })
	return client
}

// create makes a stream on the orders table.
func (l *lake) create(options bulkload.StreamOptions) *bulkload.Stream {
	l.t.Helper()
	stream, err := l.CreateStream(l.t.Context(), onOrders(options))
	testkit.Check(l.t, err)
	return stream
}

func onOrders(options bulkload.StreamOptions) bulkload.StreamOptions {
	options.Table = orders
	if options.Schema == nil {
		options.Schema = orderColumns
	}
	return options
}

// open returns an unfinished writer that holds the ids.
func (l *lake) open(stream *bulkload.Stream, slot int, ids ...int) *bulkload.Writer {
	l.t.Helper()
	w, err := stream.OpenWriter(l.t.Context(), slot)
	testkit.Check(l.t, err)
	for _, id := range ids {
		testkit.Check(l.t, w.WriteRow(l.t.Context(), map[string]any{"id": id, "item": "nut"}))
	}
	return w
}

func (l *lake) fill(stream *bulkload.Stream, slot int, ids ...int) *bulkload.Stream {
	l.t.Helper()
	testkit.Check(l.t, l.open(stream, slot, ids...).Finish(l.t.Context()))
	return stream
}

func (l *lake) commit(stream *bulkload.Stream) bulkload.Result {
	l.t.Helper()
	result, err := stream.Commit(l.t.Context(), bulkload.CommitOptions{})
	testkit.Check(l.t, err)
	return result
}

// failed returns an OVERWRITE of the ids that was refused for shrinking a table of the ids 1 to 4.
func (l *lake) failed(label string, ids ...int) *bulkload.Stream {
	l.t.Helper()
	l.commit(l.fill(l.create(bulkload.StreamOptions{}), 0, 1, 2, 3, 4))
	stream := l.fill(l.create(bulkload.StreamOptions{Operation: bulkload.Overwrite, Label: label}), 0, ids...)
	_, err := stream.Commit(l.t.Context(), bulkload.CommitOptions{MaxDelete: new(0.1)})
	testkit.WantError(l.t, err, fault.Refused)
	return stream
}

func (l *lake) wantState(stream *bulkload.Stream, want bulkload.State) {
	l.t.Helper()
	got, err := stream.State(l.t.Context())
	if testkit.Check(l.t, err); got != want {
		l.t.Fatalf("the stream is %s, want %s", got, want)
	}
}

// wantIDs checks the first column of the orders table. No ids also stands for no table.
func (l *lake) wantIDs(want string) {
	l.t.Helper()
	var ids []string
	err := l.outside.Scan(l.t.Context(), orders, rows.Selection{}, func(schema.Schema) error { return nil }, func(batch *rows.Batch) error {
		for row := range batch.Len {
			ids = append(ids, string(scalar.AppendText(nil, batch.Columns[0], row)))
		}
		return nil
	})
	if !errors.Is(err, fault.NotFound) {
		testkit.Check(l.t, err)
	}
	slices.Sort(ids)
	if got := strings.Join(ids, " "); got != want {
		l.t.Fatalf("the table holds ids %q, want %q", got, want)
	}
}

// age moves the state store's clock on.
func (l *lake) age(by time.Duration) {
	l.t.Helper()
	store, err := l.outside.Store(l.t.Context(), false)
	testkit.Check(l.t, err)
	testkit.Check(l.t, store.ShiftClock(l.t.Context(), by))
}

func (l *lake) gc() bulkload.GCResult {
	l.t.Helper()
	result, err := l.GC(l.t.Context())
	testkit.Check(l.t, err)
	return result
}

func (l *lake) wantDataFiles(want int) {
	l.t.Helper()
	var found []string
	testkit.Check(l.t, filepath.WalkDir(l.folder, func(path string, _ fs.DirEntry, err error) error {
		if strings.Contains(filepath.Base(path), ".parquet") {
			found = append(found, path)
		}
		return err
	}))
	if len(found) != want {
		l.t.Fatalf("the lake has the data files %q, want %d", found, want)
	}
}
