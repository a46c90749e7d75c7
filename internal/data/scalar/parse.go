// Package scalar turns text into values, exactly or not at all, and values into text that reads back the same.
//
// It knows one spelling of each type: plain numbers, ISO 8601 dates and times, base64 for bytes and JSON for nested
// values. It also reads PostgreSQL's bytes and arrays, which cannot be taken for those.
// Regional spellings are the business of the text source.
package scalar

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/sys/resource"
)

// Options supply what the text alone does not say. With the zero value, text that needs them is refused.
type Options struct {
	// TruncateNanos cuts times to microseconds.
	TruncateNanos bool
	// Zone is the time zone of times that have no offset. A time that has one is converted to Zone for a column without a zone.
	Zone *Zone
	// Naming matches the keys of JSON objects to the fields of structs.
	Naming schema.Naming
	// Row bounds the items of one nested value.
	Row resource.Ceiling

	// items is how many bytes the items of the current value take so far.
	items *int64
}

// Error says why a text is no value of a type.
type Error struct {
	// Path leads to the part at fault inside a nested value, as ".address.zip". It is empty for the value itself.
	Path   string
	Reason string
	// Hint is the way out, if there is one besides mending the value.
	Hint string
	// Wider is rows.BadRow's.
	Wider string
	// NeedsZone says that the text would do if Options had a Zone.
	NeedsZone bool
}

func (e *Error) Error() string {
	text := e.Reason
	if e.Path != "" {
		text = "in " + e.Path[1:] + ", " + text
	}
	if e.Hint != "" {
		text += "; " + e.Hint
	}
	return text
}

// The causes of a refusal.
var (
	errSyntax    = errors.New("not of the type")
	errRange     = errors.New("it is out of range")
	errFraction  = errors.New("it has a fraction")
	errScale     = errors.New("it has too many digits after the point")
	errRounded   = errors.New("it would be rounded")
	errNanos     = errors.New("it is finer than a microsecond")
	errNoOffset  = errors.New("it has no offset from UTC")
	errHasOffset = errors.New("it has an offset from UTC, which the column cannot keep")
	errHasClock  = errors.New("it has a time of day")
	errSkipped   = errors.New("the clocks of the time zone skipped that time")
	errRepeated  = errors.New("the clocks of the time zone showed that time twice")
	errEncoding  = errors.New("it is not valid UTF-8")
	errBinary    = errors.New(`bytes are written in base64, or in hex after \x`)
	errLength    = errors.New("it has another length")
)

// Refusal explains that a text is no value of a type. The cause may be nil.
func Refusal(text []byte, t schema.Type, cause error) *Error {
	refusal := &Error{Reason: fmt.Sprintf("%s is not a valid %.80s", Quote(text), t), Wider: widerFor(text, t, cause)}
	if cause != nil && !errors.Is(cause, errSyntax) {
		refusal.Reason += ": " + cause.Error()
	}
	switch {
	case errors.Is(cause, errNanos):
		refusal.Hint = "cut it with --truncate-nanos"
	case errors.Is(cause, errRepeated):
		refusal.Hint = "say which is meant with --repeated-hour earlier or --repeated-hour later"
	case errors.Is(cause, errRounded):
		refusal.Hint = "choose the column's type with --type: a decimal keeps every digit, and a float or a double rounds"
	case errors.Is(cause, errNoOffset):
		refusal.Hint, refusal.NeedsZone = "say where the clock was with --timezone, such as UTC or Europe/Berlin", true
	case errors.Is(cause, errHasOffset) && t.Kind == schema.Timestamp:
		refusal.Hint, refusal.NeedsZone = "say which clock the column shows with --timezone, such as UTC or Europe/Berlin", true
	}
	return refusal
}

// Quote returns a value as messages show it: quoted, escaped and shortened.
func Quote(text []byte) string {
	const most = 60
	if utf8.RuneCount(text[:min(len(text), 4*most+1)]) <= most {
		return fmt.Sprintf("%q", text)
	}
	return fmt.Sprintf("%.*q…", most, text[:min(len(text), 4*most)])
}

// Parse is Options.Parse with no options.
func Parse(c *rows.Column, text []byte) error { return Options{}.Parse(c, text) }

// Parse appends the value that text spells. Otherwise it appends nothing and returns an *Error.
// Spaces around anything but a string are ignored. No text is NULL, except JSON's null for a nested type.
func (o Options) Parse(c *rows.Column, text []byte) error {
	if c.Type.Kind.Nested() {
		if array := bytes.TrimSpace(text); c.Type.Kind == schema.List && bytes.HasPrefix(array, []byte("{")) {
			return o.parseArray(c, array)
		}
		return o.ParseJSON(c, text)
	}
	if cause := o.appendValue(c, text); cause != nil {
		return Refusal(text, c.Type, cause)
	}
	return nil
}

func (o Options) appendValue(c *rows.Column, text []byte) error {
	if c.Type.Kind != schema.String {
		text = bytes.TrimSpace(text)
	}
	switch c.Type.Kind {
	case schema.String:
		if !utf8.Valid(text) {
			return errEncoding
		}
		c.AppendBytes(text)
	case schema.Boolean:
		value, ok := Boolean(text)
		if !ok {
			return errSyntax
		}
		rows.Append(c, value)
	case schema.Int, schema.Long:
		return appendInteger(c, text)
	case schema.Float, schema.Double:
		return appendFloat(c, text)
	case schema.Decimal:
		return appendDecimal(c, text)
	case schema.Time:
		return o.appendTime(c, text)
	case schema.Date, schema.Timestamp, schema.Timestamptz:
		if c.Type.Epoch != 0 {
			if n, length := ScanNumber(text); length > 0 && length == len(text) {
				return o.appendEpoch(c, n, text)
			}
		}
		moment, ok := ScanMoment(text)
		if !ok {
			return errSyntax
		}
		return o.AppendMoment(c, moment)
	case schema.UUID:
		return appendUUID(c, text)
	case schema.Binary, schema.Fixed:
		return appendBinary(c, text)
	default:
		return errSyntax
	}
	return nil
}

// Boolean reads true, t, yes, y, on, 1 and their opposites, in any case.
func Boolean(text []byte) (value, ok bool) {
	var lower [5]byte
	if len(text) > len(lower) {
		return false, false
	}
	for i, b := range text {
		if lower[i] = b; b-'A' < 26 {
			lower[i] |= 0x20
		}
	}
	switch string(lower[:len(text)]) {
	case "true", "t", "yes", "y", "on", "1":
		return true, true
	case "false", "f", "no", "n", "off", "0":
		return false, true
	default:
		return false, false
	}
}

func appendUUID(c *rows.Column, text []byte) error {
	// The library takes any two bytes for the braces.
	if len(text) == 38 && (text[0] != '{' || text[37] != '}') {
		return errSyntax
	}
	value, err := uuid.ParseBytes(text)
	if err != nil {
		return errSyntax
	}
	c.AppendBytes(value[:])
	return nil
}

func appendBinary(c *rows.Column, text []byte) (err error) {
	var data []byte
	// This is how PostgreSQL writes a bytea. Base64 has no backslash.
	if digits, isHex := bytes.CutPrefix(text, []byte(`\x`)); isHex {
		data, err = hex.AppendDecode(c.Data, digits)
	} else {
		data, err = base64.StdEncoding.Strict().AppendDecode(c.Data, text)
	}
	if err != nil {
		return errBinary
	}
	if c.Type.Kind == schema.Fixed && len(data)-len(c.Data) != c.Type.Length {
		return errLength
	}
	c.Data = data
	c.AppendBytes(nil)
	return nil
}
