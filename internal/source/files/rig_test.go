package files

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/testkit"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// inFolder moves the test to a new folder, and returns its address.
func inFolder(t *testing.T, pathsAndContents ...string) string {
	folder := testkit.Must(filepath.EvalSymlinks(t.TempDir()))
	t.Chdir(folder)
	write(pathsAndContents...)
	return folder
}

func write(pathsAndContents ...string) {
	for pair := range slices.Chunk(pathsAndContents, 2) {
		check(os.MkdirAll(filepath.Dir(pair[0]), 0o755))
		check(os.WriteFile(pair[0], []byte(pair[1]), 0o644))
	}
}

func gz(content string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	testkit.Must(w.Write([]byte(content)))
	check(w.Close())
	return out.String()
}

func zst(content string) string {
	w := testkit.Must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1)))
	defer w.Close()
	return string(w.EncodeAll([]byte(content), nil))
}

// loader drives a source as the pipeline does, and keeps its checkpoint as a target does.
type loader struct {
	t *testing.T
	Options
	// table is empty for a new one.
	table      string
	types      map[string]schema.Type
	checkpoint *commit.Checkpoint
	onBatch    func()
	overwrite  bool
	lake       []string
	skipped    int64

	plan     source.Plan
	columns  schema.Schema
	lock     sync.Mutex
	notes    []string
	advanced int64
}

func (l *loader) open(addresses ...string) (source.Source, error) {
	l.notes, l.advanced = nil, 0
	locked := func(change func()) {
		l.lock.Lock()
		defer l.lock.Unlock()
		change()
	}
	return Open(addresses, l.Options, source.Env{
		Limits:    resource.New(0, 2, l.t.TempDir()),
		Overwrite: l.overwrite,
		Lake:      l.lake,
		Skip:      func(_ string, n int64) { l.skipped = n },
		Note:      func(text string) { locked(func() { l.notes = append(l.notes, text) }) },
		Advance:   func(n int64) { locked(func() { l.advanced += n }) },
	})
}

// load returns the rows between semicolons. A bad row is "!" and its column.
func (l *loader) load(addresses ...string) (string, error) {
	ctx := l.t.Context()
	src, err := l.open(addresses...)
	if err != nil {
		return "", err
	}
	defer src.Close()
	if l.plan, err = src.Plan(ctx, l.checkpoint); err != nil || l.plan.Slots == 0 {
		return "", err
	}
	request := source.Request{Grow: l.table == "", Mapping: schema.Mapping{Types: l.types}}
	if l.table != "" {
		request.Known = testkit.Must(schema.Parse(l.table)).AssignIDs(0)
	}
	if l.columns, err = source.Resolve(ctx, src, request); err != nil {
		return "", err
	}
	var lines []string
	for slot := 0; slot < l.plan.Slots && err == nil; slot++ {
		err = src.Read(ctx, slot, func(batch *rows.Batch) error {
			if lines = append(lines, show(batch)...); l.onBatch != nil {
				l.onBatch()
			}
			return nil
		})
	}
	if err == nil && (l.Incremental || l.overwrite) {
		l.commit(testkit.Must(src.Position(ctx)))
	}
	return strings.Join(lines, "; "), err
}

func (l *loader) commit(change commit.CheckpointChange) {
	if l.checkpoint == nil || change.ClearLog || l.overwrite {
		l.checkpoint = &commit.Checkpoint{Name: checkpointName, Source: checkpointName}
	}
	l.checkpoint.Value, l.checkpoint.Log = change.Value, append(l.checkpoint.Log, change.Entry)
}

func show(batch *rows.Batch) []string {
	lines := make([]string, batch.Len)
	for row := range lines {
		values := make([]string, len(batch.Columns))
		for i, column := range batch.Columns {
			if values[i] = "-"; column != nil && !column.IsNull(row) {
				values[i] = string(scalar.AppendText(nil, column, row))
			}
		}
		lines[row] = strings.Join(values, " ")
	}
	for _, bad := range batch.Bad {
		lines[bad.Row] = "!" + bad.Column
	}
	return lines
}

func (l *loader) expect(want string, addresses ...string) {
	l.t.Helper()
	if got, err := l.load(addresses...); err != nil || got != want {
		l.t.Errorf("%q: got %.200q, %v; want %.200q", addresses, got, err, want)
	} else if l.advanced != l.plan.Size {
		l.t.Errorf("%q: progress reached %d of %d", addresses, l.advanced, l.plan.Size)
	}
}

func (l *loader) refuse(code fault.Code, part string, addresses ...string) {
	l.t.Helper()
	if got, err := l.load(addresses...); !errors.Is(err, code) || !strings.Contains(err.Error(), part) {
		l.t.Errorf("%q: got %.200q, %v; want %s with %q", addresses, got, err, code, part)
	}
}

func (l *loader) expectColumns(want string) {
	l.t.Helper()
	if got := l.columns.String(); got != want {
		l.t.Errorf("got columns %s, want %s", got, want)
	}
}
