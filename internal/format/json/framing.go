package json

import (
	"bytes"

	"github.com/lakeload/lakeload/internal/data/jsonscan"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text/blocks"
)

// framing is how a file sets its records apart. Only with lines can reading go on after a malformed record.
type framing uint8

const (
	lines framing = iota
	linesWithCR
	array    // whose opening bracket has been read
	sequence // of values that may each take any number of lines
)

// readFraming passes what comes before the first record.
func readFraming(reader *blocks.Reader) (framing, error) {
	head, all, err := reader.Head()
	start := jsonscan.Space(head, 0)
	for err == nil && start == len(head) && !all {
		reader.Skip(len(bytes.TrimSuffix(head, []byte("\r"))))
		head, all, err = reader.Head()
		start = jsonscan.Space(head, 0)
	}
	if jsonscan.Peek(head, start) == '[' {
		reader.Skip(start + 1)
		return array, err
	}
	lineEnd, end := blocks.LineEnd(head, start), jsonscan.Value(head, start, 0)
	switch second := blocks.NextLine(head, lineEnd); {
	case end > lineEnd, end > 0 && jsonscan.Peek(head[:lineEnd], jsonscan.Space(head, end)) == '{':
		return sequence, err
	case end < 0 && jsonscan.Peek(head, start) == '{' && jsonscan.Peek(head, jsonscan.Space(head, second)) == '"':
		return sequence, err
	case lineEnd < len(head) && bytes.IndexByte(head, '\n') < 0 && second < len(head):
		return linesWithCR, err
	default:
		return lines, err
	}
}

func (f framing) newline() byte {
	if f == linesWithCR {
		return '\r'
	}
	return '\n'
}

// cut ends a block of an array before a comma, and others after a record.
func (f framing) cut(data []byte) (size int) {
	if f == lines || f == linesWithCR {
		return bytes.LastIndexByte(data, f.newline()) + 1
	}
	depth := 0
	for at := 0; at < len(data); at++ {
		switch data[at] {
		case '"':
			end, _ := jsonscan.String(data, at)
			if end < 0 {
				return brokenOr(size, data, bytes.IndexByte(data[at:], '\n') >= 0)
			}
			at = end - 1
		case '{', '[':
			if depth++; depth > schema.MaxDepth+1 {
				return len(data)
			}
		case '}', ']':
			if depth--; depth < 0 {
				return brokenOr(size, data, jsonscan.Space(data, at+1) < len(data))
			} else if depth == 0 && f == sequence {
				size = at + 1
			}
		case ',':
			if depth == 0 && f == array {
				size = at
			}
		}
	}
	return size
}

// brokenOr hands text that is surely malformed to the parser at once, which says what is wrong and ends the load.
func brokenOr(size int, data []byte, broken bool) int {
	if broken && size == 0 {
		return len(data)
	}
	return size
}

// next finds the record that follows a position. If there is none, start is negative. A blank line is an empty record.
func (f framing) next(block *blocks.Block, at int) (start, end, next int, err error) {
	data := block.Data
	if f == array {
		return nextElement(block, at)
	}
	if f == sequence {
		at = jsonscan.Space(data, at)
	}
	if at == len(data) {
		return -1, at, at, nil
	}
	if f == sequence {
		end, err = valueAt(block, at)
		return at, end, end, err
	}
	end, next = len(data), len(data)
	if length := bytes.IndexByte(data[at:], f.newline()); length >= 0 {
		end, next = at+length, at+length+1
	}
	if end > at && data[end-1] == '\r' {
		end--
	}
	return at, end, next, nil
}

func nextElement(block *blocks.Block, from int) (start, end, next int, err error) {
	data, first := block.Data, block.First && from == 0
	at := jsonscan.Space(data, from)
	switch {
	case at == len(data) && !block.Last:
		return -1, at, at, nil
	case at == len(data):
		return -1, at, at, block.Locate(errCutOff(), at)
	case data[at] == ']':
		if after := jsonscan.Space(data, at+1); after < len(data) {
			err = fault.New(fault.BadInput, "%s follows the array", scalar.Quote(data[after:])).At(block.Place(after)).WithHint(hintFraming)
		}
		return -1, len(data), len(data), err
	case !first && data[at] == ',':
		at = jsonscan.Space(data, at+1)
	case !first:
		return -1, at, at, block.Locate(fault.New(fault.BadInput, "a comma or the end of the array should come before %s", scalar.Quote(data[at:])), at)
	}
	if end, err = valueAt(block, at); err == nil && block.Last && jsonscan.Space(data, end) == len(data) {
		err = block.Locate(errCutOff(), at)
	}
	return at, end, end, err
}

const hintFraming = "a JSON file holds one object on each line, or one array of objects"

func errCutOff() *fault.Error {
	return fault.New(fault.BadInput, "the file ends before its array does").WithHint("get a complete copy")
}

func errTooDeep() *fault.Error {
	return fault.New(fault.Limit, "the record nests deeper than the limit of %d", schema.MaxDepth)
}

func valueAt(block *blocks.Block, at int) (int, error) {
	switch end := jsonscan.Value(block.Data, at, 0); end {
	case jsonscan.TooDeep:
		return at, block.Locate(errTooDeep(), at)
	case jsonscan.Malformed:
		return at, block.Locate(fault.New(fault.BadInput, "%s", whyMalformed(block.Data[at:])).WithHint(hintFraming), at)
	default:
		return end, nil
	}
}
