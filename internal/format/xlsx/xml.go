package xlsx

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

var (
	errMalformed = errors.New("its XML is malformed")
	errTooLong   = errors.New("a piece of XML is too long")
)

// tags reads XML one tag at a time. encoding/xml takes ten times as long over a sheet, and holds a text of any length.
type tags struct {
	input io.Reader
	// most bounds a tag with the text before it, and the text of an element.
	most   int
	buffer []byte
	unread []byte
	// open has a mark for the name of each element that has not ended.
	open []uint16
	// err is the first failure, or io.EOF once the input has ended after its root element.
	err error

	// These describe the last tag, until the next call. The name has no prefix.
	name, attributes []byte
	ends             bool
	// endsNext is set by a tag like <v/>, which is reported as a start and an end.
	endsNext bool
	// text gathers the characters between tags, while keep is set.
	text []byte
	keep bool
}

func newTags(input io.Reader, size uint64, most int) *tags {
	return &tags{input: input, most: most, buffer: make([]byte, min(size+1, 64<<10))}
}

func (t *tags) fail(err error) bool {
	if t.err == nil {
		t.err = err
	}
	return false
}

// next goes to the next start or end of an element.
func (t *tags) next() bool {
	if t.endsNext {
		t.ends, t.endsNext = true, false
		return t.err == nil
	}
	for t.err == nil {
		start := 0
		if len(t.unread) == 0 || t.unread[0] != '<' {
			start = bytes.IndexByte(t.unread, '<')
		}
		size := markupSize(t.unread[max(start, 0):])
		if start < 0 || size == 0 {
			t.fill()
			continue
		}
		before, markup := t.unread[:start], t.unread[start+1:start+size-1]
		if t.unread = t.unread[start+size:]; t.keep {
			t.gather(before, markup)
		}
		if len(markup) == 0 || markup[0] != '!' && markup[0] != '?' {
			return t.enter(markup)
		}
	}
	return false
}

// markupSize returns the length of the tag, comment or the like that data starts with, or 0 if it is not all there.
func markupSize(data []byte) int {
	if len(data) > 1 && data[1] == '!' {
		end := "]]>"
		if bytes.HasPrefix(data, []byte("<!--")) {
			end = "-->"
		}
		if at := bytes.Index(data, []byte(end)); at >= 0 {
			return at + len(end)
		}
		return 0
	}
	for i := 1; i < len(data); i++ {
		switch b := data[i]; b {
		case '>':
			return i + 1
		case '"', '\'':
			for i++; i < len(data) && data[i] != b; {
				i++
			}
		}
	}
	return 0
}

func (t *tags) fill() {
	if len(t.unread) == len(t.buffer) {
		if len(t.buffer) > t.most {
			t.fail(errTooLong)
			return
		}
		t.buffer = make([]byte, min(2*len(t.buffer), t.most+1))
	}
	kept := copy(t.buffer, t.unread)
	size, err := kept, error(nil)
	for size < len(t.buffer) && err == nil {
		var n int
		n, err = t.input.Read(t.buffer[size:])
		size += n
	}
	switch t.unread = t.buffer[:size]; {
	case err != nil && err != io.EOF: //nolint:errorlint // a wrapped EOF is a broken connection
		t.fail(err)
	case size > kept:
	case len(t.open) > 0 || t.name == nil:
		t.fail(io.ErrUnexpectedEOF)
	default:
		t.fail(io.EOF)
	}
}

func (t *tags) enter(tag []byte) bool {
	const deepest = 256
	if t.ends = len(tag) > 0 && tag[0] == '/'; t.ends {
		tag = tag[1:]
	} else if t.endsNext = len(tag) > 0 && tag[len(tag)-1] == '/'; t.endsNext {
		tag = tag[:len(tag)-1]
	}
	start, end := 0, 0
	for ; end < len(tag) && tag[end] > ' '; end++ {
		if tag[end] == ':' {
			start = end + 1
		}
	}
	if t.name, t.attributes = tag[start:end], tag[end:]; start == end || len(t.open) > deepest {
		return t.fail(errMalformed)
	}
	switch mark, last := uint16(end)<<8|uint16(t.name[0]), len(t.open)-1; {
	case t.endsNext:
	case !t.ends:
		t.open = append(t.open, mark)
	case last < 0 || t.open[last] != mark:
		return t.fail(errMalformed)
	default:
		t.open = t.open[:last]
	}
	return t.err == nil
}

func (t *tags) starts(name string) bool { return !t.ends && string(t.name) == name }

// inside goes to the next tag, unless that ends the named element.
func (t *tags) inside(name string) bool { return t.next() && (!t.ends || string(t.name) != name) }

