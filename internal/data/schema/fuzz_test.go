package schema_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// FuzzParse wants an accepted schema to survive being printed and being stored.
func FuzzParse(f *testing.F) {
	for _, text := range []string{
		"id long not null, amount numeric(12, 2) comment 'it''s', `a b` varchar(20)[], at timestamp(3) with time zone",
		`"x""y": struct<a: int, b: map<string, list<fixed[4] not null>> required>, größe double precision null`,
		"a int" + strings.Repeat("[]", schema.MaxDepth+1), "a fixed[99999999999]", "\"\xff\" int", "a int comment '\xff'", "a İnt, a",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := schema.Parse(text)
		if err != nil {
			if fault.From(err).Code == fault.Internal {
				t.Fatalf("the error is not explained: %v", err)
			}
			return
		}
		printed, err := schema.Parse(parsed.String())
		var stored schema.Schema
		encoded, encodeErr := json.Marshal(parsed)
		if err = errors.Join(err, encodeErr, json.Unmarshal(encoded, &stored)); err != nil || !printed.Equal(parsed) || !stored.Equal(parsed) {
			t.Fatalf("%q is %q, which comes back as %q and %q: %v", text, parsed, printed, stored, err)
		}
		parsed.Walk(func(path string, field *schema.Field) {
			if field.Type.Length > schema.MaxFixedLength {
				t.Fatalf("each NULL of %s would take %d bytes", path, field.Type.Length)
			}
		})
	})
}
