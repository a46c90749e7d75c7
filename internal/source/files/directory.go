package files

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/lakeload/lakeload/internal/fault"
)

const (
	// directoryShare of the memory is the limit on an archive's directory, which takes several times its size once it is read.
	directoryShare = 32
	maxUnpacked    = 1 << 40
)

// directory returns no file unless f is an archive. A broken one stays a file that cannot be read, so that it fails as
// any broken file does, and only if the load needs it.
func (f *file) directory(ctx context.Context) (whole *file, entries []*zip.File, err error) {
	head := make([]byte, 4)
	if err := f.readHead(ctx, head); err != nil || string(head) != "PK\x03\x04" && string(head) != "PK\x05\x06" {
		if !isZipName(f.name) {
			return nil, nil, nil // Whatever is wrong shows if the file is read.
		}
		return nil, nil, err
	}
	if whole, err = f.whole(ctx); err != nil {
		return nil, nil, err
	}
	stored, err := whole.open(ctx, nil)
	if err != nil {
		return nil, nil, err
	}
	defer stored.Close()
	entries, err = whole.readDirectory(newWindow(stored))
	switch {
	case errors.Is(err, fault.BadInput), errors.Is(err, fault.Limit):
		// A workbook's own reader has more to say.
		if head = make([]byte, headSize); isZipName(f.name) || f.readHead(ctx, head) != nil || !looksLikeDocument(head) {
			f.refusal = err
		}
		return nil, nil, nil
	case err != nil, slices.ContainsFunc(entries, func(e *zip.File) bool { return e.Name == "[Content_Types].xml" || e.Name == "mimetype" }):
		return nil, nil, err
	}
	return whole, entries, nil
}

func looksLikeDocument(head []byte) bool {
	parts := []string{"[Content_Types].xml", "mimetype", "xl/", "docProps/"}
	return slices.ContainsFunc(parts, func(name string) bool { return bytes.Contains(head, []byte(name)) })
}

func (f *file) readHead(ctx context.Context, head []byte) error {
	stored, err := f.open(ctx, nil)
	if err != nil {
		return err
	}
	defer stored.Close()
	if _, err = stored.ReadAt(head, 0); err == io.EOF { //nolint:errorlint // a wrapped one is a broken connection
		return nil
	}
	return err
}

func (f *file) readDirectory(from *window) ([]*zip.File, error) {
	limit := f.listing.memory / directoryShare
	from.left = limit
	directory, err := zip.NewReader(from, f.size)
	switch _, explained := errors.AsType[*fault.Error](err); {
	case from.left < 0:
		return nil, fault.New(fault.Limit, "the zip archive has too many members: their list is larger than the limit of %s, a 32nd of --memory",
			humanize.IBytes(uint64(limit))).At(f.name).WithHint("pass --memory %dMiB or more, or unpack it", f.listing.memory>>18)
	case explained, errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return nil, err
	case directory == nil:
		return nil, f.damagedArchive()
	}
	var packed, unpacked uint64
	for _, e := range directory.File {
		// Members that share their data are how a small archive unpacks without end.
		if packed += min(e.CompressedSize64, uint64(f.size)+1); packed > uint64(f.size) {
			return nil, f.damagedArchive()
		}
		if unpacked += min(e.UncompressedSize64, maxUnpacked+1); unpacked > maxUnpacked {
			return nil, fault.New(fault.Limit, "the zip archive unpacks to more than the limit of %s", humanize.IBytes(maxUnpacked)).At(f.name).
				WithHint("if that is its true size, unpack it and load the files")
		}
	}
	return directory.File, nil
}

func (f *file) damagedArchive() error {
	return fault.New(fault.BadInput, "the zip archive is cut off or damaged").At(f.name).
		WithHint("copy or download the file again; if it is one of several parts, unpack them together")
}

// start returns where a member's data begins. That stands in a header before each, so all are read in one pass.
func (a *archive) start(stored *stored, index int) (int64, error) {
	a.locating.Lock()
	defer a.locating.Unlock()
	if a.starts == nil {
		from := newWindow(stored)
		entries, err := a.readDirectory(from)
		if err != nil {
			return 0, err
		}
		from.left = maxUnpacked
		starts := make([]int64, len(entries))
		for i, e := range entries {
			if starts[i], err = e.DataOffset(); errors.Is(err, zip.ErrFormat) || err == io.EOF { //nolint:errorlint // a wrapped one is a broken connection
				starts[i] = -1
			} else if err != nil {
				return 0, err
			}
		}
		a.starts = starts
	}
	if index >= len(a.starts) || a.starts[index] < 0 {
		return 0, a.damagedArchive()
	}
	return a.starts[index], nil
}

// window spares an archive's many small headers a request each.
type window struct {
	stored *stored
	bytes  []byte
	start  int64
	// left is how much more may be read. It is negative once more was asked for.
	left int64
}

func newWindow(from *stored) *window {
	size := int64(4 << 10)
	if from.file.remote != nil {
		size = 256 << 10
	}
	return &window{stored: from, bytes: make([]byte, 0, min(size, from.Size()))}
}

func (w *window) ReadAt(p []byte, offset int64) (int, error) {
	switch w.left -= int64(len(p)); {
	case w.left < 0, offset < 0:
		return 0, io.EOF
	case len(p) > cap(w.bytes):
		return w.stored.ReadAt(p, offset)
	case offset < w.start || offset-w.start > int64(len(w.bytes)-len(p)):
		n, err := w.stored.ReadAt(w.bytes[:cap(w.bytes)], offset)
		if w.bytes, w.start = w.bytes[:n], offset; n < len(p) {
			return copy(p, w.bytes), err
		}
	}
	return copy(p, w.bytes[offset-w.start:]), nil
}
