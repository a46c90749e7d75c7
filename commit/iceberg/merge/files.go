package merge

import (
	"context"
	"fmt"
	"sort"
	"sync/atomic"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/datafile/read"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/writer"
)

// numberedFile is a file whose rows have the numbers from first on.
type numberedFile struct {
	*datafile.Live
	first uint64
}

func (f numberedFile) end() uint64 { return f.first + uint64(f.Rows) }

// tableFile is a data file with one set of delete files. If those change, it counts as another.
type tableFile struct {
	numberedFile
	// mayMatch and mayReplace say why the file must be searched, and seen counts the live rows that the search met.
	mayMatch, mayReplace bool
	seen                 atomic.Int64
	// only, unless it is nil, has the positions of the rows to search, in order.
	only []int64

	// touched says that the file holds a staged key or a row to replace, even if none of its rows changes.
	touched bool
	// removed counts the rows that simply go, and changed those that get an edit with values.
	removed, changed int64
	// output is nil until the file's edits have been applied.
	output *output
}

// tableFiles are in the order of their row numbers.
type tableFiles []*tableFile

// holding returns nil for a row of a file that has left the table.
func (files tableFiles) holding(number uint64) *tableFile {
	i := sort.Search(len(files), func(i int) bool { return files[i].end() > number })
	if i == len(files) || files[i].first > number {
		return nil
	}
	return files[i]
}

// piece is the row groups of a file that begin at the positions from up to to.
type piece struct {
	numberedFile
	from, to int64
	// atOnce is how many pieces may be read at the same time.
	atOnce int
}

func whole(file numberedFile, atOnce int) piece {
	return piece{numberedFile: file, to: file.Rows, atOnce: atOnce}
}

func (p piece) lacks(group read.Group) bool { return group.First < p.from || group.First >= p.to }

// cut splits a file that is more than one worker's share of the rows. Each piece reads the footer and the deletes again.
func cut(files []numberedFile, workers int) []piece {
	const leastRows = 1 << 17
	var total int64
	for _, file := range files {
		total += file.Rows
	}
	share := max(total/int64(max(workers, 1)), leastRows)
	var pieces []piece
	for _, file := range files {
		n := (file.Rows + share - 1) / share
		for i := range n {
			pieces = append(pieces, piece{numberedFile: file, from: file.Rows * i / n, to: file.Rows * (i + 1) / n})
		}
	}
	for i := range pieces {
		pieces[i].atOnce = len(pieces)
	}
	return pieces
}

// readOptions share the machine between so many files that are read at once.
func (w *work) readOptions(columns schema.Schema, atOnce int, skip func(read.Group) bool) read.Options {
	options := read.Options{
		Schema: columns, NameMapping: w.table.NameMapping, Skip: skip, Deletes: &w.deleteFiles,
		Limits: w.Limits, Serial: atOnce >= w.Limits.Workers,
		Copies: datafile.JoinCopies, Gate: read.Gate{AtOnce: min(atOnce, w.Limits.Workers), Mutex: &w.largeRows},
	}
	if !options.Serial && atOnce > 1 {
		options.Limits = w.Limits.Share(atOnce)
		options.Limits.Workers /= atOnce
	}
	return options
}

// readStaged gives each batch with the number of its first row.
func (w *work) readStaged(ctx context.Context, p piece, columns schema.Schema, emit func(batch *rows.Batch, first uint64) error) error {
	return read.Live(ctx, w.Storage, *p.Live, w.readOptions(columns, p.atOnce, p.lacks), func(batch *rows.Batch, positions []int64) error {
		return emit(batch, p.first+uint64(positions[0]))
	})
}

func (w *work) newWriter(columns schema.Schema, spec partition.Spec, properties map[string]string, kind string) *writer.Files {
	return writer.NewFiles(writer.FilesConfig{
		Storage: w.Storage, Prefix: fmt.Sprintf("%s-%05d%s", w.Prefix, w.outputs.Add(1), kind),
		Schema: columns, Partition: spec, Properties: properties, Limits: w.Limits,
	})
}

func (w *work) newDataWriter() *writer.Files {
	return w.newWriter(w.columns, w.table.Partition, w.table.Properties, "")
}
