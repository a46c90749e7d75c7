package files

import (
	"cmp"
	"context"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/zeebo/xxh3"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/scheme"
)

// This file knows a listed file again under another name. A listed file has left its address if nothing is there, or a
// file with another content or time. Each file that is not as it was listed is compared with those that have left.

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

func (f *file) hasTime(r record) bool {
	return r.stamp == f.stamp || r.stamp&timeBits == f.storedStamp()&timeBits
}

// departures are the listed files that have left their address, and that some file could be.
type departures struct {
	bySum map[[8]byte][]record
	// byName has them under their stems, and those that were displaced under their folders too. Each list is in order of size.
	byName map[string][]record
	// displaced are the addresses that have another content now.
	displaced map[string]bool
	// taken are the addresses of those that were found.
	taken map[string]bool
}

// departuresFor leaves out the displaced files and lost members whose rows are about to be replaced, since those must load
// again. With all it has them too, and whatever else the sources no longer have.
func (s *files) departuresFor(candidates []*file, loaded map[string]record, all bool) *departures {
	d := &departures{map[[8]byte][]record{}, map[string][]record{}, map[string]bool{}, map[string]bool{}}
	if len(loaded) == 0 || len(candidates) == 0 {
		return d
	}
	reloads := func(r record) bool { return !all && s.options.OnChanged == Replace && !s.env.Upsert && r.column != "" }
	left, listing := make(map[string]bool, len(s.all)), candidates[0].listing
	for _, f := range s.all {
		left[f.address] = false
	}
	for _, f := range candidates {
		before, listed := loaded[f.address]
		if listed && !reloads(before) {
			left[f.address], d.displaced[f.address] = true, !f.holds(before)
		}
		d.bySum[f.record("").sum] = nil
		for _, name := range namesOf(f, listed) {
			d.byName[name] = nil
		}
	}
	for _, r := range loaded {
		_, alike := d.bySum[r.sum]
		_, named := d.byName[stem(r.address)]
		if hasLeft, seen := left[r.address]; !alike && !named && !hasLeft || r.hasMoved() || r.size == 0 || scheme.IsRemote(r.address) ||
			!hasLeft && (seen || !all && !listing.isGone(r.address)) || reloads(r) && listing.archiveOf(r.address) != nil {
			continue
		}
		d.bySum[r.sum] = append(d.bySum[r.sum], r)
		d.byName[stem(r.address)] = append(d.byName[stem(r.address)], r)
		if folder := filepath.Dir(r.address); d.displaced[r.address] {
			d.byName[folder] = append(d.byName[folder], r)
		}
	}
	for _, list := range d.byName {
		slices.SortFunc(list, func(a, b record) int {
			return cmp.Or(cmp.Compare(a.size, b.size), strings.Compare(a.address, b.address))
		})
	}
	return d
}

// stem is a file's name up to its first dot, which rotation and compression keep.
func stem(address string) string {
	name, _, _ := strings.Cut(filepath.Base(address), ".")
	return name
}

// namesOf returns the stems that a file's name may come from, and the folder of one that is not listed.
func namesOf(f *file, listed bool) []string {
	names := []string{stem(f.address)}
	for i, c := range names[0] {
		if i > 0 && !unicode.IsLetter(c) && !unicode.IsDigit(c) {
			names = append(names, names[0][:i])
		}
	}
	if !listed {
		names = append(names, filepath.Dir(f.address))
	}
	return names
}

// couldBe reports whether a listed file's rows would be a file's, if the two had one content.
func (d *departures) couldBe(f *file, r record) bool {
	return f.remote == nil && r.address != f.address && !d.taken[r.address] && slices.Equal(valueFolders(r.address), valueFolders(f.address))
}

// take reports whether a file with a listed one's content is that file. The content alone does not tell, since two
// deliveries may be alike: it must have kept its time, or have been compressed in place or copied aside.
func (d *departures) take(f *file, r record) bool {
	same := d.couldBe(f, r) && (f.hasTime(r) || unpackedName(f.address) == r.address ||
		d.displaced[r.address] && slices.Contains(namesOf(f, true), stem(r.address)))
	if same {
		d.taken[r.address] = true
	}
	return same
}

