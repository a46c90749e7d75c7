package convert

import (
	"bytes"
	"fmt"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// checkVerbatim takes the last value off a column again if the text that it was read from says more, as the code 007 does.
func checkVerbatim(dst *rows.Column, text []byte) error {
	var buffer [48]byte
	same := true
	switch dst.Type.Kind {
	case schema.Boolean, schema.Long, schema.Date:
		same = bytes.EqualFold(text, scalar.AppendText(buffer[:0], dst, dst.Len-1))
	case schema.Double, schema.Decimal:
		digits := bytes.TrimPrefix(text, []byte("-"))
		isCode := bytes.HasPrefix(digits, []byte("+")) || len(digits) > 1 && digits[0] == '0' && digits[1]-'0' <= 9
		same = !isCode && len(bytes.TrimSpace(text)) == len(text)
	}
	if same {
		return nil
	}
	dst.Truncate(dst.Len - 1)
	return &scalar.Error{Reason: fmt.Sprintf("%s would be altered to fit %s", scalar.Quote(text), dst.Type), Wider: "string"}
}
