package engine

import "context"

// Reopen gives the attempt up for a new one, so that the slot's input can be read again from its start.
// It fails if another writer has taken the slot, whose input is the newer.
func (w *Writer) Reopen(ctx context.Context, options WriterOptions) (*Writer, error) {
	w.Abort()
	if err := w.stream.store.Touch(ctx, w.stream.id, w.slot, w.attempt); err != nil {
		return nil, err
	}
	return w.stream.OpenWriter(ctx, w.slot, options)
}
