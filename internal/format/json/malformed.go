package json

import (
	"bytes"

	"github.com/lakeload/lakeload/internal/data/jsonscan"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

const hintFraming = "a JSON file holds objects one after the other, or an array of objects"

// walkValue returns where text that starts with a value goes wrong, and how. The scanner only says no.
func walkValue(text []byte) (at int, err error) {
	w := walker{open: []container{{closer: ']', steps: offPath, name: -1, array: -1}}, steps: offPath}
	return w.walk(text, 0, false)
}

// isUnfinished reports whether text is not yet a value, but more could make it one.
func isUnfinished(text []byte) bool {
	if end := jsonscan.Value(text, 0, 0); end >= 0 {
		return end == len(text) && text[0] <= '9' && text[0] != '"'
	}
	_, err := walkValue(text)
	return err == nil
}

// whyMalformed explains text that is not one JSON value, and returns the position of the fault.
func whyMalformed(text []byte) (int, *fault.Error) {
	switch end := jsonscan.Value(text, jsonscan.Space(text, 0), 0); {
	case end == jsonscan.TooDeep:
		return 0, errTooDeep()
	case end >= 0:
		at := jsonscan.Space(text, end)
		why := errMalformed(scalar.Quote(firstLine(text[at:])) + " follows the record's end")
		if jsonscan.Peek(text, at) == ',' {
			why = why.WithHint("objects with commas between them need [ before the first and ] after the last")
		}
		return at, why
	case len(bytes.TrimSpace(text)) == 0:
		return 0, errMalformed("it is empty")
	}
	if at, err := walkValue(bytes.TrimRight(text, "\r\n")); err != nil {
		return at, fault.From(err)
	}
	return 0, errMalformed("the record is cut off").WithHint("get a complete copy")
}

func firstLine(text []byte) []byte {
	if end := bytes.IndexAny(text, "\r\n"); end > 0 {
		return text[:end]
	}
	return text
}

func errMalformed(why string) *fault.Error {
	return fault.New(fault.BadInput, "this is not valid JSON: %s", why).WithHint("mend it, or export it again")
}

func errUnexpected(wanted string, text []byte) *fault.Error {
	return errMalformed(wanted + " should come before " + scalar.Quote(firstLine(text)))
}

func errCutOff() *fault.Error {
	return fault.New(fault.BadInput, "the file is cut off: it ends before its document does").WithHint("get a complete copy")
}

func errTooDeep() *fault.Error {
	return fault.New(fault.Limit, "the record nests deeper than the limit of %d", schema.MaxDepth)
}
