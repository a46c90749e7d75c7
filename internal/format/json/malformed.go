package json

import (
	"bytes"
	standard "encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/lakeload/lakeload/internal/data/jsonscan"
	"github.com/lakeload/lakeload/internal/data/scalar"
)

// whyMalformed explains text that is not one JSON value. The scanner only says no, so the standard library finds the words.
func whyMalformed(text []byte) string {
	if end := jsonscan.Value(text, jsonscan.Space(text, 0), 0); end >= 0 {
		return fmt.Sprintf("the record is not valid JSON: %s follows its end", scalar.Quote(bytes.TrimSpace(text[end:])))
	}
	err := standard.NewDecoder(bytes.NewReader(text)).Decode(new(standard.RawMessage))
	if syntax, ok := errors.AsType[*standard.SyntaxError](err); ok {
		return fmt.Sprintf("the record is not valid JSON: %v, at %s", syntax, scalar.Quote(text[max(syntax.Offset-1, 0):]))
	}
	if errors.Is(err, io.EOF) {
		return "the record is not valid JSON: it is empty"
	}
	return "the record is not valid JSON: it is cut off"
}
