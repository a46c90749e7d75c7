package blocks

import (
	"bytes"
	"encoding/binary"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/lakeload/lakeload/internal/fault"
)

// charset is what a file without a byte-order mark has turned out to be. Its first line that is not ASCII decides.
// All before that line reads the same either way, so the file need not be read again, however late the line comes.
type charset uint8

const (
	asciiSoFar charset = iota
	unicodeText
	windows1252
)

// firstHigh returns the position of the first byte that is not ASCII, or the length.
func firstHigh(data []byte) int {
	rest, order := data, binary.LittleEndian
	for ; len(rest) > 64; rest = rest[64:] {
		front := order.Uint64(rest) | order.Uint64(rest[8:]) | order.Uint64(rest[16:]) | order.Uint64(rest[24:])
		back := order.Uint64(rest[32:]) | order.Uint64(rest[40:]) | order.Uint64(rest[48:]) | order.Uint64(rest[56:])
		if (front|back)&0x8080808080808080 != 0 {
			break
		}
	}
	for len(rest) > 0 && rest[0] < utf8.RuneSelf {
		rest = rest[1:]
	}
	return len(data) - len(rest)
}

// toUTF8 takes the file's next lines. It returns them as they are unless the file is in Windows-1252,
// and reports whether they are known to be valid.
func (r *Reader) toUTF8(lines []byte) (text []byte, valid bool, err error) {
	if r.charset == unicodeText {
		return lines, false, nil
	}
	at := firstHigh(lines)
	if at == len(lines) {
		return lines, true, nil
	}
	if r.charset == asciiSoFar {
		if utf8.Valid(lines[at:LineEnd(lines, at)]) {
			r.charset = unicodeText
			return lines, false, nil
		}
		r.charset = windows1252
	}
	text = append(make([]byte, 0, len(lines)+len(lines)/8), lines[:at]...)
	for at < len(lines) {
		end := LineEnd(lines, at)
		if text, err = appendWindows1252(text, lines[at:end]); err != nil {
			return nil, false, fault.From(err).At(place(r.Name, r.line+countLines(lines[:at])))
		}
		at = end + firstHigh(lines[end:])
		text = append(text, lines[end:at]...)
	}
	r.config.Note("windows-1252", "%s is not UTF-8 and is read as Windows-1252; --encoding names another encoding", r.Name)
	return text, true, nil
}

// appendWindows1252 takes a line from its first byte that is not ASCII, and refuses what is likelier something else.
func appendWindows1252(dst, line []byte) ([]byte, error) {
	// Western words have few accented letters in a row, while other scripts have nothing else.
	const longestRun = 3
	if utf8.Valid(line) {
		return nil, fault.New(fault.Ambiguous, "this line is UTF-8, but an earlier one is not").
			WithHint("say which encoding is right with --encoding utf-8 or --encoding windows-1252")
	}
	run := 0
	for i, b := range line {
		if b < utf8.RuneSelf {
			dst, run = append(dst, b), 0
			continue
		}
		if i == 0 || b != line[i-1] {
			run++
		}
		r := charmap.Windows1252.DecodeByte(b)
		if r == utf8.RuneError || r < 0xa0 || run > longestRun {
			return nil, fault.New(fault.Ambiguous, "the text is not UTF-8 and does not look like Windows-1252").
				WithHint("name its encoding with --encoding, such as windows-1251, shift_jis or gbk")
		}
		dst = utf8.AppendRune(dst, r)
	}
	return dst, nil
}

// LineEnd returns the position of the first CR or LF from at on, or the length.
func LineEnd(data []byte, at int) int {
	if end := bytes.IndexAny(data[at:], "\r\n"); end >= 0 {
		return at + end
	}
	return len(data)
}

// NextLine steps over the LF, CRLF or CR at a position, if there is one.
func NextLine(data []byte, at int) int {
	if at < len(data) && data[at] == '\r' {
		at++
	}
	if at < len(data) && data[at] == '\n' {
		at++
	}
	return at
}

func countLines(data []byte) int64 {
	lines := bytes.Count(data, []byte("\n"))
	if returns := bytes.Count(data, []byte("\r")); returns > 0 {
		lines += returns - bytes.Count(data, []byte("\r\n"))
	}
	return int64(lines)
}
