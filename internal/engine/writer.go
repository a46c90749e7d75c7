package engine

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/versioned"
	"github.com/lakeload/lakeload/writer"
)

// heartbeatInterval is how often a busy writer tells the store that the stream is not idle,
// and so how long it may go on writing after another process has fenced it or cancelled the stream.
const heartbeatInterval = 2 * time.Second

// WriterOptions say how a slot is opened.
type WriterOptions struct {
	// Replace opens a finished slot again, and discards its rows.
	Replace bool
	// BadRows, if set, is a count that several writers share, so that they stop as soon as they pass the limit
	// together. Otherwise Seal finds that out.
	BadRows *atomic.Int64
	// Note and OnBadRow may be nil.
	Note     func(text string)
	OnBadRow func(writer.Reject)
}

// Writer is one attempt at one slot. It is safe for concurrent use, though calls take turns.
type Writer struct {
	stream  *Stream
	slot    int
	attempt int

	mu        sync.Mutex
	staging   writer.Slot
	heartbeat time.Time
	finished  bool
	// err is the first error, which every later call repeats.
	err error
}

// OpenWriter starts a new attempt at a slot, which fences any earlier one.
func (s *Stream) OpenWriter(ctx context.Context, slot int, options WriterOptions) (*Writer, error) {
	if err := s.checkMayChange(); err != nil {
		return nil, err
	}
	if err := s.checkNotApplied(ctx); err != nil {
		return nil, err
	}
	storage, err := s.target.Storage(ctx, &s.def.Spec.Table)
	if err != nil {
		return nil, err
	}
	attempt, err := s.store.OpenSlot(ctx, s.id, slot, options.Replace)
	if err != nil {
		return nil, err
	}
	s.client.writers.stop(
		func(w *Writer) bool { return w.stream.id == s.id && w.slot == slot && w.attempt < attempt },
		fault.New(fault.Fenced, "slot %d of stream %s was opened again, so this attempt no longer counts", slot, s.id))
	w := &Writer{stream: s, slot: slot, attempt: attempt, heartbeat: time.Now(), staging: writer.NewSlot(writer.SlotConfig{
		Storage: storage, Target: s.client.Capabilities(), Spec: s.def.Spec, Slot: slot, Attempt: attempt, Limits: s.client.limits,
		MaxBadRows: s.def.MaxBadRows, BadRows: options.BadRows, TruncateNanos: s.def.TruncateNanos,
		Note: options.Note, OnBadRow: options.OnBadRow,
	})}
	s.client.writers.add(w)
	return w, nil
}

// Write runs one of the slot writer's write calls.
func (w *Writer) Write(ctx context.Context, write func(writer.Slot) error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.finished {
		return fault.New(fault.SlotFinished, "slot %d of stream %s is finished, and takes no more rows", w.slot, w.stream.id)
	}
	if w.err == nil {
		w.fail(w.beat(ctx))
	}
	if w.err == nil {
		w.fail(write(w.staging))
	}
	return w.err
}

func (w *Writer) beat(ctx context.Context) error {
	if time.Since(w.heartbeat) < heartbeatInterval {
		return nil
	}
	w.heartbeat = time.Now()
	err := w.stream.store.Touch(ctx, w.stream.id, w.slot, w.attempt)
	// Staging needs no store, and Finish checks the attempt again, so an outage need not waste the work.
	if errors.Is(err, fault.Unavailable) {
		return nil
	}
	return err
}

// fail makes an error stick, and frees the attempt's buffers.
func (w *Writer) fail(err error) {
	if err == nil || w.err != nil || w.finished {
		return
	}
	w.err = err
	w.staging.Abort()
	w.stream.client.writers.remove(w)
}

// Finish makes the attempt's files durable and then records them as the slot's. It can be repeated,
// also after the store failed to answer.
func (w *Writer) Finish(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.finished || w.err != nil {
		return w.err
	}
	staged, err := w.staging.Finish(ctx)
	if err != nil {
		w.fail(err)
		return err
	}
	if err := w.record(ctx, staged); err != nil {
		return err
	}
	w.finished = true
	w.stream.client.writers.remove(w)
	return nil
}

func (w *Writer) record(ctx context.Context, staged writer.Staged) (err error) {
	summary := slotSummary{Rows: staged.Rows, Rejected: staged.Rejected, Rejects: staged.Rejects}
	files := make([][]byte, len(staged.Files))
	for i, file := range staged.Files {
		summary.Bytes += file.Size
		if files[i], err = versioned.Marshal(file); err != nil {
			return err
		}
	}
	encoded, err := versioned.Marshal(summary)
	if err != nil {
		return err
	}
	return w.stream.store.FinishSlot(ctx, w.stream.id, w.slot, w.attempt, encoded, files)
}

// Abort gives the attempt up, which leaves the slot unfinished. It does nothing after Finish.
func (w *Writer) Abort() {
	w.stop(fault.New(fault.WrongState, "the writer of slot %d was aborted", w.slot).WithHint("open the slot again"))
}

func (w *Writer) stop(reason error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fail(reason)
}

// writerSet is a client's unfinished writers. Those that this process fences or cancels stop at once.
type writerSet struct {
	mu   sync.Mutex
	open map[*Writer]struct{}
}

func (s *writerSet) add(w *Writer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == nil {
		s.open = map[*Writer]struct{}{}
	}
	s.open[w] = struct{}{}
}

func (s *writerSet) remove(w *Writer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.open, w)
}

// stop must not hold the set's lock while it stops a writer, which takes the two locks in the other order.
func (s *writerSet) stop(matches func(*Writer) bool, reason error) {
	var stopping []*Writer
	s.mu.Lock()
	for w := range s.open {
		if matches(w) {
			stopping = append(stopping, w)
		}
	}
	s.mu.Unlock()
	for _, w := range stopping {
		w.stop(reason)
	}
}
