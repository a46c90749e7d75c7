package files

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
)

// A checkpoint's entries are made one when there are maxLogEntries of them, and at least one for each filesPerEntry files.
// An Iceberg table keeps the earlier entries for rollbacks, so a long list that was copied often would swell its metadata.
const (
	maxLogEntries = 64
	filesPerEntry = 64
)

const startAgain = "to start again, load all of the table's files with --mode overwrite"

// selection is what a load takes of the listed files.
type selection struct {
	chosen []*file
	// replaced has the addresses whose rows go, each with that of the file or archive that takes their place.
	replaced map[string]string
	// loaded is the checkpoint's list by address, in so many entries.
	loaded  map[string]record
	entries int
	// touched files have the content that was loaded under their name, and moved ones what was loaded under another.
	touched, moved []*file
	// vacated are the addresses that the moved ones had.
	vacated map[string]bool
	// relisted says that the list must be stored even if no row comes, or a later move would make a file look new.
	relisted bool
	// inherited says that loaded comes from other checkpoints, and overwrite that it began with one.
	inherited, overwrite bool
}

func (s *files) choose(ctx context.Context, from *commit.Checkpoint) (*selection, error) {
	switch {
	case s.env.Overwrite:
		return &selection{chosen: s.all, loaded: map[string]record{}, overwrite: true}, nil
	case !s.options.Incremental:
		return &selection{chosen: s.all}, nil
	}
	loaded, err := readLog(from)
	if err != nil {
		return nil, err
	}
	picked := &selection{loaded: loaded, replaced: map[string]string{}, overwrite: beganWithOverwrite(from)}
	var piped []record
	if from != nil {
		picked.entries = len(from.Log)
	} else if piped, err = s.inherit(ctx, picked); err != nil {
		return nil, err
	}
	// A new file that is empty may be about to be written: listing it would make that a change.
	unsure := slices.DeleteFunc(slices.Clone(s.all), func(f *file) bool {
		before, listed := loaded[f.address]
		return before.size == f.size && (!listed || f.hasStamp(before))
	})
	if err := s.each(ctx, unsure, (*file).hash); err != nil {
		return nil, err
	}
	var unknown []*file
	for _, f := range unsure {
		switch before, listed := loaded[f.address]; {
		case !listed && slices.ContainsFunc(piped, f.holds):
			s.env.Note(f.name + " is what an overwrite read from a pipe, so it counts as loaded")
			at := slices.IndexFunc(piped, f.holds)
			piped, picked.touched, picked.relisted = slices.Delete(piped, at, at+1), append(picked.touched, f), true
		case f.holds(before) && (f.hasTime(before) || f.remote != nil):
			picked.touched = append(picked.touched, f)
		default:
			unknown = append(unknown, f)
		}
	}
	changes, err := s.recognise(ctx, picked, unknown)
	if err != nil {
		return nil, err
	}
	if s.options.OnChanged == Replace {
		return picked, s.replace(ctx, picked, changes, unknown)
	}
	return picked, s.checkChanged(ctx, changes)
}

