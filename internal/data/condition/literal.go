package condition

import (
	"errors"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// plainNumber is text that says no more than its value. Whoever writes '007' takes the column for text.
var plainNumber = regexp.MustCompile(`^-?(0|[1-9]\d{0,99})(\.\d{1,100})?$`)

var examples = map[schema.Kind]string{
	schema.Boolean:     "true or false",
	schema.Decimal:     "a number",
	schema.Date:        "a date like '2024-01-31'",
	schema.Time:        "a time like '13:45:00'",
	schema.Timestamp:   "a time like '2024-01-31 13:45:00'",
	schema.Timestamptz: "a time like '2024-01-31 13:45:00+01:00'",
	schema.UUID:        "a UUID in single quotes",
	schema.Binary:      `bytes like '\x00ff'`,
}

// appendLiteral appends the value of a column's type that is next to a literal. The side is the sign of the literal minus that value.
func (b *binder) appendLiteral(values *rows.Column, column *Ref, literal token) (side int, err error) {
	kind, cause := values.Type.Kind, ""
	_, nonFinite := scalar.NonFinite([]byte(literal.value))
	isFloat, isNumber := kind == schema.Float || kind == schema.Double, literal.kind == number || literal.kind == text && plainNumber.MatchString(literal.value)
	switch {
	case literal.typed != "" && !literal.suits(kind):
	case isFloat && isNumber:
		return appendFloat(values, literal.value), nil
	case family(kind) == schema.Decimal && isNumber:
		return appendExact(values, literal.value), nil
	case family(kind) == schema.Decimal && (!isFloat || !nonFinite):
	case literal.kind == text, literal.kind == boolean && kind == schema.Boolean:
		options := scalar.Options{Zone: b.Zone}
		if b.Zone == nil && kind == schema.Timestamptz {
			options.Zone = scalar.ZoneOf(time.UTC)
		}
		refusal, refused := errors.AsType[*scalar.Error](options.Parse(values, []byte(literal.value)))
		if !refused {
			return 0, nil
		}
		if _, why, found := strings.Cut(refusal.Reason, " is not a valid "+values.Type.String()+": "); found {
			cause = ": " + why
		}
	}
	example, found := examples[kind]
	if !found {
		example = examples[family(kind)]
	}
	hint := "compare it with " + example
	if kind == schema.String {
		hint = "compare it as text, in which '10' is less than '9', with " + literalOf(literal.value)
	}
	return 0, b.mismatch("compares column %q of type %s with %.80s%s", column.Name, column.Field.Type, strings.TrimSpace(literal.typed+" "+literal.source), cause).
		WithHint("%s", b.orRetype(hint, column, literal.typeName()))
}

// suits reports whether a literal that names its type can stand against a kind.
func (t token) suits(kind schema.Kind) bool {
	if t.typed == "time" {
		return kind == schema.Time
	}
	moment, _ := scalar.ScanMoment([]byte(t.value))
	return (family(kind) == schema.Timestamp || kind == schema.Timestamptz) && (t.typed != "date" || moment.Parts == 0)
}

// typeName is the type of a column that would go with a literal.
func (t token) typeName() string {
	switch {
	case t.typed != "":
		return t.typed
	case t.kind == boolean:
		return "boolean"
	case t.kind == text:
		return "string"
	case strings.ContainsAny(t.value, ".eE"):
		return "double"
	default:
		return "long"
	}
}

// appendFloat rounds to the column's type, as was done to its values, so that a float 0.1 equals 0.1. But no number
// becomes infinite or zero.
func appendFloat(values *rows.Column, literal string) (side int) {
	value, _ := strconv.ParseFloat(literal, 8*rows.Width(values.Type))
	if n, _ := scalar.ScanNumber([]byte(literal)); math.IsInf(value, 0) {
		side = -int(math.Copysign(1, value))
	} else if value == 0 && n.Digits > 0 {
		side = int(math.Copysign(1, value))
	}
	if values.Type.Kind == schema.Float {
		rows.Append(values, float32(value))
	} else {
		rows.Append(values, value)
	}
	return side
}

func appendExact(values *rows.Column, literal string) (side int) {
	t := values.Type
	exact, _ := new(big.Rat).SetString(literal)
	exact.Mul(exact, new(big.Rat).SetInt(decimal128.GetScaleMultiplier(t.Scale).BigInt()))
	least, most := big.NewInt(math.MinInt64), big.NewInt(math.MaxInt64)
	switch t.Kind {
	case schema.Int:
		least, most = big.NewInt(math.MinInt32), big.NewInt(math.MaxInt32)
	case schema.Decimal:
		least.Neg(most.Set(decimal128.GetMaxValue(int32(t.Precision)).BigInt()))
	default:
	}
	near := new(big.Int).Div(exact.Num(), exact.Denom())
	if near.Cmp(least) < 0 {
		near = least
	} else if near.Cmp(most) > 0 {
		near = most
	}
	if t.Kind == schema.Int {
		rows.Append(values, int32(near.Int64()))
	} else {
		values.AppendDecimal(decimal128.FromBigInt(near))
	}
	return exact.Cmp(new(big.Rat).SetInt(near))
}
