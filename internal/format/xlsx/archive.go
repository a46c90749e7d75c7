package xlsx

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/zip"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/staging"
)

const (
	// maxPart bounds a sheet's XML, and so the time that a small file can take.
	maxPart = 4 << 30
	// maxDirectory bounds the list of a workbook's parts, which is held whole.
	maxDirectory = 4 << 20
	windowSize   = 512 << 10
	saveAsCSV    = "open it, save the sheet as CSV (UTF-8), and load that"
)

// archive is the zip file that holds a workbook's parts.
type archive struct {
	*window
	name  string
	parts map[string]*zip.File
	row   resource.Ceiling
}

func openArchive(ctx context.Context, file format.File, limits *resource.Limits) (*archive, error) {
	object, err := file.OpenAt(ctx)
	if err != nil {
		return nil, err
	}
	a := &archive{window: &window{Object: object, left: maxDirectory}, name: file.Name, parts: map[string]*zip.File{}, row: limits.Row()}
	directory, err := zip.NewReader(a.window, object.Size())
	if err != nil {
		object.Close()
		if errors.Is(err, zip.ErrFormat) {
			return nil, fault.New(fault.BadInput, "this is no Excel workbook, or one that is cut off").At(a.name).
				WithHint("copy or download the file again; if it has another format, leave out --format")
		}
		return nil, a.explain(a.name, err)
	}
	a.left = 1 << 62
	for _, part := range directory.File {
		a.parts[partKey(part.Name)] = part
	}
	return a, nil
}

func partKey(name string) string {
	return strings.TrimPrefix(strings.ToLower(strings.ReplaceAll(name, `\`, "/")), "/")
}

// open returns a part's content and its size, to which the zip reader holds it. Closing the archive is enough.
func (a *archive) open(name string) (io.Reader, uint64, error) {
	part := a.parts[partKey(name)]
	if part == nil {
		return nil, 0, fmt.Errorf("its part %q is missing", name)
	}
	if part.UncompressedSize64 >= maxPart {
		return nil, 0, fault.New(fault.Limit, "%q unpacks to %s, which is past the limit of %s", name,
			humanize.IBytes(part.UncompressedSize64), humanize.IBytes(maxPart)).WithHint(saveAsCSV)
	}
	content, err := part.Open()
	return content, part.UncompressedSize64, err
}

// openHeld is open for a part that is held in memory.
func (a *archive) openHeld(name, what string, ceiling resource.Ceiling) (io.Reader, uint64, error) {
	content, size, err := a.open(name)
	if err == nil && int64(size) > ceiling.Bytes() {
		err = ceiling.Refuse(what, int64(size))
	}
	return content, size, err
}

func (a *archive) tags(content io.Reader, size uint64) *tags {
	return newTags(content, size, int(a.row.Bytes()/2))
}

// explain takes any error that is not the storage's or a limit's for damage.
func (a *archive) explain(place string, err error) error {
	explained, isExplained := errors.AsType[*fault.Error](err)
	switch {
	case err == nil:
		return nil
	case a.failure != nil:
		return a.failure
	case isExplained && explained.Location != "":
		return err
	case isExplained:
		return explained.At(place)
	case errors.Is(err, errTooLong):
		return a.row.Refuse("a cell", 0).At(place)
	case errors.Is(err, errManyParts):
		return fault.New(fault.Limit, "%s", err.Error()).At(place).WithHint(saveAsCSV)
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return fault.New(fault.BadInput, "the workbook is cut off").At(place).WithHint("copy or download the file again")
	default:
		return fault.New(fault.BadInput, "the workbook is damaged: %s", err.Error()).At(place).
			WithHint("copy or download the file again, or open it in Excel and save it")
	}
}

var errManyParts = fmt.Errorf("the list of the workbook's parts is longer than the limit of %d MiB", maxDirectory>>20)

// window reads in large pieces, since a zip reader asks for 4 KiB at a time, and on S3 each would be a request.
type window struct {
	staging.Object
	start int64
	data  []byte
	// left is how much more may be read.
	left    int64
	failure error
}

func (w *window) ReadAt(p []byte, offset int64) (n int, err error) {
	if w.left -= int64(len(p)); w.left < 0 {
		return 0, errManyParts
	}
	for n < len(p) {
		at := offset + int64(n)
		if at < 0 || at >= w.Size() {
			return n, io.EOF
		}
		if at < w.start || at >= w.start+int64(len(w.data)) {
			if w.data == nil {
				w.data = make([]byte, min(windowSize, w.Size()))
			}
			w.start = min(at, w.Size()-int64(len(w.data)))
			if read, err := w.Object.ReadAt(w.data, w.start); read < len(w.data) {
				w.data, w.failure = nil, err
				return n, err
			}
		}
		n += copy(p[n:], w.data[at-w.start:])
	}
	return n, nil
}
