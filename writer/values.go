package writer

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/rows"
)

// Values turns Go values into batches with a slot's converter, and emits each in turn.
type Values func(converter *convert.Values, emit func(*rows.Batch) error) error

// WriteStructs stages structs, or pointers to them. A field's column is named by its tag, `lakeload:"name"`,
// or else matched by the field's own name; the tag "-" leaves a field out.
func WriteStructs[T any](ctx context.Context, slot Slot, structs []T, how Rows) error {
	return slot.WriteValues(ctx, func(converter *convert.Values, emit func(*rows.Batch) error) error {
		rest := structs
		return convert.Structs(converter, structs, func(batch *rows.Batch) error {
			batch.Origin, rest = GoOrigin[T](rest), rest[batch.Len:]
			return emit(batch)
		})
	}, how)
}

// GoOrigin shows a bad row as the caller gave it, since the batch cannot hold the value at fault.
type GoOrigin[T any] []T

func (GoOrigin[T]) Place(int) string { return "" }

func (o GoOrigin[T]) Text(row int) []byte {
	text, err := json.Marshal(o[row])
	if err != nil {
		return fmt.Appendf(nil, "%+v", o[row])
	}
	return text
}
