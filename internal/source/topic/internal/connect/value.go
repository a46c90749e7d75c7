package connect

import (
	"bytes"
	"encoding/json"
	"errors"
	"iter"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/lakeload/lakeload/internal/data/jsonscan"
	"github.com/lakeload/lakeload/internal/data/scalar"
)

// maxDigits is far beyond any table's decimal, and keeps a hostile scale from filling the memory.
const maxDigits = 1 << 17

// rewriter appends the plain form of an encoded value that is not null.
type rewriter func(dst, value []byte) ([]byte, error)

// Members yields the names and values of a well-formed JSON object, and nothing for any other value.
func Members(object []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		if jsonscan.Peek(object, 0) != '{' {
			return
		}
		for at, more := jsonscan.Open(object, 0, '}'); more; {
			name, start := jsonscan.Key(object, at)
			if bytes.IndexByte(name, '\\') >= 0 {
				name, _ = jsonscan.Unescape(nil, name)
			}
			end := jsonscan.Value(object, start, 0)
			if !yield(name, object[start:end]) {
				return
			}
			at, more = jsonscan.Next(object, end, '}')
		}
	}
}

// AppendName starts the next member of the object that dst ends in.
func AppendName(dst, name []byte) []byte {
	if dst[len(dst)-1] != '{' {
		dst = append(dst, ',')
	}
	return append(jsonscan.AppendString(dst, name), ':')
}

// Plain appends a well-formed JSON value of this type, with decimals as numbers and times in ISO 8601.
// An error is a *scalar.Error.
func (t *Type) Plain(dst, value []byte) (_ []byte, err error) {
	switch {
	case t == nil || !t.encoded || value[0] == 'n':
	case t.rewrite != nil:
		if dst, err = t.rewrite(dst, value); err != nil {
			return nil, scalar.Refusal(value, t.column, err)
		}
		return dst, nil
	case value[0] == '{':
		return t.plainObject(dst, value)
	case value[0] == '[':
		return t.plainArray(dst, value)
	}
	return append(dst, value...), nil
}

func (t *Type) plainObject(dst, object []byte) (_ []byte, err error) {
	dst = append(dst, '{')
	for name, value := range Members(object) {
		part := t.element
		if part == nil {
			part = t.Field(string(name))
		}
		if dst, err = part.Plain(AppendName(dst, name), value); err != nil {
			if refusal, ok := errors.AsType[*scalar.Error](err); ok {
				refusal.Path = "." + string(name) + refusal.Path
			}
			return nil, err
		}
	}
	return append(dst, '}'), nil
}

func (t *Type) plainArray(dst, array []byte) (_ []byte, err error) {
	dst = append(dst, '[')
	for at, more := jsonscan.Open(array, 0, ']'); more; {
		end := jsonscan.Value(array, at, 0)
		if dst, err = t.element.Plain(dst, array[at:end]); err != nil {
			return nil, err
		}
		if at, more = jsonscan.Next(array, end, ']'); more {
			dst = append(dst, ',')
		}
	}
	return append(dst, ']'), nil
}

// temporal rewrites a count of units, or ISO text. It drops the text's "Z", since these types have no zone.
func temporal(format func(dst []byte, count int64) ([]byte, error)) rewriter {
	return func(dst, value []byte) ([]byte, error) {
		if value[0] == '"' {
			text := bytes.TrimSuffix(bytes.TrimSuffix(value[:len(value)-1], []byte("Z")), []byte("+00:00"))
			return append(append(dst, text...), '"'), nil
		}
		count, err := strconv.ParseInt(string(value), 10, 64)
		if err != nil {
			return nil, errors.New("it is no whole number")
		}
		dst, err = format(append(dst, '"'), count)
		return append(dst, '"'), err
	}
}

const clockLayout = "15:04:05.999999999"

func appendMoment(dst []byte, at time.Time, layout string) []byte {
	if at = at.UTC(); at.Year() > 9999 {
		dst = append(dst, '+')
	}
	return at.AppendFormat(dst, layout)
}

