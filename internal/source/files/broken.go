package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/csv"
	"github.com/lakeload/lakeload/internal/source"
)

// This file finds the files that --on-bad-file skip leaves out. Each search takes one pass, however many it finds.

// maxCauses bounds the causes in a plan, and so its notes.
const maxCauses = 50

// verdicts are what the searches have found.
type verdicts struct {
	// broken has the cause of each file that is left out, by address.
	broken map[string]error
	// doubtful files have two readings by themselves, which another file may settle. It is nil until each has been tried.
	doubtful map[*file]error
	// strangers are those of the latest Discover, if it is clear which side is the odd one.
	strangers []*file
}

// isOwnFault tells what is wrong with a file from a failure to fetch it, and from an option that suits no file.
func isOwnFault(err error) bool {
	is := func(code fault.Code) bool { return errors.Is(err, code) }
	return err != nil && fault.From(err).Location != "" &&
		slices.ContainsFunc([]fault.Code{fault.BadInput, fault.BadRow, fault.Ambiguous, fault.Limit, fault.SchemaMismatch, fault.Unsupported}, is) &&
		!slices.ContainsFunc([]fault.Code{fault.Unavailable, fault.Denied, fault.NotFound, fault.Usage}, is)
}

// only returns a silent source that has one file planned.
func (s *files) only(f *file) *files {
	list := []*file{f}
	one := &files{options: s.options, env: s.env, named: s.named, all: list, selection: &selection{chosen: list}, slots: [][]*file{list}, isPart: true}
	// What it kept in memory would not count against the load's share.
	one.keptSize = math.MaxInt64 / 2
	one.env.Note, one.env.Advance = func(string) {}, func(int64) {}
	return one
}

// Sift implements source.Sifter.
func (s *files) Sift(ctx context.Context, request source.Request, maxBadRows int64, failure error) (bool, error) {
	if s.selection == nil {
		return false, nil
	}
	before := len(s.broken)
	if s.doubtful == nil {
		s.doubtful = map[*file]error{}
		for _, f := range s.selection.chosen {
			err := s.tryAlone(ctx, f, request, maxBadRows)
			if errors.Is(err, source.ErrGuessWrong) {
				whole := request
				whole.Whole = true
				err = s.tryAlone(ctx, f, whole, maxBadRows)
			}
			if err := s.settle(ctx, f, err); err != nil {
				return false, err
			}
			s.env.Advance(f.size)
		}
	}
	if len(s.broken) == before {
		s.blame(failure)
	}
	return len(s.broken) > before, nil
}

func (s *files) tryAlone(ctx context.Context, f *file, request source.Request, maxBadRows int64) error {
	one := s.only(f)
	if _, err := source.Resolve(ctx, one, request); errors.Is(err, fault.Ambiguous) {
		s.doubtful[f] = err
		return nil
	} else if err != nil {
		return err
	}
	_, err := one.try(ctx, f, maxBadRows, countMalformed)
	return err
}

// countMalformed passes the values that a wider type would hold, since their column may yet grow.
func countMalformed(batch *rows.Batch, tolerated int64) (count int64, err error) {
	for _, bad := range batch.Bad {
		if bad.Wider != "" {
			continue
		}
		if count++; count > tolerated {
			place := batch.Origin.Place(bad.Row)
			if bad.Column != "" {
				place += fmt.Sprintf(", column %q", bad.Column)
			}
			return count, fault.New(fault.BadRow, "%s", bad.Reason).At(place).WithHint("%s", cmp.Or(bad.Hint, "mend the row, or allow more bad rows with --max-bad-rows"))
		}
	}
	return count, nil
}

func (s *files) try(ctx context.Context, f *file, tolerated int64, judge source.Judge) (bad int64, err error) {
	err = s.readRun(ctx, []*file{f}, func(batch *rows.Batch) error {
		more, err := judge(batch, tolerated-bad)
		bad += more
		return err
	})
	return bad, err
}

