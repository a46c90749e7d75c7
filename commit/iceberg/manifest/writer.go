package manifest

import (
	"context"
	"fmt"
	"maps"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/staging"
)

// MaxEntries bounds a manifest, however well it compresses, and so the work of rewriting it for the sake of one file.
const MaxEntries = 10_000

// Writer writes any number of entries as manifests of a bounded size.
type Writer struct {
	Storage    staging.Storage
	Layout     *Layout
	Content    Content
	SnapshotID int64
	TargetSize int64
	// NewLocation names each manifest.
	NewLocation func() string

	out        *containerWriter
	current    File
	partitions []*rows.Column
	written    []File
}

// Add adds an entry of the writer's spec and content, with only the metrics that the table allows now,
// whoever wrote the file and whenever.
func (w *Writer) Add(ctx context.Context, entry *Entry) error {
	if w.out == nil {
		if err := w.start(); err != nil {
			return err
		}
	}
	if len(entry.Partition) != len(w.partitions) {
		return fmt.Errorf("%s has %d partition values, and its spec %d fields", entry.Location, len(entry.Partition), len(w.partitions))
	}
	values := make(map[string]any, len(w.partitions))
	for i, column := range w.partitions {
		if err := column.AppendSingle(entry.Partition[i]); err != nil {
			return fmt.Errorf("partition of %s: %w", entry.Location, err)
		}
		values[w.Layout.names[i]] = avroValue(column)
	}
	allowed := *entry
	allowed.Columns = w.Layout.metrics.Restrict(entry.Columns)
	if err := w.out.add(allowed.record(values)); err != nil {
		return fmt.Errorf("describe %s: %w", entry.Location, err)
	}
	w.current.count(entry.Status, entry.Rows)
	if least := &w.current.MinSequence; entry.Status == Existing && (*least == Inherit || entry.Sequence < *least) {
		*least = entry.Sequence
	}
	if int64(len(w.out.file)) < w.TargetSize && w.current.LiveFiles()+w.current.DeletedFiles < MaxEntries {
		return nil
	}
	return w.roll(ctx)
}

func (w *Writer) start() (err error) {
	header := maps.Clone(w.Layout.header)
	header["content"] = []byte("data")
	if w.Content == Deletes {
		header["content"] = []byte("deletes")
	}
	w.current = File{SpecID: w.Layout.Spec.ID, Content: w.Content, SnapshotID: w.SnapshotID, Sequence: Inherit, MinSequence: Inherit}
	w.partitions = nil
	for _, resultType := range w.Layout.Types {
		w.partitions = append(w.partitions, rows.NewColumn(resultType))
	}
	w.out, err = newContainer(w.Layout.schemaText, header)
	return err
}

func (w *Writer) roll(ctx context.Context) error {
	w.current.Location = w.NewLocation()
	if err := w.out.store(ctx, w.Storage, w.current.Location); err != nil {
		return err
	}
	summaries := make([]Summary, len(w.partitions))
	for i, column := range w.partitions {
		summaries[i] = summarize(column)
	}
	w.current.Size, w.current.Partitions = int64(len(w.out.file)), &summaries
	w.written, w.out = append(w.written, w.current), nil
	return nil
}

// Empty writes a manifest without entries.
func (w *Writer) Empty(ctx context.Context) ([]File, error) {
	if err := w.start(); err != nil {
		return nil, err
	}
	return w.Finish(ctx)
}

// Finish returns the manifests, which are durable. Without entries there are none.
func (w *Writer) Finish(ctx context.Context) ([]File, error) {
	if w.out != nil {
		if err := w.roll(ctx); err != nil {
			return nil, err
		}
	}
	return w.written, nil
}
