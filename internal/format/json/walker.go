package json

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"

	"github.com/lakeload/lakeload/internal/data/jsonscan"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text/blocks"
)

// walker checks documents token by token, and stops at each element of the array at a path. It can pause after any token
// and inside a string, so it never needs more of a document in memory than one element.
//
// The reader's walker cuts the blocks. A copy of it goes with each, so that any worker can walk that block again.
type walker struct {
	// path is nil if no array is looked for.
	path *Path
	// file is for advice.
	file string
	// comment starts the lines between documents that are to be passed.
	comment []byte
	open    []container
	expect  expectation
	// steps is how many of the path's lead to the value that is due, or offPath.
	steps int
	// missed says why the document has no rows. It is reported at the document's end, when its arrays are known.
	missed string
	outline
	// rowless counts the documents that an optional path has let pass, since the walker was copied.
	rowless int
	// err is what an earlier block ended with.
	err error
}

const offPath = -1

type container struct {
	closer byte
	steps  int
	// found says that a member has taken the next step.
	found bool
	// objects are among the members.
	members, objects int
	// name is the length of the container's own in the outline, or negative if its members are not named.
	name int
	// array is its position among the outline's arrays, or negative.
	array int
}

type expectation uint8

const (
	aValue expectation = iota
	aFirstMember
	aMember
	aColon
	aComma
	aClosingQuote
)

// unsure is the end of a token that may go on past the text.
const unsure = -3

func (w *walker) clone() *walker {
	c := *w
	c.rowless = 0
	c.open, c.name, c.keys, c.arrays = slices.Clone(w.open), slices.Clone(w.name), slices.Clone(w.keys), slices.Clone(w.arrays)
	return &c
}

func (w *walker) top() *container { return &w.open[len(w.open)-1] }

// atRow reports whether the value that is due is a row. The caller reads it, and then calls passValue.
func (w *walker) atRow() bool {
	return w.expect == aValue && len(w.open) > 0 && w.top().steps >= 0 && w.top().steps == len(w.path.steps)
}

func (w *walker) passValue() { w.expect = aComma }

// inDocument reports whether the input may not end here.
func (w *walker) inDocument() bool { return len(w.open) > 0 }

// walk reads tokens until a row or a document ends the run, or until the text does. It returns the position after the last
// token, or that of the error. whole says that the text does not stop inside a token, unless that is a string value.
func (w *walker) walk(data []byte, at int, whole bool) (int, error) {
	for w.err == nil && !w.atRow() {
		start := at
		if w.expect != aClosingQuote {
			start = jsonscan.Space(data, at)
		}
		if start == len(data) {
			break
		}
		end, err := w.token(data, start, whole)
		switch {
		case err != nil:
			return start, err
		case end == unsure:
			return at, nil
		case !w.inDocument() && w.missed != "":
			if !w.path.optional || !w.mayBeEmptyPage() {
				return start, w.errMissed()
			}
			w.missed, w.rowless = "", w.rowless+1
			return end, nil
		case !w.inDocument():
			return end, nil
		}
		at = end
	}
	return at, w.err
}

func (w *walker) token(data []byte, at int, whole bool) (end int, err error) {
	switch next := data[at]; {
	case !w.inDocument():
		return w.document(data, at, whole)
	case w.expect == aClosingQuote:
		return w.text(data, at, whole)
	case w.expect == aValue:
		return w.value(data, at, whole)
	case w.expect == aColon && next == ':':
		w.expect = aValue
	case w.expect == aColon:
		return 0, errUnexpected("a colon", data[at:])
	case w.expect != aMember && next == w.top().closer:
		w.close()
	case w.expect == aComma && next == ',':
		w.expect = aMember
	case w.expect == aComma:
		return 0, errUnexpected("a comma or "+string(w.top().closer), data[at:])
	case w.top().closer == ']':
		return at, w.member(nil)
	default:
		return w.key(data, at, whole)
	}
	return at + 1, nil
}

func (w *walker) document(data []byte, at int, whole bool) (int, error) {
	first := data[at]
	if first != '{' && first != '[' {
		switch end := blocks.LineEnd(data, at); {
		case end == len(data) && !whole:
			return unsure, nil
		case len(w.comment) > 0 && bytes.HasPrefix(data[at:], w.comment):
			return end, nil
		case first == recordSeparator:
			return at + 1, nil
		}
	}
	w.outline, w.steps = outline{name: w.name[:0], keys: w.keys[:0], arrays: w.arrays[:0], surveys: w.surveys}, offPath
	if w.path != nil {
		w.steps = 0
	}
	if first != '[' && (first != '{' || w.path != nil && len(w.path.steps) == 0) {
		return 0, fault.New(fault.BadInput, "%s is no part of a document with rows", scalar.Quote(firstLine(data[at:]))).
			WithHint("%s", cmp.Or(hintComment(data[at:]), "remove it, or get a complete copy"))
	}
	return w.value(data, at, true)
}