// settle takes the outcome of reading a file, and returns what ends the search. A fault that is not the file's own is
// left to the load, which may not meet it with all files together.
func (s *files) settle(ctx context.Context, f *file, err error) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case isOwnFault(err):
		s.broken[f.address] = err
	case errors.Is(err, fault.Unavailable), errors.Is(err, fault.Denied):
		return err
	}
	return nil
}

// particulars are the values and numbers in a message.
var particulars = regexp.MustCompile(`"(?:\\.|[^"])*"|\S*\d\S*`)

// blame leaves out the files behind a doubt that all files together did not settle. Those with the same doubt go at once,
// since to try the load again after each would take quadratic time.
func (s *files) blame(failure error) {
	kind := func(err error) string {
		explained := fault.From(err)
		return particulars.ReplaceAllStringFunc(explained.Message+explained.Hint, func(part string) string {
			if strings.Contains(explained.Message, "column "+part) {
				return part
			}
			return ""
		})
	}
	for _, f := range s.strangers {
		s.broken[f.address] = errStranger(f)
	}
	if f := s.fileAt(failure); f != nil && errors.Is(failure, csv.ErrForeignHeader) {
		s.broken[f.address] = failure
	}
	if !errors.Is(failure, fault.Ambiguous) || len(s.strangers) > 0 {
		return
	}
	named, unsettled := s.fileAt(failure), kind(failure)
	for f, doubt := range s.doubtful {
		if f == named || kind(doubt) == unsettled {
			s.broken[f.address] = doubt
		}
	}
}

// Try implements source.Sifter. The files use up the bad rows that are allowed in their order.
func (s *files) Try(ctx context.Context, maxBadRows int64, judge source.Judge) (bool, error) {
	before := len(s.broken)
	for _, f := range s.selection.chosen {
		bad, err := s.try(ctx, f, maxBadRows, judge)
		if err == nil {
			maxBadRows -= bad
		}
		if err := s.settle(ctx, f, err); err != nil {
			return false, err
		}
	}
	return len(s.broken) > before, nil
}

// withoutBroken takes the broken files out of a selection. It fails if they were all that the load has, or ever had.
func (s *files) withoutBroken(picked *selection) (skipped []source.SkippedFile, err error) {
	if len(s.broken) == 0 {
		return nil, nil
	}
	var firstFile *file
	picked.chosen = slices.DeleteFunc(slices.Clone(picked.chosen), func(f *file) bool {
		cause := s.broken[f.address]
		if cause == nil {
			return false
		}
		left := source.SkippedFile{Name: f.name, Address: f.address}
		if len(skipped) < maxCauses {
			if s.env.Private {
				cause = s.env.Conceal(cause)
			}
			left.Cause = cause.Error()
		}
		skipped, firstFile = append(skipped, left), cmp.Or(firstFile, f)
		return true
	})
	if len(skipped) == 0 || len(picked.loaded) > 0 {
		return skipped, nil
	}
	first := *fault.From(s.broken[firstFile.address])
	rest := slices.DeleteFunc(slices.Clone(picked.chosen), func(f *file) bool { return f.size == 0 || f.format == empty })
	data := slices.DeleteFunc(slices.Clone(skipped), func(f source.SkippedFile) bool { return !namesFormat(f.Name) })
	switch {
	case len(rest) == 0 && len(skipped) > 1:
		first.Message += " (and no other file can be loaded either)"
	case len(rest) == 0:
	// A README that is all that is left must not give a new table its columns.
	case len(s.request.Known) == 0 && len(data) >= len(rest) && !slices.ContainsFunc(rest, func(f *file) bool { return namesFormat(f.name) }):
		first.Hint = strings.TrimPrefix(first.Hint+"; if "+rest[0].name+" is the data, leave this file out with --exclude-files "+firstFile.exclusion(), "; ")
	default:
		return skipped, nil
	}
	return nil, &first
}

// fileAt returns the planned file that an error is about, or nil.
func (s *files) fileAt(err error) (found *file) {
	place := fault.From(err).Location
	for _, f := range s.selection.chosen {
		rest, begins := strings.CutPrefix(place, f.name)
		if begins && (rest == "" || rest[0] == ',') && (found == nil || len(f.name) > len(found.name)) {
			found = f
		}
	}
	return found
}
