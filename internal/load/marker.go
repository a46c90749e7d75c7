package load

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
)

// markerTest returns the test of --delete-when for the stored bytes of a value. The marker's type may be a guess
// from the other rows, so a value must delete its row whether the column became a number, a boolean or a string.
func (r columnRules) markerTest(t schema.Type) (func(value []byte) bool, error) {
	wanted := strings.TrimSpace(r.markerValue)
	switch {
	case t.Kind.Nested():
		return nil, fault.New(fault.SchemaMismatch, "--delete-when cannot test column %q, which is a %s", r.marker, t.Kind)
	case r.markerValue == "":
		return nil, fault.New(fault.Usage, "--delete-when needs a value after the =")
	case t.Kind == schema.String:
		wanted = string(plainMarker([]byte(wanted)))
		return func(value []byte) bool { return string(plainMarker(value)) == wanted }, nil
	case t.Kind >= schema.Int && t.Kind <= schema.Decimal:
		wanted = string(plainMarker([]byte(wanted)))
	}
	parsed := rows.NewColumn(t)
	if err := scalar.Parse(parsed, []byte(wanted)); err != nil {
		return nil, fault.New(fault.SchemaMismatch, "--delete-when could never match column %q: %w", r.marker, err).
			WithHint("check the value, or read the column as text with --type %s=string", r.marker)
	}
	return func(value []byte) bool { return bytes.Equal(value, parsed.Bytes(0)) }, nil
}

// typeSoftDelete makes a boolean of the soft-delete column if it is new or has no type yet, since it may have no value to guess from.
func typeSoftDelete(request *source.Request, name string) {
	if name == "" || slices.Contains(request.Transient, name) {
		return
	}
	if field, _, _ := request.Naming.Lookup(request.Known, name); field == nil || field.AwaitsType() {
		types := map[string]schema.Type{name: schema.Of(schema.Boolean)}
		maps.Copy(types, request.Types)
		request.Types = types
	}
}

var zeroAndOne = []byte("01")

// plainMarker drops padding and a fraction of zeros, and spells true and false as 1 and 0.
// Letters such as T, F and N are left alone: they are as often the codes of operations.
func plainMarker(text []byte) []byte {
	text = bytes.TrimSpace(text)
	switch whole, fraction, hasPoint := bytes.Cut(text, []byte(".")); {
	case bytes.EqualFold(text, []byte("false")):
		return zeroAndOne[:1]
	case bytes.EqualFold(text, []byte("true")):
		return zeroAndOne[1:]
	case hasPoint && len(whole) > 0 && len(bytes.Trim(whole, "-0123456789")) == 0 && len(bytes.Trim(fraction, "0")) == 0:
		return whole
	default:
		return text
	}
}
