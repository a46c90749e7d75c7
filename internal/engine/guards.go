package engine

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/statemachine"
)

// This file has the guards on a whole load, which only the sum of its slots can judge.

// brought counts the staged rows.
func (r Result) brought() int64 { return r.Read - r.Filtered - r.Rejected }

// CheckMinRows applies --min-rows.
func (r Result) CheckMinRows(least int64) error {
	brought, others := r.brought(), ""
	if brought >= least {
		return nil
	}
	if brought < r.Read {
		others = fmt.Sprintf(" (of %d read, %d were filtered and %d rejected)", r.Read, r.Filtered, r.Rejected)
	}
	return fault.New(fault.Refused, "the load has too few rows: %d%s, where at least %d are required", brought, others, least).
		WithHint("check that the input is whole, or load it as it is with --min-rows %d", brought)
}

// checkMinRows fails the COPY job as the target's guards do, so that a retry keeps the limit or is given another.
func (s *Stream) checkMinRows(ctx context.Context, record *statemachine.Stream) error {
	options, err := decode[commit.Options](s.id, record.CommitOptions)
	if options == nil || options.MinRows == 0 {
		return err
	}
	slots, err := slotsOf(ctx, s.store, s.id)
	if err != nil {
		return err
	}
	counts := countsOf(slots)
	if err := counts.CheckMinRows(options.MinRows); err != nil {
		return fault.From(err).WithHint("%s, given to the load or to `loader stream retry %s`", fault.From(err).Hint, s.id)
	}
	return nil
}

// BadShareError is the cause of a refusal of too great a share of bad rows.
type BadShareError struct {
	// Bad and Allowed are of All the rows that were not filtered.
	Bad, Allowed, All int64
	Share             float64
}

func (b BadShareError) Error() string {
	return fmt.Sprintf("%d of %d rows are bad, and the limit of %.6g%% allows %d", b.Bad, b.All, 100*b.Share, b.Allowed)
}

// CheckBadShare applies --max-bad-rows as a share. first is the first bad row, with the hint that loads it if there is one.
func (r Result) CheckBadShare(share float64, first *fault.Error) error {
	all := r.Read - r.Filtered
	// Equal fractions round to the same float, which their product with the count need not: 0.29*100 is below 29.
	allowed := int64(share*float64(all)) + 1
	for allowed > 0 && float64(allowed)/float64(all) > share {
		allowed--
	}
	if r.Rejected <= allowed {
		return nil
	}
	return fault.New(fault.BadRow, "%s; %w", first.Message, BadShareError{Bad: r.Rejected, Allowed: allowed, All: all, Share: share}).
		At(first.Location).WithHint("%s", BadRowsHint(first.Hint, r.Rejected))
}

// BadRowsHint is the way on for so many bad rows, given the hint of the first.
func BadRowsHint(first string, count int64) string {
	if strings.Contains(first, "--") {
		return first // A flag would load the row, so to set it aside would lose a valid one.
	}
	return fmt.Sprintf("mend them, or set them aside with --max-bad-rows %d --rejects FILE", count)
}

// checkBadRows judges the slots of a stream that is to be sealed.
func (s *Stream) checkBadRows(record statemachine.Stream, slots []statemachine.Slot) error {
	described, err := describeSlots(s.id, slots)
	counts := countsOf(described)
	const mend = "write a slot again with mended input and --replace, or cancel the stream"
	if err != nil || counts.Rejected <= s.def.MaxBadRows {
		return err
	} else if s.def.MaxBadShare == 0 {
		return fault.New(fault.BadRow, "the slots of stream %s have %d bad rows between them, and --max-bad-rows allows %d", s.id, counts.Rejected, s.def.MaxBadRows).
			WithHint(mend)
	}
	var first *fault.Error
	for _, slot := range described {
		first = cmp.Or(first, slot.firstBad)
	}
	// Only a load claims its stream, and can be run again with another limit.
	if err = counts.CheckBadShare(s.def.MaxBadShare, first); err != nil && record.Claim.Renewals == 0 {
		return fault.From(err).WithHint(mend)
	}
	return err
}
