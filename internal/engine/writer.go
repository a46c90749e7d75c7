package engine

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/versioned"
	"github.com/lakeload/lakeload/writer"
)

const (
	// heartbeatInterval is how often a busy writer tells the store that the stream is not idle,
	// and so how long it may go on writing after another process has fenced it or cancelled the stream.
	heartbeatInterval = 2 * time.Second
	// releaseTime bounds the wait for a stopped writer to discard its uploads. Nothing can interrupt a disk that hangs,
	// so after that it finishes in the background. If the process exits first, gc takes what is left.
	releaseTime = 2 * time.Second
)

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
//
// Stopping it never waits for a turn, since the call that has the turn may be stalled on its storage.
type Writer struct {
	stream  *Stream
	slot    int
	attempt int

	// lifetime ends with the attempt, and takes its uploads with it. Its cause is the error of every later call.
	lifetime context.Context
	stop     context.CancelCauseFunc
	// released is closed once a stopped attempt has cleaned up, or has had releaseTime to do so.
	released chan struct{}
	finished atomic.Bool

	// turn is a lock on the fields below that can be waited for with a context.
	turn      chan struct{}
	staging   *writer.Slot
	heartbeat time.Time
	claims    map[int]string
	spellings map[int]schema.Spelling
	seen      []string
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
	s.client.writers.stop(ctx,
		func(w *Writer) bool { return w.stream.id == s.id && w.slot == slot && w.attempt < attempt },
		fault.New(fault.Fenced, "slot %d of stream %s was opened again, so this attempt no longer counts", slot, s.id))
	w := &Writer{stream: s, slot: slot, attempt: attempt, heartbeat: time.Now(), turn: make(chan struct{}, 1), released: make(chan struct{})}
	w.lifetime, w.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	maxBadRows := s.def.MaxBadRows
	if s.def.MaxBadShare > 0 {
		maxBadRows = math.MaxInt64 // Only the end shows a share.
	}
	w.staging = writer.NewSlot(w.lifetime, writer.SlotConfig{
		Storage: storage, Target: s.client.Capabilities(), Spec: s.def.Spec, Slot: slot, Attempt: attempt, Limits: s.client.limits,
		MaxBadRows: maxBadRows, BadRows: options.BadRows, TruncateNanos: s.def.TruncateNanos,
		Note: options.Note, OnBadRow: options.OnBadRow, CheckValues: s.valueCheck(),
	})
	context.AfterFunc(w.lifetime, w.release)
	s.client.writers.add(w)
	return w, nil
}

// valueCheck is shared by the stream's writers, so that it reads the table once.
func (s *Stream) valueCheck() commit.ValueCheck {
	s.checkOnce.Do(func() {
		if checker, checks := s.target.(commit.ValueChecker); checks {
			s.check = checker.CheckValues(s.def.Spec)
		}
	})
	return s.check
}

// Reopen gives the attempt up for a new one, so that the slot's input can be read again from its start.
// It fails if another writer has taken the slot, whose input is the newer.
func (w *Writer) Reopen(ctx context.Context, options WriterOptions) (*Writer, error) {
	w.Abort()
	if err := w.stream.store.Touch(ctx, w.stream.id, w.slot, w.attempt); err != nil {
		return nil, err
	}
	return w.stream.OpenWriter(ctx, w.slot, options)
}

// takeTurn returns with the turn, or else with the error that has ended the attempt.
func (w *Writer) takeTurn(ctx context.Context) error {
	select {
	case w.turn <- struct{}{}:
		return nil
	default:
	}
	select {
	case w.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return w.fail(context.Cause(ctx))
	case <-w.lifetime.Done():
		return context.Cause(w.lifetime)
	}
}

func (w *Writer) endTurn() { <-w.turn }

// fail ends the attempt, and returns its first error.
func (w *Writer) fail(err error) error {
	w.stop(err)
	return context.Cause(w.lifetime)
}

// Write runs one of the slot writer's write calls.
func (w *Writer) Write(ctx context.Context, write func(*writer.Slot) error) error {
	if err := w.takeTurn(ctx); err != nil {
		return err
	}
	defer w.endTurn()
	err := w.lifetime.Err()
	if err == nil {
		err = w.beat(ctx)
	}
	if err == nil {
		err = write(w.staging)
	}
	if err != nil {
		return w.fail(err)
	}
	return nil
}

func (w *Writer) beat(ctx context.Context) error {
	if time.Since(w.heartbeat) < heartbeatInterval {
		return nil
	}
	w.heartbeat = time.Now()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(w.lifetime, cancel)()
	err := w.stream.store.Touch(ctx, w.stream.id, w.slot, w.attempt)
	// Staging needs no store, and Finish checks the attempt again, so an outage need not waste the work.
	if errors.Is(err, fault.Unavailable) {
		return nil
	}
	return err
}

// Finish makes the attempt's files durable and then records them as the slot's. It can be repeated,
// also after the store failed to answer.
func (w *Writer) Finish(ctx context.Context) error {
	err := w.takeTurn(ctx)
	if err == nil {
		defer w.endTurn()
		err = w.finish(ctx)
	}
	if w.finished.Load() {
		return nil
	}
	return err
}

func (w *Writer) finish(ctx context.Context) error {
	if err := context.Cause(w.lifetime); err != nil {
		return err
	}
	staged, err := w.staging.Finish(ctx)
	// An attempt that was stopped meanwhile must leave its slot unfinished.
	if err = cmp.Or(err, w.lifetime.Err()); err != nil {
		return w.fail(err)
	}
	if err := w.record(ctx, staged); err != nil {
		return err
	}
	w.finished.Store(true)
	w.stop(fault.New(fault.SlotFinished, "slot %d of stream %s is finished, and takes no more rows", w.slot, w.stream.id))
	return nil
}

func (w *Writer) record(ctx context.Context, staged writer.Staged) (err error) {
	summary := slotSummary{
		Rows: staged.Rows, Rejected: staged.Rejected, Filtered: staged.Filtered, Rejects: staged.Rejects,
		Claims: w.claims, Spellings: w.spellings, Seen: w.seen,
	}
	if staged.Rejected > 0 && w.stream.def.MaxBadShare > 0 {
		summary.FirstBad = staged.FirstBad.Fault()
	}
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
	<-w.released
}

// release runs when the lifetime has ended. It frees the attempt's buffers and discards its uploads.
func (w *Writer) release() {
	done := sync.OnceFunc(func() {
		w.stream.client.writers.remove(w)
		close(w.released)
	})
	defer done()
	defer time.AfterFunc(releaseTime, done).Stop()
	w.turn <- struct{}{}
	defer w.endTurn()
	w.staging.Abort()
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

// stop ends the attempts that match, and waits until they are released or ctx ends.
func (s *writerSet) stop(ctx context.Context, matches func(*Writer) bool, reason error) {
	var stopped []*Writer
	s.mu.Lock()
	for w := range s.open {
		if matches(w) {
			w.stop(reason)
			stopped = append(stopped, w)
		}
	}
	s.mu.Unlock()
	for _, w := range stopped {
		select {
		case <-w.released:
		case <-ctx.Done():
		}
	}
}