// recognise adds the files that are not as they were listed to a selection, and returns those that have changed.
func (s *files) recognise(ctx context.Context, picked *selection, unknown []*file) (changes []change, err error) {
	gone, moved := s.departuresFor(unknown, picked.loaded, false), map[*file]bool{}
	// The plain moves come first, so that no other file passes for one of them that has grown.
	for _, f := range unknown {
		moved[f] = gone.takeMoved(f)
	}
	var waiting, rotated []*file
	for _, f := range unknown {
		var grownFrom *record
		before, listed := picked.loaded[f.address]
		if !moved[f] && !f.holds(before) {
			if moved[f], grownFrom, err = s.trace(ctx, gone, f, listed); err != nil {
				return nil, err
			}
		}
		if !moved[f] && !listed && !s.takesDeliveries() {
			if moved[f], err = s.askTouched(ctx, gone, f); err != nil {
				return nil, err
			}
		}
		same := f.holds(before)
		// Replace needs no such guess, since it doubles nothing.
		if !same && !moved[f] && f.trailer == before.trailer && s.options.OnChanged != Replace {
			if same, _, err = f.unpacksTo(ctx, before); err != nil {
				return nil, err
			}
		}
		switch {
		case moved[f]:
			picked.moved, picked.relisted = append(picked.moved, f), true
			continue
		case same:
			picked.touched, picked.relisted = append(picked.touched, f), picked.relisted || s.takesDeliveries()
			continue
		case listed && s.isUnderWay(ctx, f, before):
			waiting = append(waiting, f)
			continue
		case grownFrom != nil:
			changes = append(changes, change{f, *grownFrom})
		case listed:
			changes = append(changes, change{f, before})
		}
		if grownFrom != nil && s.options.OnChanged != Skip {
			rotated = append(rotated, f)
		} else if grownFrom == nil && (!listed || s.options.OnChanged != Skip) {
			picked.chosen = append(picked.chosen, f)
		}
	}
	// A file that was put aside is older than its successor, however their names sort.
	picked.chosen, picked.vacated = append(rotated, picked.chosen...), gone.taken
	s.noteFiles("loaded before under another name", picked.moved)
	s.noteFiles("without rows now, and so taken as not yet delivered", waiting)
	return changes, nil
}

func (s *files) noteFiles(what string, list []*file) {
	names := make([]string, len(list))
	for i, f := range list {
		names[i] = f.name
	}
	if len(names) > 0 {
		s.env.Note(what + ": " + some(names))
	}
}

// inherit starts a new checkpoint's list with what the table's last overwrite read, whatever name that was kept under.
// It returns apart what was read from pipes, which has no address.
func (s *files) inherit(ctx context.Context, picked *selection) (piped []record, err error) {
	if s.env.Checkpoints == nil {
		return nil, nil
	}
	others, err := s.env.Checkpoints(ctx)
	if err != nil {
		return nil, err
	}
	for _, other := range others {
		if other.Stale || other.Source != checkpointName && other.Source != pipeCheckpoint || !beganWithOverwrite(&other) {
			continue
		}
		loaded, err := readLog(&other)
		if err != nil {
			return nil, err
		}
		for address, r := range loaded {
			if strings.HasPrefix(address, stdinAddress) {
				piped = append(piped, r)
			} else {
				picked.loaded[address], picked.inherited = r, true
			}
		}
	}
	return piped, nil
}

func (s *files) Position(context.Context) (change commit.CheckpointChange, err error) {
	if s.selection == nil || s.selection.loaded == nil {
		return change, fault.New(fault.Internal, "the load keeps no checkpoint")
	}
	all := maps.Clone(s.selection.loaded)
	entries := map[string]record{}
	put := func(r record) { all[r.address], entries[r.address] = r, r }
	for address := range s.selection.vacated {
		put(all[address].afterMove())
	}
	for address := range s.selection.replaced {
		put(record{address: address, column: all[address].column})
	}
	for _, f := range s.selection.moved {
		put(f.record(""))
	}
	for i, f := range slices.Concat(s.selection.chosen, s.selection.touched) {
		r := f.record(s.options.FileColumn)
		switch before, listed := all[f.address]; {
		// The rows of an earlier delivery stay, and may name no file.
		case i >= len(s.selection.chosen), listed && before.column == "":
			r.column = before.column
		case f.size == 0 && s.env.Overwrite:
			continue // It may be about to be written.
		case f.spool != nil:
			r.address = stdinAddress + strconv.Itoa(i)
		}
		put(r)
	}
	if change.ClearLog = s.selection.inherited || s.selection.entries >= max(maxLogEntries, len(all)/filesPerEntry); change.ClearLog {
		entries = all
	}
	if len(entries) > 0 {
		if change.Entry, err = encodeEntry(slices.Collect(maps.Values(entries))); err != nil {
			return change, err
		}
	}
	change.Value, err = json.Marshal(value{totalsOf(all), s.selection.overwrite})
	return change, err
}
