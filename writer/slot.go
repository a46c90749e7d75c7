package writer

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/staging"
)

// SlotConfig describes one attempt at one slot of a stream.
type SlotConfig struct {
	Storage       staging.Storage
	Target        commit.Capabilities
	Spec          *commit.Spec
	Slot, Attempt int
	Limits        *resource.Limits
	// MaxBadRows is how many bad rows are skipped before one fails the slot.
	MaxBadRows int64
	// BadRows, if not nil, is the count that MaxBadRows limits, shared with other slots.
	// An attempt that fails or is aborted takes its own rows off it again.
	BadRows *atomic.Int64
	// TruncateNanos cuts times to microseconds. Without it a value with more digits is a bad row.
	TruncateNanos bool
	// CheckValues is nil if the target takes every value of its types.
	CheckValues commit.ValueCheck
	// Note and OnBadRow, if not nil, are told of each missing column once, and of each bad row that is skipped.
	Note     func(text string)
	OnBadRow func(Reject)
}

// Staged is what a finished slot has made durable.
type Staged struct {
	Files []datafile.File
	// Rows are in the files; Rejected rows were skipped, and Filtered ones were taken out before the slot got them.
	Rows, Rejected, Filtered int64
	// Rejects is the location of the skipped rows, a Reject in JSON on each line. It is empty if there are none.
	Rejects string
	// FirstBad is the first of them, without its text.
	FirstBad Reject
}

// Slot checks rows against their stream and stages the good ones. It keeps nothing that a call was given.
// After an error every call returns that error. A Slot is not safe for concurrent use.
type Slot struct {
	config  SlotConfig
	rules   *rules
	lanes   *lanes
	rejects *rejects
	// given counts the rows of all earlier calls, good and bad, and filtered those that their batches had lost.
	given, filtered int64
	notedGenerated  map[string]bool

	arrow  *convert.Arrow
	values *convert.Values
	marks  []rows.Mark

	err    error
	staged *Staged
}

// NewSlot does no I/O. Uploads outlive the calls that start them, but not lifetime: ending it is the way for another
// goroutine to stop a call that waits for storage.
func NewSlot(lifetime context.Context, config SlotConfig) *Slot {
	if config.BadRows == nil {
		config.BadRows = new(atomic.Int64)
	}
	if config.Limits == nil {
		config.Limits = resource.New(0, 0, "")
	}
	prefix := fmt.Sprintf("%s/slot-%d-%d", config.Spec.Folder, config.Slot, config.Attempt)
	s := &Slot{config: config, lanes: newLanes(lifetime, config, prefix), rejects: &rejects{lifetime: lifetime, config: config, location: prefix + "-rejects.jsonl"}}
	s.notedGenerated = map[string]bool{}
	s.rules, s.err = newRules(config.Spec, config.Note)
	return s
}

// Write stages a batch whose columns have the order and the types of the stream's schema.
func (s *Slot) Write(ctx context.Context, batch *rows.Batch) error {
	return s.guard(ctx, func() error {
		if s.filtered += int64(batch.Filtered); batch.Len == 0 && batch.Filtered > 0 {
			return nil
		}
		if err := s.checkMemory(batch); err != nil {
			return err
		}
		return s.write(ctx, batch, wholeInput)
	})
}

// checkMemory is for the rows of sources. A Go program has the memory for its own already.
func (s *Slot) checkMemory(batch *rows.Batch) error {
	// columnSize is about what parsing and encoding keep for each column, whatever its values.
	const columnSize = 8 << 10
	if s.given == 0 {
		if leaves, all := s.config.Spec.Schema.Leaves(), s.config.Limits.Ceiling(1); int64(leaves)*columnSize > all.Bytes() {
			return all.Refuse(fmt.Sprintf("writing %d columns", leaves), int64(leaves)*columnSize)
		}
	}
	ceiling := s.config.Limits.Row()
	if len(s.config.Spec.Keys) > 0 && s.config.Target.JoinsInProcess {
		ceiling = s.config.Limits.Ceiling(datafile.JoinCopies) // better refused now than by the join, after staging
	}
	row := batch.FirstLarger(int(ceiling.Bytes()))
	if row < 0 {
		return nil
	}
	return ceiling.Refuse("the row", int64(batch.SizeOf(row, row+1))).At(placeOf(batch, row))
}

// guard runs one call, and makes its error stick.
func (s *Slot) guard(ctx context.Context, call func() error) error {
	switch {
	case s.err != nil:
		return s.err
	case s.staged != nil:
		return fault.New(fault.SlotFinished, "slot %d is finished, and takes no more rows", s.config.Slot)
	}
	err := context.Cause(ctx)
	if err == nil {
		err = call()
	}
	if err != nil {
		s.fail(err)
	}
	return err
}

func (s *Slot) write(ctx context.Context, batch *rows.Batch, scope scope) error {
	if batch.Len == 0 {
		return nil
	}
	batch = s.withoutGenerated(batch)
	checked, err := s.rules.check(batch, scope)
	if err != nil {
		return err
	}
	if err := s.checkWithTarget(ctx, checked, scope); err != nil {
		return err
	}
	for _, bad := range checked.Bad {
		if err := s.rejects.add(ctx, batch, bad, s.given); err != nil {
			return err
		}
	}
	s.given += int64(batch.Len)
	return s.lanes.write(ctx, checked)
}

// Finish makes the slot's files and rejects durable. After it has succeeded, it gives the same result again.
func (s *Slot) Finish(ctx context.Context) (Staged, error) {
	if s.staged != nil {
		return *s.staged, nil
	}
	err := s.guard(ctx, func() error {
		files, err := s.lanes.finish(ctx)
		if err != nil {
			return err
		}
		location, err := s.rejects.finish(ctx)
		if err == nil {
			s.staged = &Staged{Files: files, Rows: s.lanes.rows, Rejected: s.rejects.count, Filtered: s.filtered, Rejects: location, FirstBad: s.rejects.first}
		}
		return err
	})
	if err != nil {
		return Staged{}, err
	}
	return *s.staged, nil
}

// Abort gives the attempt up. It does nothing after Finish has succeeded, so it can be deferred.
func (s *Slot) Abort() {
	if s.staged == nil && s.err == nil {
		s.fail(fault.New(fault.WrongState, "the writer of slot %d was aborted", s.config.Slot).WithHint("open the slot again"))
	}
}

func (s *Slot) fail(err error) {
	s.err = err
	// The bad rows come off the shared count first, since aborting an upload may stall.
	s.rejects.abort()
	s.lanes.abort()
}