// attribute takes the next attribute of the last tag. The name is nil if there is none.
func (t *tags) attribute() (name, value []byte) {
	rest, open := t.attributes, 0
	for open < len(rest) && rest[open] != '"' && rest[open] != '\'' {
		open++
	}
	end := open + 1
	for end < len(rest) && rest[end] != rest[open] {
		end++
	}
	if end >= len(rest) {
		return nil, nil
	}
	for name = rest[:open]; len(name) > 0 && name[0] <= ' '; {
		name = name[1:]
	}
	for len(name) > 0 && (name[len(name)-1] <= ' ' || name[len(name)-1] == '=') {
		name = name[:len(name)-1]
	}
	t.attributes = rest[end+1:]
	return name, rest[open+1 : end]
}

func (t *tags) allAttributes() map[string]string {
	all := map[string]string{}
	for name, value := t.attribute(); name != nil; name, value = t.attribute() {
		all[string(name)] = string(value)
	}
	return all
}

// appendContent reads the element that has just started, which has no others in it.
func (t *tags) appendContent(to []byte) []byte {
	t.text, t.keep = to, true
	if t.next() && !t.ends {
		t.fail(errMalformed)
	}
	t.keep = false
	return t.text
}

// appendString reads a string of one or many runs. Phonetic runs tell how it is spoken, and are no part of it.
func (t *tags) appendString(to []byte, element string) []byte {
	for t.inside(element) {
		if t.starts("t") {
			from := len(to)
			to = t.appendContent(to)
			to = to[:from+len(unescape(to[from:]))]
		} else if t.starts("rPh") {
			for t.inside("rPh") {
				continue
			}
		}
	}
	return to
}

var entities = map[string]rune{"lt": '<', "gt": '>', "amp": '&', "quot": '"', "apos": '\''}

// gather adds characters to the text, and those of the markup after them if that is CDATA.
func (t *tags) gather(characters, markup []byte) {
	for bytes.IndexByte(characters, '&') >= 0 {
		before, after, _ := bytes.Cut(characters, []byte("&"))
		name, rest, ended := bytes.Cut(after, []byte(";"))
		r := entities[string(name)]
		if digits, isNumber := bytes.CutPrefix(name, []byte("#")); isNumber {
			base := 10
			if digits, isNumber = bytes.CutPrefix(digits, []byte("x")); isNumber {
				base = 16
			}
			number, _ := strconv.ParseInt(string(digits), base, 32) // 0 or no rune if it fails
			r = rune(number)
		}
		if !ended || r == 0 || !utf8.ValidRune(r) {
			t.fail(errMalformed)
			return
		}
		t.text, characters = utf8.AppendRune(appendLines(t.text, before), r), rest
	}
	t.text = appendLines(t.text, characters)
	if data, isData := bytes.CutPrefix(markup, []byte("![CDATA[")); isData {
		t.text = appendLines(t.text, bytes.TrimSuffix(data, []byte("]]")))
	}
	if len(t.text) > t.most {
		t.fail(errTooLong)
	}
}

// appendLines turns every line end into LF, as XML demands.
func appendLines(to, text []byte) []byte {
	for at := bytes.IndexByte(text, '\r'); at >= 0; at = bytes.IndexByte(text, '\r') {
		to, text = append(append(to, text[:at]...), '\n'), bytes.TrimPrefix(text[at+1:], []byte("\n"))
	}
	return append(to, text...)
}

// unescape undoes, in place, the _x000D_ by which a workbook spells a UTF-16 unit that XML cannot hold.
func unescape(text []byte) []byte {
	const size = len("_x000D_")
	unit := func(text []byte) rune {
		if len(text) >= size && text[0] == '_' && text[1] == 'x' && text[size-1] == '_' {
			if number, err := strconv.ParseUint(string(text[2:size-1]), 16, 16); err == nil {
				return rune(number)
			}
		}
		return -1
	}
	first := slices.Index(text, '_')
	if first < 0 {
		return text
	}
	plain := text[:first]
	for rest := text[first:]; len(rest) > 0; {
		r := unit(rest)
		if utf8.ValidRune(r) {
			plain, rest = utf8.AppendRune(plain, r), rest[size:]
		} else if r >= 0 && utf16.DecodeRune(r, unit(rest[size:])) != utf8.RuneError {
			plain, rest = utf8.AppendRune(plain, utf16.DecodeRune(r, unit(rest[size:]))), rest[2*size:]
		} else {
			plain, rest = append(plain, rest[0]), rest[1:]
		}
	}
	return plain
}