func (w *walker) key(data []byte, at int, whole bool) (int, error) {
	if data[at] != '"' {
		return 0, errUnexpected("a key in double quotes", data[at:])
	}
	end, escaped := jsonscan.String(data, at)
	if end < 0 {
		if _, broken := jsonscan.Unfinished(data, at+1); !broken && !whole {
			return unsure, nil
		}
		return 0, errUnexpected("a key in double quotes", data[at:])
	}
	var scratch []byte
	key, _ := unescape(data[at+1:end-1], escaped, &scratch)
	return end, w.member(key)
}

// member begins one of an object, or with no key of an array.
func (w *walker) member(key []byte) error {
	top := w.top()
	top.members++
	w.nameMember(top, key)
	if w.steps, w.expect = offPath, aValue; top.closer == '}' {
		w.expect = aColon
	}
	if top.steps == offPath || top.steps == len(w.path.steps) {
		return nil
	}
	next := w.path.steps[top.steps]
	if top.closer == ']' && !next.any {
		key = strconv.AppendInt(nil, int64(top.members-1), 10)
	}
	if next.any || next.key == string(key) {
		if top.found && !next.any {
			return fault.New(fault.BadInput, "the key %q appears twice in one object", next.key).WithHint("remove one of them")
		}
		w.steps, top.found = top.steps+1, true
	}
	return nil
}

func (w *walker) value(data []byte, at int, whole bool) (end int, err error) {
	first := data[at]
	if w.inDocument() && first == '{' {
		if w.top().objects++; w.top().array >= 0 {
			w.arrays[w.top().array].objects++
		}
	}
	switch first {
	case '{', '[':
		if len(w.open) > schema.MaxDepth {
			return 0, errTooDeep()
		}
		w.check(first)
		w.open, w.expect = append(w.open, w.enter(first)), aFirstMember
		return at + 1, nil
	case '"':
		w.check(first)
		w.expect = aClosingQuote
		return at + 1, nil
	}
	if end = literal(data, at, whole); end == jsonscan.Malformed {
		return 0, errUnexpected("a value", data[at:])
	} else if end != unsure {
		w.check(first)
		w.passValue()
	}
	return end, nil
}

// literal is jsonscan.Literal for text that may stop anywhere.
func literal(data []byte, at int, whole bool) int {
	for end := at; !whole; end++ {
		if end >= len(data) {
			return unsure
		}
		whole = data[end] <= ' ' || data[end] == ',' || data[end] == ']' || data[end] == '}'
	}
	return jsonscan.Literal(data, at)
}

// text reads on in a string.
func (w *walker) text(data []byte, at int, whole bool) (int, error) {
	if end, _ := jsonscan.String(data, at-1); end >= 0 {
		w.passValue()
		return end, nil
	}
	switch stop, broken := jsonscan.Unfinished(data, at); {
	case broken, whole && stop < len(data):
		return 0, errMalformed("a string has a line break, a control character or a wrong escape, at " + scalar.Quote(firstLine(data[stop:])))
	case stop == at:
		return unsure, nil
	default:
		return stop, nil
	}
}

// check leaves the path if the value that starts so is not what the path needs.
func (w *walker) check(first byte) {
	if w.steps == offPath || first == '[' || first == '{' && w.steps < len(w.path.steps) {
		return
	}
	switch first {
	case '{':
		w.miss(w.steps, "an object", false)
		w.objectDepth = len(w.open) + 1
	case 'n':
		w.miss(w.steps, "null", true)
	default:
		w.miss(w.steps, "a single value", false)
	}
	w.steps = offPath
}

func (w *walker) close() {
	top := w.top()
	if top.steps != offPath && top.steps < len(w.path.steps) && !top.found && !w.path.steps[top.steps].any {
		// No key is missing from an array by chance.
		_, notPosition := strconv.Atoi(w.path.steps[top.steps].key)
		w.miss(top.steps+1, "missing", top.closer == '}' || top.members == 0 || notPosition == nil)
	}
	if len(w.open) == w.objectDepth {
		w.objectDepth, w.keyed = 0, top.objects > 0 && top.objects == top.members
	}
	w.open = w.open[:len(w.open)-1]
	w.passValue()
}
