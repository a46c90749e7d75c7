package files

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/fault"
)

// holdBack keeps a replacement whole. A file that is broken or cut off leaves some earlier rows in place, so the files
// that would bring those again, or take their place, wait with it.
func (s *files) holdBack(ctx context.Context, picked *selection, unknown []*file) error {
	var reached []string
	for _, f := range s.all {
		if s.broken[f.address] != nil || f.isCutOff() {
			reached = append(reached, f.address)
		}
	}
	if len(reached) == 0 {
		return nil
	}
	ties, err := s.ties(ctx, picked, unknown)
	if err != nil {
		return err
	}
	held := map[string]bool{}
	for i := 0; i < len(reached); i++ {
		if address := reached[i]; !held[address] {
			held[address], reached = true, append(reached, ties[address]...)
		}
	}
	for _, f := range picked.moved {
		if held[f.address] && picked.replaced[f.address] != "" {
			return fault.New(fault.BadInput, "the file has taken the name of one whose rows wait for a broken file").At(f.name).
				WithHint("give it another name until that file is mended")
		}
	}
	waits := func(f *file) bool { return held[f.address] && s.broken[f.address] == nil }
	s.noteFiles("left out until a broken file is mended, since they replace rows together",
		slices.DeleteFunc(slices.Clone(picked.chosen), func(f *file) bool { return !waits(f) }))
	picked.chosen = slices.DeleteFunc(picked.chosen, waits)
	maps.DeleteFunc(picked.replaced, func(address, _ string) bool { return held[address] })
	return nil
}

// ties links each file with the address that its rows were loaded under, and an archive that has lost members with all of them.
func (s *files) ties(ctx context.Context, picked *selection, unknown []*file) (map[string][]string, error) {
	ties := map[string][]string{}
	tie := func(a, b string) { ties[a], ties[b] = append(ties[a], b), append(ties[b], a) }
	for address, successor := range picked.replaced {
		tie(address, successor)
	}
	gone := s.departuresFor(unknown, picked.loaded, true)
	for _, f := range picked.chosen {
		if f.member != nil && ties[f.member.archive.address] != nil {
			tie(f.address, f.member.archive.address)
		}
	}
	for _, f := range picked.chosen {
		if clear(gone.taken); !gone.takeMoved(f) {
			if _, grownFrom, err := s.trace(ctx, gone, f, picked.loaded[f.address].address != ""); err != nil {
				return nil, err
			} else if grownFrom != nil {
				gone.taken[grownFrom.address] = true
			}
		}
		for address := range gone.taken {
			tie(f.address, address)
			// An archive that cannot be opened lists no members.
			if archive, _, isMember := strings.Cut(address, ".zip/"); isMember {
				tie(address, archive+".zip")
			}
		}
	}
	return ties, nil
}