// takeMoved finds the listed file that has a file's very bytes.
func (d *departures) takeMoved(f *file) bool {
	return slices.ContainsFunc(d.bySum[f.record("").sum], func(r record) bool { return f.holds(r) && d.take(f, r) })
}

// takesDeliveries reports whether files are expected to come again. A load then commits the new time of one that was only
// touched, so that it is known if it moves. Other loads commit nothing for that, and use askTouched.
func (s *files) takesDeliveries() bool {
	return s.options.OnChanged == Load || s.options.OnChanged == Replace
}

// askTouched stops at a file that could be a listed one which was touched and moved, or a second delivery of its bytes.
func (s *files) askTouched(ctx context.Context, d *departures, f *file) (moved bool, err error) {
	for _, r := range d.bySum[f.record("").sum] {
		if !f.holds(r) || !d.couldBe(f, r) || filepath.Base(f.address) != filepath.Base(r.address) {
			continue
		}
		if has, err := s.hasRows(ctx, f, f.size, false); !has || err != nil {
			return false, err
		}
		if d.taken[r.address] = true; s.options.OnChanged == Skip {
			return true, nil
		}
		return false, fault.New(fault.Ambiguous, "the file has the content that was loaded as %s, which is gone, but another time", r.address).At(f.name).
			WithHint("pass --on-changed skip if it is that file, or --on-changed load if it is a new delivery")
	}
	return false, nil
}

// trace finds the listed file that a file is, though it was compressed or decompressed, or else one that it has grown from.
// To keep the cost low and needless stops rare, it looks only at those of a related name.
func (s *files) trace(ctx context.Context, d *departures, f *file, listed bool) (moved bool, grownFrom *record, err error) {
	if f.remote != nil || f.refusal != nil || f.size == 0 {
		return false, nil, nil
	}
	for _, name := range namesOf(f, listed) {
		kin := d.byName[name]
		// The list has only the sum of the compressed bytes, so here the name and the time must do.
		if slices.ContainsFunc(kin, func(r record) bool { return unpackedName(r.address) == f.address && f.hasTime(r) && d.take(f, r) }) {
			return true, nil, nil
		}
		for _, decompressed := range []bool{false, true} {
			starts, size, err := f.startsAmong(ctx, kin, decompressed)
			if err != nil {
				return false, nil, err
			}
			for _, r := range slices.Backward(starts) {
				if r.size == size && d.take(f, r) {
					return true, nil, nil
				} else if r.size == size || !d.couldBe(f, r) {
					continue
				}
				if has, err := s.hasRows(ctx, f, r.size, decompressed); has || err != nil {
					return false, &r, err
				}
			}
		}
	}
	return false, nil, nil
}

// startsAmong returns the records, which are in order of size, whose content a file begins with. It reads one byte past
// the largest, and size is how far it got.
func (f *file) startsAmong(ctx context.Context, records []record, decompressed bool) (starts []record, size int64, err error) {
	if len(records) == 0 || !decompressed && records[0].size >= f.size {
		return nil, 0, nil
	}
	content, err := f.bytes(ctx, decompressed)
	if content == nil {
		return nil, 0, err
	}
	defer content.Close()
	buffer, _ := hashBuffers.Get().(*[256 << 10]byte)
	defer hashBuffers.Put(buffer)
	hasher := xxh3.New()
	advance := func(to int64) bool {
		var n int64
		n, err = io.CopyBuffer(hasher, io.LimitReader(content, to-size), buffer[:])
		size += n
		return err == nil && size == to
	}
	for i := 0; i < len(records) && advance(records[i].size); i++ {
		if sum := hasher.Sum128().Bytes(); [8]byte(sum[8:]) == records[i].sum {
			starts = append(starts, records[i])
		}
	}
	if err == nil {
		advance(size + 1)
	}
	if isOwnFault(err) {
		return nil, 0, nil // It fails when it is loaded.
	}
	return starts, size, err
}

// valueFolders returns the folders of a path that may give its rows a column.
func valueFolders(address string) []string {
	return withValues(strings.Split(filepath.Dir(address), string(filepath.Separator)))
}
