package merge

import (
	"context"
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/datafile/read"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/staging"
	"github.com/lakeload/lakeload/writer"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// watched is the local storage, with a record of what was opened and created, and a fault on demand.
type watched struct {
	staging.Storage
	mu              sync.Mutex
	opened, created []string
	// fail is asked before each Open and Create.
	fail func() error
}

func (w *watched) note(list *[]string, location string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	*list = append(*list, location)
	if w.fail != nil {
		return w.fail()
	}
	return nil
}

func (w *watched) Open(ctx context.Context, location string) (staging.Object, error) {
	if err := w.note(&w.opened, location); err != nil {
		return nil, err
	}
	return w.Storage.Open(ctx, location)
}

func (w *watched) Create(ctx context.Context, location string) (staging.Upload, error) {
	if err := w.note(&w.created, location); err != nil {
		return nil, err
	}
	return w.Storage.Create(ctx, location)
}

// row has a column of one value for each column, or nil for NULL.
type row []*rows.Column

func (r row) String() string {
	texts := make([]string, len(r))
	for i, cell := range r {
		texts[i] = randomrows.Text(cell, 0)
	}
	return strings.Join(texts, ", ")
}

func batchOf(columns schema.Schema, list []row) *rows.Batch {
	batch := rows.NewBatch(columns)
	for _, r := range list {
		for i, column := range batch.Columns {
			if r[i] == nil {
				column.AppendNull()
			} else {
				column.AppendRange(r[i], 0, 1)
			}
		}
		batch.Len++
	}
	return batch
}

func cellOf[T rows.Scalar](kind schema.Kind, value T) *rows.Column {
	cell := rows.NewColumn(schema.Of(kind))
	rows.Append(cell, value)
	return cell
}

// stagedRow is a row of the input. Its position in its slot completes its place.
type stagedRow struct {
	row
	mark     rows.Mark
	sequence int64
	omitted  *rows.Column
}

// lake is a table without a catalog.
type lake struct {
	Table
	t       testing.TB
	dir     string
	storage *watched
	limits  *resource.Limits
	names   int
}

func newLake(t testing.TB, columns string) *lake {
	return &lake{
		t: t, dir: t.TempDir(), Table: Table{Schema: randomrows.MustSchema(columns)},
		storage: &watched{Storage: staging.New(staging.Options{})}, limits: resource.New(0, 2, t.TempDir()),
	}
}

func (l *lake) prefix(kind string) string {
	l.names++
	return fmt.Sprintf("%s/%s%d", l.dir, kind, l.names)
}

func (l *lake) write(kind string, columns schema.Schema, spec partition.Spec, batch *rows.Batch) []datafile.File {
	l.t.Helper()
	out := writer.NewFiles(writer.FilesConfig{Storage: l.storage.Storage, Prefix: l.prefix(kind), Schema: columns, Partition: spec, Properties: l.Properties})
	if err := out.Write(l.t.Context(), batch); err != nil {
		l.t.Fatal(err)
	}
	return testkit.Must(out.Finish(l.t.Context()))
}

func (l *lake) appendRows(list []row) {
	l.apply(Change{Add: l.write("data", l.Schema, l.Partition, batchOf(l.Schema, list))})
}

// parse reads "1,a". An empty field is NULL.
func (l *lake) parse(text string) row {
	l.t.Helper()
	parsed := make(row, len(l.Schema))
	for i, field := range strings.Split(text, ",") {
		if field != "" {
			parsed[i] = rows.NewColumn(l.Schema[i].Type)
			if err := scalar.Parse(parsed[i], []byte(field)); err != nil {
				l.t.Fatal(err)
			}
		}
	}
	return parsed
}

func (l *lake) append(texts ...string) {
	var list []row
	for _, text := range texts {
		list = append(list, l.parse(text))
	}
	l.appendRows(list)
}

// job stages one slot. A row that begins with "del " is a delete, and one with "tomb " a tombstone.
func (l *lake) job(spec commit.Spec, texts ...string) *commit.Job {
	var slot []stagedRow
	for _, text := range texts {
		mark := rows.Put
		if word, rest, _ := strings.Cut(text, " "); word == "del" {
			mark, text = rows.Delete, rest
		} else if word == "tomb" {
			mark, text = rows.Tombstone, rest
		}
		slot = append(slot, stagedRow{row: l.parse(text), mark: mark})
	}
	return l.stage(spec, slot)
}

func (l *lake) stage(spec commit.Spec, slots ...[]stagedRow) *commit.Job {
	keyed := datafile.KeyedSchema(l.Schema)
	var files []datafile.File
	for slot, staged := range slots {
		var list []row
		for i, s := range staged {
			list = append(list, append(slices.Clone(s.row), cellOf(schema.Int, int32(s.mark)), cellOf(schema.Long, s.sequence),
				cellOf(schema.Int, int32(slot)), cellOf(schema.Long, int64(i)), s.omitted))
		}
		files = append(files, l.write("staged", keyed, partition.Spec{}, batchOf(keyed, list))...)
	}
	return l.jobOf(spec, files)
}

func (l *lake) jobOf(spec commit.Spec, files []datafile.File) *commit.Job {
	spec.Schema = l.Schema.Clone()
	if spec.Operation == "" {
		spec.Operation = commit.Upsert
	}
	return &commit.Job{Spec: &spec, Files: func(context.Context) iter.Seq2[datafile.File, error] {
		return func(yield func(datafile.File, error) bool) {
			for _, file := range files {
				if !yield(file, nil) {
					return
				}
			}
		}
	}}
}

// merger also checks that Close gives everything back.
func (l *lake) merger(job *commit.Job) *Merger {
	limits := &resource.Limits{Memory: l.limits.Memory, Workers: l.limits.Workers, TempDir: l.limits.TempDir}
	m := New(Config{Storage: l.storage, Job: job, Prefix: l.prefix("merged"), Limits: limits})
	l.t.Cleanup(func() {
		m.Close()
		if limits.Hold(limits.Buffer()) || !limits.Hold(1) {
			l.t.Error("the merger still holds memory after Close")
		}
		if left, _ := os.ReadDir(limits.TempDir); len(left) > 0 {
			l.t.Errorf("temporary files are left: %v", left)
		}
	})
	return m
}

func (l *lake) plan(m *Merger) Change {
	l.t.Helper()
	l.storage.opened, l.storage.created = nil, nil
	change, err := m.Plan(l.t.Context(), l.Table)
	if err != nil {
		l.t.Fatal(err)
	}
	return change
}

func (l *lake) commit(job *commit.Job) Change {
	l.t.Helper()
	change := l.plan(l.merger(job))
	if job.Spec.Operation == commit.Overwrite {
		l.Files = nil
	}
	l.apply(change)
	return change
}

// apply finds a delete file's data file as readers do: by its bounds and its partition.
func (l *lake) apply(change Change) {
	l.t.Helper()
	before := len(l.Files)
	l.Files = slices.DeleteFunc(slices.Clone(l.Files), func(f datafile.Live) bool { return slices.Contains(change.Remove, f.Location) })
	if len(l.Files) != before-len(change.Remove) {
		l.t.Fatalf("%v are not all in the table", change.Remove)
	}
	for _, file := range change.Add {
		if file.Content == datafile.Data {
			l.Files = append(l.Files, datafile.Live{File: file})
			continue
		}
		path := file.Columns[0]
		i := slices.IndexFunc(l.Files, func(f datafile.Live) bool {
			return f.Location == string(path.Lower) && f.Location == string(path.Upper) &&
				f.SpecID == file.SpecID && partition.Key(f.Partition) == partition.Key(file.Partition)
		})
		if i < 0 || path.ID != filePathID {
			l.t.Fatalf("the deletes for %s apply to no file", path.Lower)
		}
		l.Files[i].Deletes = append(slices.Clone(l.Files[i].Deletes), &file)
	}
}

// scan also checks that every file has a live row, and that each row lies in its file's partition.
func (l *lake) scan() (lines []string) {
	l.t.Helper()
	splitter := testkit.Must(partition.NewSplitter(l.Partition, l.Schema))
	for _, file := range l.Files {
		before := len(lines)
		err := read.Live(l.t.Context(), l.storage.Storage, file, read.Options{Schema: l.Schema}, func(batch *rows.Batch, _ []int64) error {
			for _, group := range splitter.Split(batch) {
				if file.SpecID == l.Partition.ID && partition.Key(group.Values) != partition.Key(file.Partition) {
					l.t.Errorf("%s has a row of partition %q", file.Location, group.Values)
				}
			}
			lines = append(lines, randomrows.Lines(batch)...)
			return nil
		})
		if err != nil || len(lines) == before {
			l.t.Fatalf("%s gave %d rows and error %v", file.Location, len(lines)-before, err)
		}
	}
	return lines
}

func (l *lake) want(lines ...string) {
	l.t.Helper()
	randomrows.EqualLines(l.t, randomrows.Sorted(l.scan()), randomrows.Sorted(lines))
}

// openedData returns the positions in Files of those that the last plan opened.
func (l *lake) openedData() (positions []int) {
	for i, file := range l.Files {
		if slices.Contains(l.storage.opened, file.Location) {
			positions = append(positions, i)
		}
	}
	return positions
}

func inBothModes(t *testing.T, test func(*testing.T, commit.MergeMode)) {
	for _, mode := range []commit.MergeMode{commit.CopyOnWrite, commit.MergeOnRead} {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			test(t, mode)
		})
	}
}
