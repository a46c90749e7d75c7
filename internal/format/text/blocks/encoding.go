package blocks

import (
	"bytes"
	"encoding/binary"
	"io"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/transform"

	"github.com/lakeload/lakeload/internal/fault"
)

// notUTF8 stands in for input that is no character in its encoding, so that its row is refused like any invalid text.
const notUTF8 = 0xff

// Encoding is how a file's bytes stand for characters. The zero value leaves it to be detected.
type Encoding struct {
	name   string
	wide   wideDecoder
	legacy encoding.Encoding
}

// byteOrderMarks has longer marks before their prefixes.
var byteOrderMarks = [...]struct {
	mark     string
	encoding Encoding
}{
	{"\xef\xbb\xbf", Encoding{name: "utf-8"}},
	{"\xff\xfe\x00\x00", Encoding{name: "utf-32le", wide: wideDecoder{size: 4}}},
	{"\x00\x00\xfe\xff", Encoding{name: "utf-32be", wide: wideDecoder{size: 4, bigEndian: true}}},
	{"\xff\xfe", Encoding{name: "utf-16le", wide: wideDecoder{size: 2}}},
	{"\xfe\xff", Encoding{name: "utf-16be", wide: wideDecoder{size: 2, bigEndian: true}}},
}

// ParseEncoding knows the names that web browsers do, and UTF-32.
func ParseEncoding(name string) (Encoding, error) {
	if name == "" {
		return Encoding{}, nil
	}
	label := strings.NewReplacer("utf16", "utf-16", "utf32", "utf-32", "latin-", "latin", "-sig", "", "-le", "le", "-be", "be").Replace(strings.ToLower(name))
	legacy, err := htmlindex.Get(label)
	if err == nil {
		label, err = htmlindex.Name(legacy)
	}
	for _, known := range byteOrderMarks {
		if known.encoding.name == label || known.encoding.name == label+"le" {
			return known.encoding, nil
		}
	}
	if err != nil || legacy == encoding.Replacement {
		return Encoding{}, fault.New(fault.Usage, "--encoding %q is not a known encoding", name).
			WithHint("use a name such as utf-8, utf-16le, windows-1252, iso-8859-2 or shift_jis")
	}
	return Encoding{name: label, legacy: legacy}, nil
}

// sniff returns the encoding of a file that starts with head, and the length of its byte-order mark.
// A mark overrules what was given.
func (e Encoding) sniff(head []byte) (found Encoding, mark int) {
	for _, known := range byteOrderMarks {
		if bytes.HasPrefix(head, []byte(known.mark)) {
			return known.encoding, len(known.mark)
		}
	}
	head = head[:min(len(head), 512)]
	if e.name != "" || bytes.IndexByte(head, 0) < 0 {
		return e, 0
	}
	// In UTF-16 every other byte of separators, digits and line ends is zero.
	var zeros [2]int
	for i, b := range head {
		if b == 0 {
			zeros[i%2]++
		}
	}
	for parity, count := range zeros {
		if count >= 2 && count > len(head)/8 && zeros[1-parity] <= count/8 {
			return byteOrderMarks[len(byteOrderMarks)-1-parity].encoding, 0
		}
	}
	return e, 0
}

// decode returns the input as UTF-8, or nil if it is that already.
func (e Encoding) decode(input io.Reader) io.Reader {
	switch {
	case e.wide.size != 0:
		return transform.NewReader(input, e.wide)
	case e.legacy != nil:
		return transform.NewReader(input, strictDecoder{e.legacy.NewDecoder()})
	default:
		return nil
	}
}

// DecodeHead returns the start of a file as UTF-8, as far as the start itself shows the encoding.
func DecodeHead(head []byte) []byte {
	found, mark := Encoding{}.sniff(head)
	if found.wide.size == 0 {
		return head[mark:]
	}
	decoded := make([]byte, 2*len(head)+utf8.UTFMax)
	size, _, _ := found.wide.Transform(decoded, head[mark:], false) // the head may end inside a character
	return decoded[:size]
}

// strictDecoder undoes the replacement characters that a library's decoder puts for what it cannot read.
type strictDecoder struct{ transform.Transformer }

func (d strictDecoder) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	written, read, err = d.Transformer.Transform(dst, src, atEOF)
	for rest := dst[:written]; ; {
		at := bytes.Index(rest, []byte("\ufffd"))
		if at < 0 {
			return written, read, err
		}
		rest[at], rest = notUTF8, rest[at:]
	}
}

// wideDecoder reads UTF-16 and UTF-32. The library's cannot tell a broken character from a real U+FFFD.
type wideDecoder struct {
	transform.NopResetter
	size      int
	bigEndian bool
}

func (d wideDecoder) unit(src []byte) rune {
	switch {
	case d.size == 2 && d.bigEndian:
		return rune(binary.BigEndian.Uint16(src))
	case d.size == 2:
		return rune(binary.LittleEndian.Uint16(src))
	case d.bigEndian:
		return rune(binary.BigEndian.Uint32(src))
	default:
		return rune(binary.LittleEndian.Uint32(src))
	}
}

func (d wideDecoder) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for ; read+d.size <= len(src); read += d.size {
		if written+utf8.UTFMax > len(dst) {
			return written, read, transform.ErrShortDst
		}
		r := d.unit(src[read:])
		if d.size == 2 && r >= 0xd800 && r < 0xdc00 {
			if read+4 > len(src) {
				break
			}
			if pair := utf16.DecodeRune(r, d.unit(src[read+2:])); pair != utf8.RuneError {
				r, read = pair, read+2
			}
		}
		if utf8.ValidRune(r) {
			written += utf8.EncodeRune(dst[written:], r)
		} else {
			dst[written], written = notUTF8, written+1
		}
	}
	switch {
	case read == len(src):
		return written, read, nil
	case atEOF:
		return written, read, io.ErrUnexpectedEOF
	default:
		return written, read, transform.ErrShortSrc
	}
}