func appendDate(dst []byte, days int64) ([]byte, error) {
	if days != int64(int32(days)) {
		return nil, errors.New("it is out of range")
	}
	return appendMoment(dst, time.Unix(days*86400, 0), time.DateOnly), nil
}

func timestamp(perSecond int64) func([]byte, int64) ([]byte, error) {
	return func(dst []byte, count int64) ([]byte, error) {
		return appendMoment(dst, time.Unix(count/perSecond, count%perSecond*(1e9/perSecond)), time.DateOnly+"T"+clockLayout), nil
	}
}

func timeOfDay(perSecond int64) func([]byte, int64) ([]byte, error) {
	return func(dst []byte, count int64) ([]byte, error) {
		if count < 0 || count >= 86400*perSecond {
			return nil, errors.New("it does not lie within a day")
		}
		return appendMoment(dst, time.Unix(0, count*(1e9/perSecond)), clockLayout), nil
	}
}

func decimal(scale int) rewriter {
	return func(dst, value []byte) ([]byte, error) {
		if value[0] != '"' {
			return append(dst, value...), nil // the converter's decimal.format is NUMERIC
		}
		var unscaled []byte
		if json.Unmarshal(value, &unscaled) != nil {
			return nil, errors.New("it is not base64")
		}
		return appendDecimal(dst, unscaled, scale)
	}
}

func appendVariableDecimal(dst, value []byte) ([]byte, error) {
	var parts struct {
		Scale *int   `json:"scale"`
		Value []byte `json:"value"`
	}
	if json.Unmarshal(value, &parts) != nil || parts.Scale == nil {
		return nil, errors.New("it is not a scale with a value in base64")
	}
	return appendDecimal(dst, parts.Value, *parts.Scale)
}

// appendDecimal takes the unscaled value in two's complement, with the most significant byte first.
func appendDecimal(dst, unscaled []byte, scale int) ([]byte, error) {
	if len(unscaled) == 0 || len(unscaled) > maxDigits || scale > maxDigits || scale < -maxDigits {
		return nil, errors.New("it has no digits, or too many")
	}
	number := new(big.Int).SetBytes(unscaled)
	if unscaled[0] >= 0x80 {
		dst = append(dst, '-')
		number.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))), number)
	}
	digits := number.String()
	if scale <= 0 {
		if number.Sign() != 0 {
			digits += strings.Repeat("0", -scale)
		}
		return append(dst, digits...), nil
	}
	digits = strings.Repeat("0", max(scale+1-len(digits), 0)) + digits
	point := len(digits) - scale
	return append(append(append(dst, digits[:point]...), '.'), digits[point:]...), nil
}

// The forms of Debezium's default placeholder, which stands for a large value that an update did not change and that
// the database therefore did not send.
const (
	placeholder = "__debezium_unavailable_value"
	// inBytes is the placeholder in base64, inNumbers its bytes as an array of integers, and inUUID the UUID made from its MD5.
	inBytes   = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="
	inNumbers = "[95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,97,108,117,101]"
	inUUID    = "b68a35a7-17ad-35b3-af2a-ae46edb4545a"
)

// IsUnavailable reports whether a column's JSON value is the placeholder, in the form for any type of column.
func IsUnavailable(value []byte) bool {
	if len(value) < len(placeholder) || len(value) > 4*len(inNumbers) {
		return false
	}
	if value[0] != '"' {
		value = bytes.Join(bytes.Fields(value), nil)
	}
	switch string(value) {
	case `"` + placeholder + `"`, `["` + placeholder + `"]`, `"` + inBytes + `"`, `["` + inBytes + `"]`, inNumbers, `["` + inUUID + `"]`,
		`{"` + placeholder + `":"` + placeholder + `"}`, `"{\"` + placeholder + `\":\"` + placeholder + `\"}"`:
		return true
	default:
		return false
	}
}

var blank = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(false|""|\[\s*\]|\{\s*\}|"?(0[-0.:]*|1970-01-01(T0[0.:]*)?)Z?"?)$`)
})

// IsBlank reports whether a plain JSON value is the zero of its type. Debezium puts one in an event's "before" for a
// column that cannot be NULL and that the database did not send.
func IsBlank(value []byte) bool { return blank().Match(value) }
