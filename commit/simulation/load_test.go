package simulation

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/statemachine"
	"github.com/lakeload/lakeload/writer"
)

var columns = testkit.Must(schema.Parse("key long, load long"))

// load is one row on its way into the table. Its stream's id is a letter, to which each retry adds a mark.
type load struct {
	number int
	// first says that it commits before the rivals start.
	first bool
	label string
	// repeats is the load whose label and row it has, if it is a second run.
	repeats *load
	spec    *commit.Spec
	// checkpoint may be nil. from is the value that it had when the load began.
	checkpoint *commit.CheckpointChange
	from       string
}

const checkpointName = "source"

// checkpoint returns the zero value if the table has none.
func (w *world) checkpoint() (found commit.Checkpoint) {
	if w.catalog.table != nil {
		for _, only := range testkit.Must(w.connect(nil).target.Checkpoints(always, tableName)) {
			found = only
		}
	}
	return found
}

func (l *load) id() string { return string(rune('a' + l.number)) }

func (w *world) loadOf(streamID string) *load { return w.loads[streamID[0]-'a'] }

// row has the key 0 if it is the table's first or an UPSERT's, and else a key of its own.
func (l *load) row() string {
	if l.repeats != nil {
		return l.repeats.row()
	}
	if l.first || l.spec.Operation == commit.Upsert {
		return fmt.Sprint("0, ", l.number)
	}
	return fmt.Sprint(l.number+1, ", ", l.number)
}

// after returns a table's rows once the load has applied to them.
func (l *load) after(before []string) []string {
	replaced := func(row string) bool {
		return l.spec.Operation == commit.Overwrite || l.spec.Operation == commit.Upsert && strings.HasPrefix(row, "0,")
	}
	return append(slices.DeleteFunc(slices.Clone(before), replaced), l.row())
}

// stage adds a load with a sealed stream, which creates the table if there is none.
func (w *world) stage(l *load, operation commit.Operation) *load {
	direct := w.connect(nil)
	l.number, l.spec = len(w.loads), &commit.Spec{Operation: operation}
	w.loads = append(w.loads, l)
	stream := statemachine.Stream{ID: l.id(), Target: catalogName, Table: tableName}
	table, err := direct.target.Describe(always, tableName)
	if l.spec.Create = errors.Is(err, fault.NotFound); l.spec.Create {
		table = w.design()
	} else {
		if stream.TableUUID = table.UUID; l.label == "" && w.oneIn(2) {
			l.label = "label of " + l.id()
		}
	}
	if from := w.checkpoint(); w.incremental && !from.Stale && w.oneIn(2) {
		l.checkpoint, l.from = &commit.CheckpointChange{Name: checkpointName, From: from.Version, Value: testkit.Must(json.Marshal(l.id()))}, string(from.Value)
		stream.Position = testkit.Must(json.Marshal(l.checkpoint))
	}
	stream.Label = l.label
	l.spec.Table, l.spec.Schema, l.spec.Folder = *table, table.Schema, table.DataLocation+"/"+l.id()
	if operation == commit.Upsert {
		l.spec.Keys, l.spec.MergeMode = []int{table.Schema[0].ID}, pick(&w.scheduler, commit.CopyOnWrite, commit.MergeOnRead)
	}
	staged := w.encode(l)
	staged.Location = l.spec.Folder + "/slot.parquet"
	w.bucket.put(staged.Location, staged.content)

	_, _, err = w.store.Create(always, stream)
	must(err)
	attempt := testkit.Must(w.store.OpenSlot(always, l.id(), 0, false))
	must(w.store.FinishSlot(always, l.id(), 0, attempt, nil, [][]byte{testkit.Must(json.Marshal(staged.File))}))
	must(w.store.Seal(always, l.id(), nil))
	w.note("writer", fmt.Sprint("stage ", l.id(), ": ", operation, " ", l.spec.MergeMode), l.row())
	return l
}

type parquetFile struct {
	datafile.File
	content []byte
}

// encoded has a parquetFile for each row, since all schedules stage the same few.
var encoded sync.Map

func (w *world) encode(l *load) parquetFile {
	fields, values := l.spec.Schema, l.row()
	if len(l.spec.Keys) > 0 {
		fields, values = datafile.KeyedSchema(fields), values+", 0, 0, 0, 0, 00"
	}
	if known, found := encoded.Load(values); found {
		return known.(parquetFile)
	}
	batch := rows.NewBatch(fields)
	for i, value := range strings.Split(values, ", ") {
		must(scalar.Parse(batch.Columns[i], []byte(value)))
	}
	batch.Len = 1
	out := writer.NewFiles(writer.FilesConfig{Storage: storageClient{world: w}, Prefix: "/scratch/row", Schema: fields, Properties: l.spec.Table.Properties})
	must(out.Write(always, batch))
	file := testkit.Must(out.Finish(always))[0]
	written := parquetFile{file, testkit.Must(w.bucket.get(file.Location)).content}
	encoded.Store(values, written)
	return written
}
