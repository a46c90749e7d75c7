package writer

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/parquet/encode"
)

const (
	// A batch of fewer rows than smallBatch waits for others, until they are pendingRows or pendingSize together.
	smallBatch  = 256
	pendingRows = 8192
	pendingSize = 1 << 20
	maxLanes    = 256
)

// lanes takes checked rows to files. Rows that lack different columns with defaults need different files,
// since a file says for all of its rows which columns the target must fill in.
type lanes struct {
	config SlotConfig
	files  FilesConfig
	all    []*lane
	rows   int64

	absent []int
	good   []int32
	kept   *rows.Batch
	// keying holds the columns that end a keyed file, but for the last, which omissions makes.
	keying    *rows.Batch
	omissions *omissions
}

type lane struct {
	absent  []int
	files   *Files
	pending *rows.Batch
}

func newLanes(lifetime context.Context, config SlotConfig, prefix string) *lanes {
	spec := config.Spec
	l := &lanes{config: config, files: FilesConfig{
		Storage: config.Storage, Prefix: prefix, Schema: spec.Schema, Partition: spec.Table.Partition,
		Properties: spec.Table.Properties, Limits: config.Limits, lifetime: lifetime,
	}}
	if config.Target.StagesCopy(spec) {
		l.files.Properties = transientProperties(spec.Table.Properties)
	}
	if len(spec.Keys) > 0 {
		l.files.Schema, l.files.Partition = datafile.KeyedSchema(spec.Schema), partition.Spec{}
		l.keying, l.omissions = rows.NewBatch(l.files.Schema[len(spec.Schema):len(l.files.Schema)-1]), newOmissions(spec)
	}
	return l
}

// transientProperties suit files that are read once and then deleted: cheap to code, in row groups that a join can hold.
// Their metrics go to the state store, so they tell no more than the table's may.
func transientProperties(table map[string]string) map[string]string {
	properties := map[string]string{"write.parquet.compression-codec": "snappy", "write.parquet.row-group-size-bytes": "33554432"}
	for name, value := range table {
		if strings.HasPrefix(name, encode.MetricsPrefix) {
			properties[name] = value
		}
	}
	return properties
}

// write may change the batch, but not its columns.
func (l *lanes) write(ctx context.Context, batch *rows.Batch) error {
	if len(batch.Bad) == batch.Len {
		return nil
	}
	lane, err := l.laneFor(batch)
	if err != nil {
		return err
	}
	var omitted *rows.Column
	if l.keying != nil {
		omitted = l.omissions.of(batch)
	}
	if len(batch.Bad) > 0 {
		l.dropBad(batch)
	}
	if l.keying != nil {
		l.addKeying(batch)
		batch.Columns = append(batch.Columns, omitted)
	}
	l.rows += int64(batch.Len)
	return lane.write(ctx, l.files.Schema, batch)
}

func (l *lanes) laneFor(batch *rows.Batch) (*lane, error) {
	l.absent = l.absent[:0]
	for i, column := range batch.Columns {
		if field := &l.config.Spec.Schema[i]; column == nil && field.HasDefault && field.ID != l.config.Spec.SoftDelete {
			l.absent = append(l.absent, field.ID)
		}
	}
	for _, existing := range l.all {
		if slices.Equal(existing.absent, l.absent) {
			return existing, nil
		}
	}
	if len(l.all) == maxLanes {
		return nil, fault.New(fault.Limit, "the rows of slot %d lack more different sets of columns with defaults than the limit of %d", l.config.Slot, maxLanes).
			WithHint("give those columns in every row, or in none")
	}
	config := l.files
	if len(l.all) > 0 {
		config.Prefix += fmt.Sprintf("-set%d", len(l.all)+1)
	}
	added := &lane{}
	if len(l.absent) > 0 {
		added.absent, config.Schema = slices.Clone(l.absent), config.Schema.Clone()
	}
	for _, id := range added.absent {
		config.Schema[config.Schema.IndexOfID(id)].Required = false
	}
	added.files, l.all = NewFiles(config), append(l.all, added)
	return added, nil
}

func (l *lanes) dropBad(batch *rows.Batch) {
	l.good = l.good[:0]
	for row, bad := 0, batch.Bad; row < batch.Len; row++ {
		if len(bad) > 0 && bad[0].Row == row {
			bad = bad[1:]
		} else {
			l.good = append(l.good, int32(row))
		}
	}
	if l.kept == nil {
		l.kept = rows.NewBatch(l.config.Spec.Schema)
	}
	l.kept.Reset()
	for i, column := range batch.Columns {
		if column != nil {
			l.kept.Columns[i].AppendRows(column, l.good)
			batch.Columns[i] = l.kept.Columns[i]
		}
	}
	batch.Len, batch.Bad, batch.Marks, batch.Sequence = len(l.good), batch.Bad[:0], pick(batch.Marks, l.good), pick(batch.Sequence, l.good)
}

func pick[T any](all []T, indices []int32) []T {
	if all == nil {
		return nil
	}
	picked := make([]T, len(indices))
	for i, index := range indices {
		picked[i] = all[index]
	}
	return picked
}

func (l *lanes) addKeying(batch *rows.Batch) {
	l.keying.Reset()
	columns := l.keying.Columns
	marks, sequence := rows.Extend[int32](columns[0], batch.Len), rows.Extend[int64](columns[1], batch.Len)
	slots, numbers := rows.Extend[int32](columns[2], batch.Len), rows.Extend[int64](columns[3], batch.Len)
	clear(sequence[copy(sequence, batch.Sequence):])
	for row := range batch.Len {
		marks[row], slots[row], numbers[row] = int32(batch.Mark(row)), int32(l.config.Slot), l.rows+int64(row)
	}
	batch.Columns = append(batch.Columns, columns...)
}

func (l *lane) write(ctx context.Context, columns schema.Schema, batch *rows.Batch) error {
	if batch.Len >= smallBatch || batch.Size() >= pendingSize {
		if err := l.flush(ctx); err != nil {
			return err
		}
		return l.files.Write(ctx, &rows.Batch{Len: batch.Len, Columns: batch.Columns})
	}
	if l.pending == nil {
		l.pending = rows.NewBatch(columns)
	}
	for i, column := range l.pending.Columns {
		if batch.Columns[i] != nil {
			column.AppendRange(batch.Columns[i], 0, batch.Len)
		}
		for column.Len < l.pending.Len+batch.Len {
			column.AppendNull()
		}
	}
	if l.pending.Len += batch.Len; l.pending.Len < pendingRows && l.pending.Size() < pendingSize {
		return nil
	}
	return l.flush(ctx)
}

func (l *lane) flush(ctx context.Context) error {
	if l.pending == nil || l.pending.Len == 0 {
		return nil
	}
	defer l.pending.Reset()
	return l.files.Write(ctx, l.pending)
}

func (l *lanes) finish(ctx context.Context) ([]datafile.File, error) {
	var all []datafile.File
	for _, lane := range l.all {
		if err := lane.flush(ctx); err != nil {
			return nil, err
		}
		files, err := lane.files.Finish(ctx)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			file.Absent = lane.absent
			all = append(all, file)
		}
	}
	l.all = nil
	return all, nil
}

func (l *lanes) abort() {
	for _, lane := range l.all {
		lane.files.Abort()
	}
	l.all = nil
}
