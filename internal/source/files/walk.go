package files

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// walker goes down a local folder, following links, and only into the folders that the pattern can match.
type walker struct {
	pattern pattern
	workers int
	// above has the folders on the way down, which a link must not lead back into.
	above []string
	found []*file
	sieve *sieve

	lakes *lakes
	// leftOut names what belongs to lakes and tables.
	leftOut []string
	// metStorage says that some of that is more than a lake that happens to lie below the source.
	metStorage bool
}

func (w *walker) walk(ctx context.Context, name, address string, folders []string) error {
	if err := context.Cause(ctx); err != nil || slices.Contains(w.above, address) {
		return err
	}
	entries, err := os.ReadDir(address)
	if err != nil {
		return localError(name, err)
	}
	w.above = append(w.above, address)
	defer func() { w.above = w.above[:len(w.above)-1] }()
	for _, e := range w.examine(address, entries, folders) {
		if e.wanted {
			if err := w.visit(ctx, e, filepath.Join(name, e.name), folders); err != nil {
				return err
			}
		}
	}
	return nil
}

// entry is a name in a folder, and what the file system says of it if it is wanted.
type entry struct {
	name, address           string
	wanted, matches, isLink bool
	// awaited says that it will match once it has been written.
	awaited bool
	info    fs.FileInfo
	err     error
}

// examine shares the system calls for a large folder among the workers.
func (w *walker) examine(address string, listed []fs.DirEntry, folders []string) []entry {
	entries, share := make([]entry, len(listed)), max(256, len(listed)/w.workers+1)
	var group sync.WaitGroup
	for start := 0; start < len(listed); start += share {
		group.Go(func() {
			for i := start; i < min(start+share, len(listed)); i++ {
				entries[i] = w.examineOne(address, listed[i], folders)
			}
		})
	}
	group.Wait()
	return entries
}

func (w *walker) examineOne(folder string, listed fs.DirEntry, folders []string) entry {
	matches, mayHoldMatches := w.pattern.match(append(slices.Clip(folders), listed.Name()))
	awaited := !matches && w.pattern.awaits(folders, listed.Name())
	if !matches && !awaited && (!mayHoldMatches || listed.Type().IsRegular()) {
		return entry{}
	}
	e := entry{name: listed.Name(), address: filepath.Join(folder, listed.Name()), wanted: true, matches: matches, awaited: awaited}
	e.isLink = listed.Type()&fs.ModeSymlink != 0
	if e.info, e.err = os.Stat(e.address); e.err == nil && e.isLink {
		e.address, e.err = filepath.EvalSymlinks(e.address)
	}
	return e
}

func (w *walker) visit(ctx context.Context, e entry, name string, folders []string) error {
	switch {
	case e.err == nil && e.info.IsDir():
		if w.sieve.excludes(name, e.address, len(folders)) {
			return nil
		}
	case !e.matches && !e.awaited, !w.sieve.passes(name, e.address, len(folders), w.pattern), !e.matches:
		return nil
	case e.isLink && errors.Is(e.err, fs.ErrNotExist):
		// It fails as any broken file does. With no size it would be passed over.
		refusal := fault.New(fault.BadInput, "this is a link to something that is not there").At(name).
			WithHint("mend or remove the link, or leave it out with --exclude-files %s", shell.Join(wildcards.Replace(filepath.ToSlash(name))))
		w.found = append(w.found, &file{name: name, address: e.address, folders: folders, size: 1, refusal: refusal})
		return nil
	case e.err != nil:
		return localError(name, e.err)
	}
	address := filepath.ToSlash(e.address)
	switch owned, err := w.lakes.owns(ctx, address, e.info.IsDir()); {
	case err != nil:
		return err
	case owned, e.info.IsDir() && w.lakes.writesTo(address):
		if folder, _ := split(address); hasHome(folder) {
			w.metStorage = w.metStorage || len(folders) == 0
		} else {
			w.metStorage = w.metStorage || !slices.Contains(w.lakes.places, address)
		}
		w.leftOut = append(w.leftOut, name)
		return nil
	case e.info.IsDir():
		return w.walk(ctx, name, e.address, append(slices.Clip(folders), e.name))
	case !e.info.Mode().IsRegular():
		return fault.New(fault.BadInput, "this is a pipe or a device, not a file").At(name).
			WithHint("name it by itself, or leave it out with --exclude-files")
	}
	w.found = append(w.found, localFile(name, e.address, e.info, folders))
	return refuseTableFolder(name, folders)
}
