package blocks

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"

	"github.com/lakeload/lakeload/internal/fault"
)

// Encoding is how a file's bytes stand for characters. The zero value is UTF-8 that nobody has vouched for.
type Encoding struct {
	name string
	// codec is nil for UTF-8.
	codec encoding.Encoding
	// mark and replacement are U+FEFF and U+FFFD, in the encodings of Unicode.
	mark, replacement string
}

// unicodes has longer marks before their prefixes. The library's BOMOverride would take UTF-32 for UTF-16.
var unicodes = [...]Encoding{
	{name: "utf-8", mark: "\xef\xbb\xbf"},
	{"utf-32le", utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), "\xff\xfe\x00\x00", "\xfd\xff\x00\x00"},
	{"utf-32be", utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), "\x00\x00\xfe\xff", "\x00\x00\xff\xfd"},
	{"utf-16le", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "\xff\xfe", "\xfd\xff"},
	{"utf-16be", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), "\xfe\xff", "\xff\xfd"},
}

var spellings = strings.NewReplacer("utf16", "utf-16", "utf32", "utf-32", "latin-", "latin", "-sig", "", "-le", "le", "-be", "be")

// ParseEncoding knows the names that web browsers do, IANA's, and UTF-32. Where they differ, as on latin1, the browsers win.
func ParseEncoding(name string) (Encoding, error) {
	if name == "" {
		return Encoding{}, nil
	}
	label := spellings.Replace(strings.ToLower(name))
	codec, _ := htmlindex.Get(label)
	if codec == nil || codec == encoding.Replacement {
		codec, _ = ianaindex.IANA.Encoding(name)
	}
	if usual, err := htmlindex.Name(codec); err == nil {
		label = usual
	}
	for _, known := range unicodes {
		if known.name == label || known.name == label+"le" {
			return known, nil
		}
	}
	if codec == nil {
		return Encoding{}, fault.New(fault.Usage, "--encoding %q is not a known encoding", name).
			WithHint("use a name such as utf-8, utf-16le, windows-1252, iso-8859-2, cp850, macintosh or shift_jis")
	}
	return Encoding{name: label, codec: codec}, nil
}

// of returns the encoding of a file that starts with head, and the length of its byte-order mark, which overrules e.
func (e Encoding) of(head []byte) (found Encoding, mark int) {
	for _, known := range unicodes {
		if bytes.HasPrefix(head, []byte(known.mark)) {
			return known, len(known.mark)
		}
	}
	return e, 0
}

// DecodeHead returns the start of a file as UTF-8.
func (e Encoding) DecodeHead(head []byte) []byte {
	found, mark := e.of(head)
	if found.codec == nil {
		return head[mark:]
	}
	text, _ := found.codec.NewDecoder().Bytes(head[mark:]) // it puts U+FFFD for what it cannot read
	return text
}

// decode returns the input as UTF-8.
func (e Encoding) decode(input io.Reader) io.Reader {
	if e.mark != "" {
		input = &wideReader{Reader: input}
	}
	return transform.NewReader(input, strictDecoder{e.codec.NewDecoder(), []byte(e.replacement)})
}

// strictDecoder spoils each U+FFFD that the library puts for what it cannot read, so that the row is refused like any
// invalid text.
type strictDecoder struct {
	transform.Transformer
	// replacement is a U+FFFD that the input itself holds. Only decoders without state have one.
	replacement []byte
}

func (d strictDecoder) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	if written, read, err = d.Transformer.Transform(dst, src, false); atEOF && errors.Is(err, transform.ErrShortSrc) {
		err = io.ErrUnexpectedEOF
	}
	for text, from := dst[:written], 0; ; {
		at := bytes.Index(text, []byte("\ufffd"))
		if at < 0 {
			return written, read, err
		}
		end := at + len("\ufffd")
		if len(d.replacement) > 0 {
			// Decoding again up to here shows what it came from.
			_, size, _ := d.Transformer.Transform(text[:end], src[from:], false)
			from += size
		}
		if from == 0 || !bytes.HasSuffix(src[:from], d.replacement) {
			text[at] = 0xff
		}
		text = text[end:]
	}
}
