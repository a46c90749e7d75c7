package schema

import (
	"slices"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

func noCommonType(parts []part, path string) error {
	// Text suits any declared type, so the message names two of those if they disagree.
	if declared := slices.DeleteFunc(slices.Clone(parts), func(p part) bool { return p.input.Guessed }); len(declared) > 1 && unify(declared, nil).Kind == Unknown {
		parts = declared
	}
	at, hint := 1, "keep both as text with --type "+shell.Join(path+"=string")
	for unify(parts[:at+1], nil).Kind != Unknown {
		at++
	}
	if parts[at].Kind.Nested() || parts[at-1].Kind.Nested() {
		hint = "load the two parts into separate tables, or one after the other with --rename and --evolve"
	} else if kindsOf([]Type{parts[at].Type, parts[at-1].Type}).within(numbers) {
		hint = "choose its type, as with --type " + shell.Join(path+"=decimal(38,9)") + ", or with --type " + shell.Join(path+"=double") + " if rounding does no harm"
	}
	return fault.New(fault.SchemaMismatch, "column %q is %s here, but %s earlier in the input, and no type holds both exactly", path, parts[at].Type, parts[at-1].Type).
		At(parts[at].input.Place).WithHint("%s", hint)
}

// makeExact is for a new column that takes values which had no say in its type.
func (t *Type) makeExact() {
	t.Exact = t.Kind == Float || t.Kind == Double
	for i := range t.Fields {
		t.Fields[i].Type.makeExact()
	}
}

func unify(parts []part, values *Values) Type {
	var declared, guessed []Type
	strict, unmeasurable := false, false
	for _, p := range parts {
		unmeasurable = unmeasurable || p.input.Unmeasurable
		if strict = strict || p.input.Strict; p.input.Guessed {
			guessed = append(guessed, p.Type)
		} else {
			declared = append(declared, p.Type)
		}
	}
	strict = strict || unmeasurable && kindsOf(declared).within(numbers)
	if common, direct := Unify(declared, guessed, values); direct || !strict {
		return common
	}
	return Type{}
}
