package files

import (
	"context"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/scheme"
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
	chosen   []*file
	replaced []string
	// loaded is the checkpoint's list by address, in so many entries.
	loaded  map[string]record
	entries int
	// touched files have the content that was loaded, under another stamp or name.
	touched []*file
	// renamed says that some of them are not listed yet. They must be, or a later change would make them look new.
	renamed bool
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
	picked := &selection{loaded: loaded, overwrite: beganWithOverwrite(from)}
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
	var changed []*file
	var moved []string
	gone := movesAmong(loaded, unsure, s.options.OnChanged == Load)
	for _, f := range unsure {
		switch before, listed := loaded[f.address]; {
		case !listed && slices.ContainsFunc(piped, f.holds):
			s.env.Note(f.name + " is what an overwrite read from a pipe, so it counts as loaded")
			at := slices.IndexFunc(piped, f.holds)
			piped, picked.touched = slices.Delete(piped, at, at+1), append(picked.touched, f)
		case !listed && gone.take(f):
			moved, picked.touched = append(moved, f.name), append(picked.touched, f)
		case !listed:
			picked.chosen = append(picked.chosen, f)
		case f.holds(before):
			picked.touched = append(picked.touched, f)
		case s.options.OnChanged == Load:
			picked.chosen, changed = append(picked.chosen, f), append(changed, f)
		case s.options.OnChanged != Replace:
			changed = append(changed, f)
		case before.column == "":
			return nil, fault.New(fault.BadInput, "the file has changed, but it was not loaded with --file-column under this name, so its rows cannot be found").
				At(f.name).WithHint(startAgain)
		default:
			picked.chosen, picked.replaced = append(picked.chosen, f), append(picked.replaced, f.address)
		}
	}
	picked.renamed = slices.ContainsFunc(picked.touched, func(f *file) bool { _, listed := loaded[f.address]; return !listed })
	if len(moved) > 0 {
		s.env.Note("loaded before under another name: " + some(moved))
	}
	return picked, s.checkChanged(ctx, changed, loaded)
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
	var entry []record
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
		all[r.address], entry = r, append(entry, r)
	}
	if change.ClearLog = s.selection.inherited || s.selection.entries >= max(maxLogEntries, len(all)/filesPerEntry); change.ClearLog {
		entry = slices.Collect(maps.Values(all))
	}
	if len(entry) > 0 {
		if change.Entry, err = encodeEntry(entry); err != nil {
			return change, err
		}
	}
	change.Value, err = json.Marshal(value{totalsOf(all), s.selection.overwrite})
	return change, err
}

// timeBits are the part of a local file's stored stamp that depends only on its time of modification, which a move keeps.
// Lists that the first release wrote have a plain stamp.
const timeBits = 0xffffffff << 32

func (f *file) storedStamp() uint64 {
	if f.remote != nil {
		return f.stamp
	}
	return xxh3.HashString(f.version)&timeBits | f.stamp&^timeBits
}

func (f *file) hasStamp(r record) bool { return r.stamp == f.stamp || r.stamp == f.storedStamp() }

// moves finds the listed file that a new one is, under another name.
type moves map[[8]byte][]record

// movesAmong is told whether a name may be reused. A file is then gone also if another has taken its place.
func movesAmong(loaded map[string]record, candidates []*file, reused bool) moves {
	found, displaced := moves{}, map[string]bool{}
	for _, f := range candidates {
		if before, listed := loaded[f.address]; listed {
			displaced[f.address] = reused && !f.holds(before)
		} else if f.remote == nil {
			found[f.record("").sum] = nil
		}
	}
	for _, r := range loaded {
		if same, wanted := found[r.sum]; wanted && !scheme.IsRemote(r.address) {
			if displaced[r.address] || candidates[0].listing.isGone(r.address) {
				found[r.sum] = append(same, r)
			}
		}
	}
	return found
}

// take reports whether a listed file that is gone had this one's rows. The content alone does not tell, since two
// deliveries may be alike.
func (m moves) take(f *file) bool {
	sum := f.record("").sum
	at := slices.IndexFunc(m[sum], func(r record) bool {
		sameTime := r.stamp == f.stamp || r.stamp&timeBits == f.storedStamp()&timeBits
		return sameTime && f.holds(r) && slices.Equal(valueFolders(r.address), valueFolders(f.address))
	})
	if at >= 0 {
		m[sum] = slices.Delete(m[sum], at, at+1)
	}
	return at >= 0
}

// valueFolders returns the folders of a path that may give its rows a column.
func valueFolders(address string) []string {
	folders := strings.Split(filepath.Dir(address), string(filepath.Separator))
	return slices.DeleteFunc(folders, func(name string) bool { return !strings.Contains(name, "=") })
}
