package writer

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/resource"
)

type slotWriter struct {
	config  SlotConfig
	rules   *rules
	lanes   *lanes
	rejects *rejects
	// given counts the rows of all earlier calls, good and bad.
	given int64

	arrow  *convert.Arrow
	values *convert.Values
	marks  []rows.Mark

	err    error
	staged *Staged
}

// NewSlot does no I/O.
func NewSlot(config SlotConfig) Slot {
	if config.BadRows == nil {
		config.BadRows = new(atomic.Int64)
	}
	if config.Limits == nil {
		config.Limits = resource.New(0, 0, "")
	}
	prefix := fmt.Sprintf("%s/slot-%d-%d", config.Spec.Folder, config.Slot, config.Attempt)
	s := &slotWriter{config: config, lanes: newLanes(config, prefix), rejects: &rejects{config: config, location: prefix + "-rejects.jsonl"}}
	s.rules, s.err = newRules(config.Spec, config.Note)
	return s
}

func (s *slotWriter) Write(ctx context.Context, batch *rows.Batch) error {
	return s.guard(ctx, func() error {
		if err := s.checkMemory(batch); err != nil {
			return err
		}
		return s.write(ctx, batch, wholeInput)
	})
}

// checkMemory is for the rows of sources. A Go program has the memory for its own already.
func (s *slotWriter) checkMemory(batch *rows.Batch) error {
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
	err := ceiling.Refuse("the row", int64(batch.SizeOf(row, row+1)))
	if batch.Origin != nil {
		return err.At(batch.Origin.Place(row))
	}
	return err
}

// guard runs one call, and makes its error stick.
func (s *slotWriter) guard(ctx context.Context, call func() error) error {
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

func (s *slotWriter) write(ctx context.Context, batch *rows.Batch, scope scope) error {
	if batch.Len == 0 {
		return nil
	}
	checked, err := s.rules.check(batch, scope)
	if err != nil {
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

func (s *slotWriter) Finish(ctx context.Context) (Staged, error) {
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
			s.staged = &Staged{Files: files, Rows: s.lanes.rows, Rejected: s.rejects.count, Rejects: location}
		}
		return err
	})
	if err != nil {
		return Staged{}, err
	}
	return *s.staged, nil
}

func (s *slotWriter) Abort() {
	if s.staged == nil && s.err == nil {
		s.fail(fault.New(fault.WrongState, "the writer of slot %d was aborted", s.config.Slot).WithHint("open the slot again"))
	}
}

func (s *slotWriter) fail(err error) {
	s.err = err
	s.lanes.abort()
	s.rejects.abort()
}
