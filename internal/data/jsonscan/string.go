package jsonscan

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	ones  = 0x0101010101010101
	highs = 0x8080808080808080

	escapeLetters = `"\/bfnrt`
	escapedBytes  = "\"\\/\b\f\n\r\t"
)

// unescaped has the byte that each escape letter stands for, and 0 for other letters.
var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// specials finds the first quote, backslash or control character in a word. The lowest set bit of the result lies in that byte.
func specials(w uint64) uint64 {
	return ((w ^ ones*'"' - ones) | (w ^ ones*'\\' - ones) | (w - ones*' ')) &^ w & highs
}

// String reads the string whose opening quote is at a position, and reports whether it holds an escape.
func String(text []byte, at int) (end int, escaped bool) {
	for at++; ; {
		for at+8 <= len(text) {
			if found := specials(binary.LittleEndian.Uint64(text[at:])); found != 0 {
				at += bits.TrailingZeros64(found) >> 3
				break
			}
			at += 8
		}
		switch b := Peek(text, at); {
		case b == '"':
			return at + 1, escaped
		case b < ' ':
			return Malformed, false
		case b != '\\':
			at++
		case unescaped[Peek(text, at+1)] != 0:
			at, escaped = at+2, true
		case codeUnit(text[at:]) >= 0:
			at, escaped = at+6, true
		default:
			return Malformed, false
		}
	}
}

// Unfinished goes through the content of a string that String has refused, from a position between its characters. It returns
// how far that is valid, and whether no more text could mend it.
func Unfinished(text []byte, at int) (stop int, broken bool) {
	for at < len(text) {
		switch b := text[at]; {
		case b < ' ':
			return at, true
		case b != '\\':
			at++
		case unescaped[Peek(text, at+1)] != 0:
			at += 2
		case codeUnit(text[at:]) >= 0:
			at += 6
		default:
			return at, at+6 <= len(text)
		}
	}
	return at, false
}

// codeUnit reads the \uXXXX that text starts with, or returns -1.
func codeUnit(text []byte) rune {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return -1
	}
	var unit rune
	for _, b := range text[2:6] {
		switch {
		case b-'0' <= 9:
			unit = unit<<4 | rune(b-'0')
		case b|0x20-'a' <= 5:
			unit = unit<<4 | rune(b|0x20-'a'+10)
		default:
			return -1
		}
	}
	return unit
}

// Unescape appends the text that stands between the quotes of a string that String accepted.
// It fails on half a surrogate pair, which no UTF-8 can hold.
func Unescape(dst, raw []byte) (text []byte, ok bool) {
	for {
		at := bytes.IndexByte(raw, '\\')
		if at < 0 {
			return append(dst, raw...), true
		}
		dst, raw = append(dst, raw[:at]...), raw[at:]
		if raw[1] != 'u' {
			dst, raw = append(dst, unescaped[raw[1]]), raw[2:]
			continue
		}
		r, size := codePoint(raw)
		if r < 0 {
			return dst, false
		}
		dst, raw = utf8.AppendRune(dst, r), raw[size:]
	}
}

// AppendContent is String and Unescape in one pass. Where either would fail, end is Malformed.
// It may write to dst's spare capacity.
func AppendContent(dst, text []byte, at int) (whole []byte, end int) {
	start, size := at, len(dst)
	dst = dst[:cap(dst)]
	for at++; ; {
		if size+8+utf8.UTFMax > len(dst) {
			// Room for the whole string at once, so that a huge one is not copied again and again.
			if end, _ = String(text, start); end < 0 {
				return nil, Malformed
			}
			dst = slices.Grow(dst[:size], end-at+8+utf8.UTFMax)
			dst = dst[:cap(dst)]
		}
		var w uint64
		if at+8 <= len(text) {
			w = binary.LittleEndian.Uint64(text[at:])
		} else {
			for _, b := range slices.Backward(text[at:]) {
				w = w<<8 | uint64(b)
			}
		}
		binary.LittleEndian.PutUint64(dst[size:size+8], w)
		found := specials(w)
		if found == 0 {
			at, size = at+8, size+8
			continue
		}
		plain := bits.TrailingZeros64(found) >> 3
		at, size = at+plain, size+plain
		if b := Peek(text, at); b == '"' {
			return dst[:size], at + 1
		} else if b != '\\' {
			return nil, Malformed
		}
		if b := unescaped[Peek(text, at+1)]; b != 0 {
			dst[size], at, size = b, at+2, size+1
			continue
		}
		r, length := codePoint(text[at:])
		if r < 0 {
			return nil, Malformed
		}
		at, size = at+length, size+utf8.EncodeRune(dst[size:], r)
	}
}

// codePoint is codeUnit that joins a surrogate pair, and refuses half of one.
func codePoint(text []byte) (r rune, size int) {
	if r = codeUnit(text); !utf16.IsSurrogate(r) {
		return r, 6
	}
	if r = utf16.DecodeRune(r, codeUnit(text[6:])); r == utf8.RuneError {
		return -1, 0
	}
	return r, 12
}

// AppendString appends text as a JSON string.
func AppendString(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	plain := 0
	for i, b := range text {
		if b >= ' ' && b != '"' && b != '\\' {
			continue
		}
		dst, plain = append(dst, text[plain:i]...), i+1
		if letter := strings.IndexByte(escapedBytes, b); letter >= 0 {
			dst = append(dst, '\\', escapeLetters[letter])
		} else {
			dst = append(dst, '\\', 'u', '0', '0', hex[b>>4], hex[b&15])
		}
	}
	return append(append(dst, text[plain:]...), '"')
}
