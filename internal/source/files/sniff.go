package files

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format"
	"github.com/lakeload/lakeload/internal/format/text"
	"github.com/lakeload/lakeload/internal/format/text/blocks"
	"github.com/lakeload/lakeload/internal/format/xlsx"
	"github.com/lakeload/lakeload/internal/source"
)

// kind is what a file's first bytes tell.
type kind struct {
	compression compression
	format      *fileFormat
}

// given is what the options say of every file. Its format is nil if each file's content is to tell.
type given struct {
	format   *fileFormat
	encoding blocks.Encoding
}

const (
	headSize = 4096
	// smallFile is the size below which opening a file costs about as much as reading it.
	smallFile = 32 << 10
)

var headBuffers = sync.Pool{New: func() any { return new([headSize]byte) }}

// sniff finds out the file's compression and format from its first bytes.
func (f *file) sniff(ctx context.Context, named given) error {
	if f.sniffed {
		return nil
	}
	stored, err := f.open(ctx, nil)
	if err != nil {
		return err
	}
	defer stored.Close()
	var all io.ReaderAt = stored
	if f.kept != nil {
		if _, err := stored.ReadAt(f.kept, 0); err != nil {
			return err
		}
		all = bytes.NewReader(f.kept)
	}
	f.kind, err = f.kindOf(all, named)
	f.sniffed = err == nil
	return err
}

// openChecked opens a file, and makes sure of its kind if that was only assumed.
func (f *file) openChecked(ctx context.Context, named given, progress *meter) (*stored, error) {
	stored, err := f.open(ctx, progress)
	if err != nil || !f.assumed || f.sniffed {
		return stored, err
	}
	found, err := f.kindOf(stored, named)
	if err == nil && found != f.kind {
		err = fmt.Errorf("%s: %w", f.name, source.ErrGuessWrong)
	}
	if err != nil {
		stored.Close()
		return nil, err
	}
	return stored, nil
}

func (f *file) kindOf(all io.ReaderAt, named given) (found kind, err error) {
	buffer, _ := headBuffers.Get().(*[headSize]byte)
	defer headBuffers.Put(buffer)
	n, err := all.ReadAt(buffer[:], 0)
	var content io.Reader = io.NewSectionReader(all, headSize, f.size-headSize)
	if found.compression = compressionOf(buffer[:n]); found.compression != plain {
		var release func()
		content, release = f.decompress(found.compression, io.NewSectionReader(all, 0, f.size))
		defer release()
		n, err = io.ReadFull(content, buffer[:])
	}
	// White space tells no format, so what follows takes its place. The very start stays, since it tells the encoding.
	for named.format == nil && err == nil && text.IsBlank(named.encoding.DecodeHead(buffer[:n])) {
		const start = 16
		n, err = io.ReadFull(content, buffer[start:])
		n += start
	}
	if err != nil && err != io.EOF && err != io.ErrUnexpectedEOF { //nolint:errorlint // a wrapped one is a broken connection
		return found, err
	}
	found.format, err = formatOf(f.name, buffer[:n], named)
	return found, err
}

func formatOf(name string, head []byte, named given) (*fileFormat, error) {
	if len(head) == 0 {
		return empty, nil
	}
	if what, hint := foreign(name, head); what != "" {
		return nil, fault.New(fault.BadInput, "this is %s, which cannot be loaded", what).At(name).WithHint("%s", hint)
	}
	// No other format, and no encoding, could apply to a workbook.
	if xlsx.Detect(head) {
		named.format, _ = formatNamed("xlsx")
	}
	if named.format != nil {
		return named.format, nil
	}
	decoded := named.encoding.DecodeHead(head)
	for _, f := range slices.Backward(fileFormats) {
		if f.detect != nil && (f.isText() && f.detect(decoded) || !f.isText() && f.detect(head)) {
			return f, nil
		}
	}
	if format.IsMarkup(decoded) {
		return nil, fault.New(fault.BadInput, "this is an HTML or XML document, which cannot be loaded").At(name).
			WithHint("check that the download worked, or export the data as CSV")
	}
	hint := fmt.Sprintf("convert it to %s, or if it is one of those say so with --format", formatNames())
	if bytes.IndexByte(head, 0) >= 0 {
		hint = format.AdviseUTF16(head) + "; otherwise " + hint
	}
	return nil, fault.New(fault.BadInput, "this is a binary file of no format that can be loaded, or text in another encoding").At(name).WithHint("%s", hint)
}
