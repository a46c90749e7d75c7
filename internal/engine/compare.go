package engine

import (
	"context"
	"errors"
	"iter"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/engine/overlap"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/statemachine"
)

// Each comparison says how another load is in the stream's way, or nothing if it is not.

const incomparable = "has committed rows that can no longer be compared with these"

// compareRanges is for an UPSERT or OVERWRITE.
func (g *guard) compareRanges(ctx context.Context, rival statemachine.Stream) (how string, err error) {
	s := g.stream
	if g.staged == nil {
		staged, err := s.stagedRows(ctx, s.id)
		if err != nil {
			return "", err
		}
		// With an order column, it is the rows' own values that say which is newer.
		if spec := s.def.Spec; spec.Operation == commit.Upsert && spec.OrderBy != 0 {
			if deletes, err := staged.HasDeletes(ctx); err != nil {
				return "", err
			} else if !deletes {
				staged.Rows = 0
			}
		}
		g.staged = staged
	}
	switch {
	case g.staged.Rows == 0 && s.def.Spec.Operation == commit.Upsert:
		return "", nil
	case rival.State == "":
		return incomparable, nil
	}
	theirs, err := s.stagedRows(ctx, rival.ID)
	if err != nil {
		return "", err
	}
	found, err := g.staged.Overlaps(ctx, theirs)
	return verdict(found, err, "has committed rows with the same keys or in the same range", incomparable)
}

// compareRows is for an APPEND. Two labels say that two appends are both wanted, but an overwrite may have read the same file.
func (g *guard) compareRows(ctx context.Context, rival statemachine.Stream) (how string, err error) {
	s := g.stream
	record, err := s.store.Peek(ctx, s.id)
	if err != nil {
		return "", err
	}
	// An unknown load may be another run of this one, unless the label would have kept that from committing.
	doubt := ""
	if rival.Series == record.Series || rival.State == "" && record.Series != record.Label {
		doubt = incomparable
	}
	if rival.State == "" {
		return doubt, nil
	}
	theirs, err := s.stagedRows(ctx, rival.ID)
	if err != nil || !mayRepeat(record, rival, theirs.Spec) {
		return "", err
	}
	if g.staged == nil {
		if g.staged, err = s.stagedRows(ctx, s.id); err != nil {
			return "", err
		}
	}
	found, err := g.staged.SharesRow(ctx, theirs)
	return verdict(found, err, "has committed some of the very same rows", doubt)
}

// mayRepeat reports whether the rows of an APPEND would be doubles if another load has brought the same.
func mayRepeat(appending, other statemachine.Stream, otherSpec *commit.Spec) bool {
	return appending.Label == "" || other.Series == appending.Series || otherSpec.Operation == commit.Overwrite
}

func verdict(found bool, err error, ifFound, ifFilesGone string) (string, error) {
	switch {
	case errors.Is(err, fault.NotFound), errors.Is(err, fault.WrongState):
		return ifFilesGone, nil
	case found:
		return ifFound, nil
	default:
		return "", err
	}
}

func (s *Stream) stagedRows(ctx context.Context, id string) (*overlap.Stream, error) {
	spec, err := specOf(ctx, s.store, id)
	if err != nil {
		return nil, err
	}
	slots, err := slotsOf(ctx, s.store, id)
	if err != nil {
		return nil, err
	}
	storage, err := s.target.Storage(ctx, &s.def.Spec.Table)
	files := func(ctx context.Context) iter.Seq2[datafile.File, error] { return commit.StagedFiles(ctx, s.store, id) }
	return &overlap.Stream{Spec: spec, Rows: countsOf(slots).brought(), Storage: storage, Files: files, Limits: s.client.limits}, err
}
