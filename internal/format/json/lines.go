package json

import (
	"bytes"
	"unicode/utf8"

	"github.com/lakeload/lakeload/internal/data/jsonscan"
	"github.com/lakeload/lakeload/internal/format/text/blocks"
)

// lines finds the records of a file that has one object after the other. Nothing is guessed about the layout: each object
// may have a line to itself, share one, or take many. Any other line is a record too, and makes a bad or an empty row.
type lines struct {
	// comment starts the lines that are no records, unless it is empty.
	comment []byte
}

// recordSeparator starts each record of RFC 7464.
const recordSeparator = 0x1e

func blanks(data []byte, at int) int {
	for at < len(data) && (data[at] == ' ' || data[at] == '\t' || data[at] == recordSeparator) {
		at++
	}
	return at
}

// cut looks from the end for a line that ends an object before one that begins another, which no valid object holds.
// Failing that, it goes through the records.
func (l lines) cut(data []byte) (size int) {
	for at := bytes.LastIndexByte(data, '\n'); at >= 0; {
		before := bytes.TrimRight(data[:at], " \t\r\n")
		if bytes.HasSuffix(before, []byte("}")) && jsonscan.Peek(data, blanks(data, at+1)) == '{' {
			return at + 1
		}
		at = bytes.LastIndexByte(before, '\n')
	}
	for data = wholeRunes(data); size < len(data); {
		_, _, next, err := l.next(data, size, false)
		if err != nil && size == 0 {
			return len(data) // a worker reports it
		} else if err != nil || next == unsure {
			break
		}
		size = next
	}
	return size
}

// wholeRunes drops a character that lacks its end.
func wholeRunes(data []byte) []byte {
	for at := len(data) - 1; at >= max(0, len(data)-utf8.UTFMax); at-- {
		if utf8.RuneStart(data[at]) && !utf8.FullRune(data[at:]) {
			return data[:at]
		}
	}
	return data
}

// likely returns the line at a position if that looks like one object. It is quick, and leaves the proof to the parser.
func likely(data []byte, at int) (end, next int, found bool) {
	if data[at] != '{' {
		return 0, 0, false
	}
	end, next = len(data), len(data)
	if length := bytes.IndexByte(data[at:], '\n'); length >= 0 {
		end, next = at+length, at+length+1
	}
	if data[end-1] == '\r' {
		end--
	}
	return end, next, data[end-1] == '}'
}

// next finds the record at a position, and where the following one starts. For a comment, start is negative.
// Unless the text is whole, next may be unsure. With an error, start is its place.
func (l lines) next(data []byte, at int, whole bool) (start, end, next int, err error) {
	start = blanks(data, at)
	isObject := jsonscan.Peek(data, start) == '{'
	if isObject {
		if end = jsonscan.Value(data, start, 0); end >= 0 {
			spread := blocks.LineEnd(data[:end], start) < end
			if next = after(data, end, spread, whole); next != jsonscan.Malformed {
				return start, end, next, nil
			} else if spread {
				return broken(data, start)
			}
		} else if end == jsonscan.TooDeep {
			return start, 0, 0, errTooDeep()
		}
	}
	end = blocks.LineEnd(data, start)
	following := jsonscan.Space(data, end)
	switch {
	case !whole && (blocks.LineEnd(data, following) == len(data) || isObject && isUnfinished(data[start:])):
		// A long line after a blank one must not hold that back.
		if isObject || following == len(data) {
			return start, end, unsure, nil
		}
	case isObject && goesOn(data[start:end], data[following:blocks.LineEnd(data, following)]):
		return broken(data, start)
	}
	if len(l.comment) > 0 && bytes.HasPrefix(data[start:], l.comment) {
		start = -1
	}
	return start, end, blocks.NextLine(data, end), nil
}

func broken(data []byte, start int) (at, end, next int, err error) {
	at, why := whyMalformed(data[start:])
	return start + at, 0, 0, why
}

// after passes what separates a valid object from the next, or returns Malformed. Empty lines count for nothing after an
// object that is spread over several.
func after(data []byte, end int, spread, whole bool) int {
	next := blanks(data, end)
	switch follows := jsonscan.Peek(data, next); {
	case !whole && jsonscan.Space(data, next) == len(data):
		return unsure
	case next == len(data), follows == '{':
		return next
	case follows != '\r' && follows != '\n':
		return jsonscan.Malformed
	case spread:
		return jsonscan.Space(data, next)
	default:
		return blocks.NextLine(data, next)
	}
}

// goesOn reports whether a malformed object takes more than its first line. Then nothing shows where the next record starts,
// and an object inside it could pass for one.
func goesOn(line, following []byte) bool {
	line, following = bytes.TrimSpace(line), bytes.TrimSpace(following)
	if len(following) == 0 || skim(line, 0) != unsure || endsInString(line) {
		return false
	}
	if following[0] == '{' {
		return line[len(line)-1] != '}' && following[len(following)-1] == ','
	}
	return len(line) == 1 || bytes.ContainsAny(following[:1], `"'{}[],`)
}

func endsInString(line []byte) (inside bool) {
	for at := 0; at < len(line); at++ {
		switch line[at] {
		case '\\':
			at++
		case '"':
			inside = !inside
		}
	}
	return inside
}
