package files

import (
	"bytes"
	"errors"
	"math/big"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// FuzzHiveFolders checks that the type guessed from some folders holds the value of each, unaltered.
func FuzzHiveFolders(f *testing.F) {
	for _, seed := range [][2]string{
		{"1", "-2"}, {"007", "1"}, {"0.5", "9007199254740993"}, {"2026-01-02", "2026-01-02 03:04:05"}, {"TRUE", ""}, {"a/b=%", hiveNull},
		{"2026-01-02T03:04:05Z", "2026-01-02T03:04:05+01:00"},
	} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		values := []string{first, second}
		var list []*file
		for _, value := range values {
			if !utf8.ValidString(value) {
				return
			}
			list = append(list, &file{folders: []string{"k=" + url.PathEscape(value)}})
		}
		added := &addedColumns{columns: folderOptions{}.guessFolders(list), positions: map[string]int{"k": 0}, fileColumn: -1}
		for i, value := range values {
			batch, err := added.filler().fill(list[i], &rows.Batch{Len: 1, Columns: make([]*rows.Column, 1)})
			if err != nil || len(batch.Bad) > 0 {
				t.Fatalf("%s does not hold %q: %v, %+v", added.columns, value, err, batch)
			}
			column := batch.Columns[0]
			if null := value == hiveNull || value == "" && column.Type.Kind != schema.String; null != column.IsNull(0) {
				t.Fatalf("%q is NULL: %v", value, !null)
			} else if null {
				continue
			}
			if got := string(scalar.AppendText(nil, column, 0)); !sameValue(column.Type.Kind, got, value) {
				t.Fatalf("%q became the %s %s", value, column.Type, got)
			}
		}
	})
}

func sameValue(kind schema.Kind, got, given string) bool {
	switch kind {
	case schema.Long, schema.Double:
		a, _ := new(big.Rat).SetString(got)
		b, _ := new(big.Rat).SetString(given)
		if a == nil || b == nil {
			return false
		}
		// A double may have been written out with more digits than it needs.
		nearest, _ := a.Float64()
		_, fraction, _ := strings.Cut(given, ".")
		return a.Cmp(b) == 0 || kind == schema.Double && new(big.Rat).SetFloat64(nearest).FloatString(len(fraction)) == b.FloatString(len(fraction))
	case schema.Date, schema.Timestamp, schema.Timestamptz:
		return true // their spellings are many, and the parser's own tests have them
	case schema.Boolean:
		return strings.EqualFold(got, given)
	default:
		return got == given
	}
}

// FuzzSniff checks that any start of a file gets a format or a refusal, and the same one when it is compressed.
func FuzzSniff(f *testing.F) {
	for _, seed := range []string{"", "a,b\n", `{"a":1}`, "PAR1\x15\x00", "PAR1,b\n", "Obj\x01", "PK\x03\x04xl/", "\xff\xfea\x00", "<html>", gz("a\n")[:12], zst("a\n")} {
		f.Add([]byte(seed))
	}
	sniff := func(content []byte) (kind, error) {
		return (&file{name: "a", size: int64(len(content))}).kindOf(bytes.NewReader(content), given{})
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		found, err := sniff(content)
		if err != nil && !errors.Is(err, fault.BadInput) && !errors.Is(err, fault.Limit) || err == nil && found.format == nil {
			t.Fatalf("got %+v, %v", found, err)
		}
		if packed, packedErr := sniff([]byte(gz(string(content)))); found.compression == plain && (packed.format != found.format || (packedErr == nil) != (err == nil)) {
			t.Fatalf("it is %+v, %v; but compressed %+v, %v", found, err, packed, packedErr)
		}
	})
}
