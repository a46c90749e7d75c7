package json

import (
	"bytes"

	"github.com/lakeload/lakeload/internal/data/jsonscan"
	"github.com/lakeload/lakeload/internal/format/text/blocks"
)

// cutArrays returns the Cut for a file whose rows are the elements of arrays. Each block carries a walker.
func cutArrays(reader *blocks.Reader, w *walker) blocks.Cut {
	reader.Carry = w.clone()
	return func(data []byte) int {
		size := w.cut(wholeRunes(data))
		if size > 0 {
			reader.Carry = w.clone()
		}
		return size
	}
}

// cut hands text that is surely malformed to a worker at once, which says what is wrong and ends the load.
func (w *walker) cut(data []byte) (size int) {
	for {
		at, err := w.walk(data, size, false)
		if err != nil {
			w.err = err
			return len(data)
		}
		if w.atRow() {
			start := jsonscan.Space(data, at)
			if end := skim(data, start); end >= 0 {
				at = end
				w.passValue()
			} else if at == 0 && (end != unsure || !isUnfinished(data[start:])) {
				_, w.err = whyMalformed(data[start:])
				return len(data)
			} else {
				return at
			}
		}
		if at == size {
			return size
		}
		size = at
	}
}

// skim finds the end of a value without checking it, which is left to the workers.
func skim(data []byte, at int) int {
	if first := jsonscan.Peek(data, at); first != '{' && first != '[' && first != '"' {
		return literal(data, at, false)
	}
	for depth := 0; at < len(data); at++ {
		switch data[at] {
		case '"':
			end, _ := jsonscan.String(data, at)
			if end < 0 {
				return unsure
			} else if depth == 0 {
				return end
			}
			at = end - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return at + 1
			}
		}
	}
	return unsure
}

// nextRow finds the row that follows a position. If the block has no more, start is negative.
func (w *walker) nextRow(block *blocks.Block, from int) (start, end int, err error) {
	data := block.Data
	for start = from; !w.atRow() || jsonscan.Space(data, start) == len(data); {
		if jsonscan.Space(data, start) == len(data) && (w.expect != aClosingQuote || start == len(data)) {
			return -1, 0, w.checkEnd(block, start)
		}
		if start, err = w.walk(data, start, true); err != nil {
			if block.Last && w.inDocument() && w.stopsShort(data[start:]) {
				err = errCutOff()
			}
			return -1, 0, block.Locate(err, start)
		}
	}
	start = jsonscan.Space(data, start)
	if end = jsonscan.Value(data, start, 0); end < 0 {
		at, why := whyMalformed(data[start:])
		return -1, 0, block.Locate(why, start+at)
	}
	if jsonscan.Space(data, end) == len(data) {
		err = w.checkEnd(block, start)
	}
	return start, end, err
}

// stopsShort reports whether the token that the walker has refused lacks only its end.
func (w *walker) stopsShort(rest []byte) bool {
	_, err := w.clone().walk(bytes.TrimRight(rest, "\r\n"), 0, false)
	return err == nil
}

func (w *walker) checkEnd(block *blocks.Block, at int) error {
	if block.Last && w.inDocument() {
		return block.Locate(errCutOff(), at)
	}
	return nil
}
