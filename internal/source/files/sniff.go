package files

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text"
	"github.com/lakeload/lakeload/internal/source"
)

type fileFormat int

const (
	// unnamed is what the options say when the content must tell.
	unnamed fileFormat = iota
	empty
	csv
	jsonText
	parquetFile
	arrowIPC
	avroFile
)

// kind is what a file's first bytes tell.
type kind struct {
	compression compression
	format      fileFormat
}

func (f fileFormat) isText() bool { return f == csv || f == jsonText }

func formatNamed(name string) (fileFormat, bool) {
	named, known := map[string]fileFormat{
		"": unnamed, "auto": unnamed, "csv": csv, "tsv": csv, "json": jsonText, "jsonl": jsonText, "ndjson": jsonText,
		"parquet": parquetFile, "arrow": arrowIPC, "ipc": arrowIPC, "feather": arrowIPC, "avro": avroFile,
	}[strings.ToLower(name)]
	return named, known
}

const (
	headSize = 4096
	// smallFile is the size below which opening a file costs about as much as reading it.
	smallFile = 32 << 10
)

var headBuffers = sync.Pool{New: func() any { return new([headSize]byte) }}

// sniff finds out the file's compression and format from its first bytes.
func (f *file) sniff(ctx context.Context, named fileFormat) error {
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
func (f *file) openChecked(ctx context.Context, named fileFormat, progress *meter) (*stored, error) {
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

func (f *file) kindOf(all io.ReaderAt, named fileFormat) (found kind, err error) {
	buffer, _ := headBuffers.Get().(*[headSize]byte)
	defer headBuffers.Put(buffer)
	n, err := all.ReadAt(buffer[:], 0)
	if found.compression = compressionOf(buffer[:n]); found.compression != plain {
		content, release := f.decompress(found.compression, io.NewSectionReader(all, 0, f.size))
		defer release()
		n, err = io.ReadFull(content, buffer[:])
	}
	if err != nil && err != io.EOF && err != io.ErrUnexpectedEOF { //nolint:errorlint // a wrapped one is a broken connection
		return found, err
	}
	found.format, err = formatOf(f.name, buffer[:n], named)
	return found, err
}

func formatOf(name string, head []byte, named fileFormat) (fileFormat, error) {
	if len(head) == 0 {
		return empty, nil
	}
	if what, hint := foreign(name, head); what != "" {
		return unnamed, fault.New(fault.BadInput, "this is %s, which cannot be loaded", what).At(name).WithHint("%s", hint)
	}
	starts := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	switch {
	case named != unnamed:
		return named, nil
	case starts("PAR1") && (len(head) == 4 || hasControl(head)): // a CSV header may start so too
		return parquetFile, nil
	case starts("ARROW1\x00"), starts("\xff\xff\xff\xff"):
		return arrowIPC, nil
	case starts("Obj\x01"):
		return avroFile, nil
	case text.LooksLikeJSON(head):
		return jsonText, nil
	case isMarkup(head):
		return unnamed, fault.New(fault.BadInput, "this is an HTML or XML document, which cannot be loaded").At(name).
			WithHint("check that the download worked, or export the data as CSV")
	case controls(head) > 1+len(head)/32 && !isUTF16(head):
		return unnamed, fault.New(fault.BadInput, "this is a binary file of no format that can be loaded").At(name).
			WithHint("convert it to CSV, JSON, Parquet, Arrow or Avro, or if it is one of those say so with --format")
	default:
		return csv, nil
	}
}

// isControl reports a byte that text has no use for, not even as a separator.
func isControl(b byte) bool {
	const usual = 1<<1 | 1<<'\t' | 1<<'\n' | 1<<'\r' | 1<<0x1e | 1<<0x1f
	return b < ' ' && uint32(usual)>>b&1 == 0
}

func hasControl(head []byte) bool { return slices.ContainsFunc(head, isControl) }

func controls(head []byte) int {
	count := 0
	for len(head) > 0 {
		// Every small file comes through here, so eight bytes with none below a space are passed at once.
		const ones, highs = 0x0101010101010101, 0x8080808080808080
		if len(head) >= 8 {
			if word := binary.LittleEndian.Uint64(head); (word-ones*' ')&^word&highs == 0 {
				head = head[8:]
				continue
			}
		}
		if isControl(head[0]) {
			count++
		}
		head = head[1:]
	}
	return count
}

// isUTF16 looks for a byte-order mark, or for zeros in every other byte only.
func isUTF16(head []byte) bool {
	var zeros [2]int
	for i, b := range head {
		if b == 0 {
			zeros[i%2]++
		}
	}
	marked := bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff"))
	return marked || max(zeros[0], zeros[1]) > len(head)/16+8*min(zeros[0], zeros[1])
}

func isMarkup(head []byte) bool {
	start := bytes.TrimLeft(head, "\ufeff \t\r\n")
	start = bytes.ToLower(start[:min(len(start), 16)])
	return bytes.HasPrefix(start, []byte("<?xml ")) || bytes.HasPrefix(start, []byte("<!doctype ")) || bytes.HasPrefix(start, []byte("<html"))
}
