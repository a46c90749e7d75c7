package randomrows

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// Text spells row i of a column so that two values of one type have the same text only if they are the same.
// All NaNs count as one value. A nil column is NULL throughout. The forms are:
//
//	NULL  true  -12  0.1  -0  NaN  12.50  "text"  0x00ff  f81d4fae-7dec-11d0-a765-00a0c91e6bf6
//	2026-12-25  10:30:00.5  2026-12-25T10:30:00  2026-12-25T10:30:00Z  (1, "struct")  [1, 2]  {"key": 1}
func Text(c *rows.Column, i int) string {
	if c == nil || c.IsNull(i) {
		return "NULL"
	}
	switch c.Type.Kind {
	case schema.Boolean:
		return strconv.FormatBool(c.Data[i] != 0)
	case schema.Int:
		return strconv.Itoa(int(rows.Values[int32](c)[i]))
	case schema.Long:
		return strconv.FormatInt(rows.Values[int64](c)[i], 10)
	case schema.Float:
		return strconv.FormatFloat(float64(rows.Values[float32](c)[i]), 'g', -1, 32)
	case schema.Double:
		return strconv.FormatFloat(rows.Values[float64](c)[i], 'g', -1, 64)
	case schema.Decimal:
		return decimalText(c.Decimal(i).BigInt().String(), c.Type.Scale)
	case schema.Date:
		return time.Unix(int64(rows.Values[int32](c)[i])*86_400, 0).UTC().Format(time.DateOnly)
	case schema.Time:
		// A time outside the day keeps its date, so that it differs from every true one.
		return strings.TrimPrefix(timestampText(c, i), "1970-01-01T")
	case schema.Timestamp:
		return timestampText(c, i)
	case schema.Timestamptz:
		return timestampText(c, i) + "Z"
	case schema.String:
		return strconv.Quote(string(c.Bytes(i)))
	case schema.UUID:
		return uuid.UUID(c.Bytes(i)).String()
	case schema.Struct:
		return "(" + joinRow(c.Children, i, ", ") + ")"
	case schema.List:
		return "[" + entriesText(c, i) + "]"
	case schema.Map:
		return "{" + entriesText(c, i) + "}"
	default:
		return "0x" + hex.EncodeToString(c.Bytes(i))
	}
}

func decimalText(unscaled string, scale int) string {
	if scale == 0 {
		return unscaled
	}
	digits := strings.TrimPrefix(unscaled, "-")
	sign := unscaled[:len(unscaled)-len(digits)]
	digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
	return sign + digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
}

func timestampText(c *rows.Column, i int) string {
	return time.UnixMicro(rows.Values[int64](c)[i]).UTC().Format("2006-01-02T15:04:05.999999")
}

func entriesText(c *rows.Column, i int) string {
	var entries []string
	for entry := c.Offsets[i]; entry < c.Offsets[i+1]; entry++ {
		entries = append(entries, joinRow(c.Children, int(entry), ": "))
	}
	return strings.Join(entries, ", ")
}

func joinRow(columns []*rows.Column, i int, separator string) string {
	texts := make([]string, len(columns))
	for c, column := range columns {
		texts[c] = Text(column, i)
	}
	return strings.Join(texts, separator)
}

// Lines spells each row of some batches as the Text of its values, joined by ", ".
func Lines(batches ...*rows.Batch) []string {
	lines := []string{}
	for _, batch := range batches {
		for i := range batch.Len {
			lines = append(lines, joinRow(batch.Columns, i, ", "))
		}
	}
	return lines
}

// Equal ends the test unless the batches hold the same rows in the same order.
func Equal(t testing.TB, got, want *rows.Batch) {
	t.Helper()
	EqualLines(t, Lines(got), Lines(want))
}

// EqualUnordered ends the test unless the batches hold the same rows, each as many times.
func EqualUnordered(t testing.TB, got, want *rows.Batch) {
	t.Helper()
	EqualLines(t, Sorted(Lines(got)), Sorted(Lines(want)))
}

// Sorted returns a sorted copy.
func Sorted(lines []string) []string { return slices.Sorted(slices.Values(lines)) }

// EqualLines ends the test at the first line that differs.
func EqualLines(t testing.TB, got, want []string) {
	t.Helper()
	if difference := Diff(got, want); difference != "" {
		t.Fatal(difference)
	}
}

// Diff describes the first difference, or is empty if there is none.
func Diff(got, want []string) string {
	for i := range max(len(got), len(want)) {
		if i < len(got) && i < len(want) && got[i] == want[i] {
			continue
		}
		a, b := lineAt(got, i), lineAt(want, i)
		same := 0
		for same < min(len(a), len(b)) && a[same] == b[same] {
			same++
		}
		from := max(0, same-100)
		return fmt.Sprintf("got %d rows, want %d; row %d differs (shown from byte %d):\n got %.300s\nwant %.300s",
			len(got), len(want), i, from, a[from:], b[from:])
	}
	return ""
}

func lineAt(lines []string, i int) string {
	if i < len(lines) {
		return lines[i]
	}
	return "(no row)"
}

// AppendBatch copies the rows of a batch, which its producer may reuse, to one that rows.NewBatch made.
func AppendBatch(to, from *rows.Batch) {
	for i, column := range from.Columns {
		if column == nil {
			column = rows.Nulls(to.Columns[i].Type, from.Len)
		}
		to.Columns[i].AppendRange(column, 0, from.Len)
	}
	to.Len += from.Len
}
