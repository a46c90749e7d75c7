package engine

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/google/uuid"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/disk"
	"github.com/lakeload/lakeload/staging"
)

// keptRejects is where a stream's bad rows lie once their file has gone to another. Sources pass over such names.
func keptRejects(location, streamID string) string { return location + "." + streamID + ".rejects" }

// unclaimedRejects is keptRejects for rows whose stream is not known.
func unclaimedRejects(location string) string {
	return keptRejects(location, "earlier-"+uuid.NewString())
}

// rejectEnd closes each delivered line, so that the file itself says whose it is.
func rejectEnd(streamID string) string { return `,"stream_id":"` + streamID + "\"}\n" }

var rejectEndForm = regexp.MustCompile(`,"stream_id":"([0-9a-f-]{36})"\}\n$`)

// rejectsFile is what lies at a place for bad rows. A missing one has no size, and one that does not name its stream no id.
type rejectsFile struct {
	size     int64
	streamID string
}

func inspectRejects(ctx context.Context, storage staging.Storage, location string) (rejectsFile, error) {
	object, err := storage.Open(ctx, location)
	if errors.Is(err, fs.ErrNotExist) {
		return rejectsFile{}, nil
	}
	if err != nil {
		return rejectsFile{}, err
	}
	defer object.Close()
	return inspectObject(object)
}

func inspectObject(object staging.Object) (rejectsFile, error) {
	found, end := rejectsFile{size: object.Size()}, make([]byte, min(object.Size(), 64))
	if _, err := io.ReadFull(io.NewSectionReader(object, found.size-int64(len(end)), int64(len(end))), end); err != nil {
		return found, err
	}
	if match := rejectEndForm.FindSubmatch(end); match != nil {
		found.streamID = string(match[1])
	}
	return found, nil
}

// home returns the place at which to keep the rows, and whether they are there already.
func (f rejectsFile) home(ctx context.Context, storage staging.Storage, location string) (home string, kept bool, err error) {
	if f.streamID == "" {
		return unclaimedRejects(location), false, nil
	}
	home = keptRejects(location, f.streamID)
	switch there, err := storage.Stat(ctx, home); {
	case errors.Is(err, fs.ErrNotExist):
		return home, false, nil
	case err != nil, there.Size == f.size:
		return home, true, err
	default: // Somebody has edited one of the two.
		return unclaimedRejects(location), false, nil
	}
}

var errNoLinks = errors.New("the file system has no hard links")

// swapRejects puts a new local file in place. A rename hands what lay there to one process alone, and a link fails if a
// rival has filled the place since, so no file is ever replaced. At every step each has a name that users will find.
func swapRejects(ctx context.Context, fsys disk.FS, storage staging.Storage, path string, write func(location string) error) error {
	fresh := filepath.Join(filepath.Dir(path), ".lakeload-rejects-"+uuid.NewString())
	if err := write(fresh); err != nil {
		return err
	}
	defer func() { _ = fsys.Remove(fresh) }()
	for ctx.Err() == nil {
		switch err := os.Link(fresh, path); {
		case err == nil:
			return disk.SyncFolder(fsys, filepath.Dir(path))
		case !errors.Is(err, fs.ErrExist):
			return errNoLinks
		}
		if err := moveRejectsAside(ctx, fsys, storage, path); err != nil {
			return fault.New(fault.Unavailable, "cannot keep the rows that an earlier load skipped: %w", err).At(path).
				WithHint("move the file away, or give --rejects another name")
		}
	}
	return context.Cause(ctx)
}

func moveRejectsAside(ctx context.Context, fsys disk.FS, storage staging.Storage, path string) error {
	if _, err := rejectsLocation(path); err != nil {
		return err
	}
	aside := unclaimedRejects(path)
	if err := fsys.Rename(path, aside); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	earlier, err := inspectRejects(ctx, storage, aside)
	if err != nil {
		return err
	}
	if earlier.size == 0 {
		return fsys.Remove(aside)
	}
	home, kept, err := earlier.home(ctx, storage, path)
	switch {
	case err != nil:
		return err
	case kept:
		return fsys.Remove(aside)
	}
	return fsys.Rename(aside, home)
}

// copyRejectsAside keeps a copy of what lies at a location, unless there is one.
func copyRejectsAside(ctx context.Context, storage staging.Storage, location string) error {
	object, err := storage.Open(ctx, location)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer object.Close()
	earlier, err := inspectObject(object)
	if err != nil || earlier.size == 0 {
		return err
	}
	home, kept, err := earlier.home(ctx, storage, location)
	if err != nil || kept {
		return err
	}
	return writeObject(ctx, storage, home, func(to io.Writer) error {
		_, err := io.Copy(to, readObject(object))
		return err
	})
}
