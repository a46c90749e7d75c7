package merge

import (
	"context"
	"math"
	"strconv"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format/parquet/encode"
)

// The field ids that Iceberg reserves for position delete files.
const (
	filePathID = 2147483546
	positionID = 2147483545
)

// writeDeletes writes one position delete file, for every row of a data file that has an edit.
func (w *applying) writeDeletes(ctx context.Context, file *tableFile) ([]datafile.File, error) {
	const batchRows = 2048
	columns := schema.Schema{
		{ID: filePathID, Name: "file_path", Type: schema.Of(schema.String), Required: true},
		{ID: positionID, Name: "pos", Type: schema.Of(schema.Long), Required: true},
	}
	out := w.newWriter(columns, partition.Spec{}, w.deleteProperties(), "-deletes")
	defer out.Abort()
	batch, location := rows.NewBatch(columns), []byte(file.Location)
	edits := w.edits.Scan(file.first, file.end())
	for edits.Valid() {
		for batch.Reset(); edits.Valid() && batch.Len < batchRows; edits.Next() {
			batch.Columns[0].AppendBytes(location)
			rows.Append(batch.Columns[1], int64(edits.Key()-file.first))
			batch.Len++
		}
		if err := out.Write(ctx, batch); err != nil {
			return nil, err
		}
	}
	if err := edits.Err(); err != nil {
		return nil, err
	}
	files, err := out.Finish(ctx)
	for i := range files {
		files[i].Content, files[i].SpecID, files[i].Partition = datafile.PositionDeletes, file.SpecID, file.Partition
	}
	return files, err
}

// deleteProperties ask for full bounds: format v2 has no other place to say which data file the deletes belong to.
func (w *applying) deleteProperties() map[string]string {
	properties := map[string]string{
		"write.metadata.metrics.default": "full",
		"write.target-file-size-bytes":   strconv.FormatInt(math.MaxInt64/2, 10),
	}
	for _, name := range []string{"write.parquet.compression-codec", encode.DeltaProperty} {
		if value, set := w.table.Properties[name]; set {
			properties[name] = value
		}
	}
	return properties
}
