package files

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/target"
)

// A checkpoint's entries are made one when there are maxLogEntries of them, and at least one for each filesPerEntry files.
// An Iceberg table keeps the earlier entries for rollbacks, so a long list that was copied often would swell its metadata.
const (
	maxLogEntries = 64
	filesPerEntry = 64
)

// selection is what a load takes of the listed files.
type selection struct {
	chosen   []*file
	replaced []string
	// loaded is the checkpoint's list by address, in so many entries.
	loaded  map[string]record
	entries int
	// touched files have the content that was loaded, under another stamp.
	touched []*file
}

func (s *files) choose(ctx context.Context, from *target.Checkpoint) (*selection, error) {
	if !s.options.Incremental {
		return &selection{chosen: s.all}, nil
	}
	loaded, err := readLog(from)
	if err != nil {
		return nil, err
	}
	picked := &selection{loaded: loaded}
	if from != nil {
		picked.entries = len(from.Log)
	}
	// A new file that is empty may be about to be written: listing it would make that a change.
	unsure := slices.DeleteFunc(slices.Clone(s.all), func(f *file) bool {
		before, listed := loaded[f.address]
		return before.size == f.size && (!listed || before.stamp == f.stamp)
	})
	if err := s.each(ctx, unsure, (*file).hash); err != nil {
		return nil, err
	}
	var changed []string
	for _, f := range unsure {
		switch before, listed := loaded[f.address]; {
		case !listed:
			picked.chosen = append(picked.chosen, f)
		case before.sum == f.record("").sum:
			picked.touched = append(picked.touched, f)
		case s.options.OnChanged != Replace:
			changed = append(changed, f.name)
		case before.column != s.options.FileColumn:
			return nil, fault.New(fault.BadInput, "the file has changed, but it was not loaded with --file-column %s, so its rows cannot be found", s.options.FileColumn).
				At(f.name).WithHint("pass --on-changed skip, or load the table afresh")
		default:
			picked.chosen, picked.replaced = append(picked.chosen, f), append(picked.replaced, f.address)
		}
	}
	return picked, s.passOver(changed)
}

func (s *files) passOver(changed []string) error {
	switch {
	case len(changed) == 0:
		return nil
	case s.options.OnChanged == Skip:
		s.env.Note("changed since it was loaded, and skipped: " + some(changed))
		return nil
	default:
		return fault.New(fault.BadInput, "the file has changed since it was loaded").At(some(changed)).
			WithHint("pass --on-changed skip to leave its rows as they are, or --on-changed replace with --file-column")
	}
}

func (s *files) Position(context.Context) (change target.CheckpointChange, err error) {
	if s.selection == nil || s.selection.loaded == nil {
		return change, fault.New(fault.Internal, "the load keeps no checkpoint")
	}
	all := maps.Clone(s.selection.loaded)
	var entry []record
	for i, f := range slices.Concat(s.selection.chosen, s.selection.touched) {
		r := f.record(s.options.FileColumn)
		if i >= len(s.selection.chosen) {
			r.column = all[f.address].column
		}
		all[f.address], entry = r, append(entry, r)
	}
	if change.ClearLog = s.selection.entries >= max(maxLogEntries, len(all)/filesPerEntry); change.ClearLog {
		entry = slices.Collect(maps.Values(all))
	}
	if len(entry) > 0 {
		if change.Entry, err = encodeEntry(entry); err != nil {
			return change, err
		}
	}
	change.Value, err = json.Marshal(totalsOf(all))
	return change, err
}
