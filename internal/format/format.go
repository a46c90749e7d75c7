// Package format is the contract between the files source and the file formats, which are the folders below it.
package format

import (
	"context"
	"io"
	"slices"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/staging"
)

// File is one file of a load, whatever it is stored on.
type File struct {
	// Name is for messages: the path as the user gave it, or "standard input".
	Name string
	// Open reads the content from its start, decompressed. It can be called any number of times.
	Open func(ctx context.Context) (io.ReadCloser, error)
	// OpenAt gives random access to the decompressed content, which may mean spooling it to disk first.
	OpenAt func(ctx context.Context) (staging.Object, error)
}

// Format reads files of one format. A value serves one load: it remembers what Discover found out.
type Format interface {
	// Discover is source.Source's, for all of the load's files of this format.
	Discover(ctx context.Context, files []File, request source.Request) ([]schema.Input, error)
	// Read hands over the rows of some of those files in order, one batch at a time, with the position in files of the
	// one file that the batch is from. Typed files are read into any columns. Text needs those that the request's Merge
	// makes of what Discover returned, perhaps with more at the end.
	// It uses every worker, also when the files are small.
	Read(ctx context.Context, files []File, columns schema.Schema, emit func(file int, batch *rows.Batch) error) error
}

// Spread returns a new list with a sample of the files: all if they are few, or else the first, the last and some
// at even steps between.
func Spread[T any](files []T) []T {
	const most = 64
	if len(files) <= most {
		return slices.Clone(files)
	}
	sample := make([]T, most)
	for i := range sample {
		sample[i] = files[i*(len(files)-1)/(most-1)]
	}
	return sample
}
