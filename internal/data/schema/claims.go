package schema

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// A field's name drops the signs of the input's, so "Margin" and "Margin %" would both be "margin". The first name to
// fill a field therefore claims it, in Origin.InputName, and from then on the field refuses names with another Essence.
// It refuses instead of making up a second name, since which input got which name would depend on their order.

// Essence is the same for two names that differ only in case, spaces and separators.
func Essence(name string) string {
	var essence []rune
	runes, gap := []rune(strings.TrimSpace(name)), false
	for i, r := range runes {
		if isSeparator(runes, i) {
			gap = true
			continue
		}
		// 1.5 is not 15.
		if gap && unicode.IsDigit(r) && len(essence) > 0 && unicode.IsDigit(essence[len(essence)-1]) {
			essence = append(essence, '_')
		}
		essence, gap = append(essence, unicode.ToLower(r)), false
	}
	if len(essence) == 0 {
		return string(runes)
	}
	return string(essence)
}

// isSeparator takes a dash for one in "a-b" and "a - b", but for a sign in "-1", "temp -1" and "A-".
func isSeparator(name []rune, at int) bool {
	r := name[at]
	if !unicode.Is(unicode.Pd, r) {
		return unicode.IsSpace(r) || unicode.In(r, unicode.Cc, unicode.Cf, unicode.Ps, unicode.Pe) || strings.ContainsRune(`_.,:;/\|`, r)
	}
	if at == 0 || at == len(name)-1 {
		return false
	}
	before, after := name[at-1], name[at+1]
	inWord := func(r rune) bool { return r != '_' && isWordRune(r) }
	return inWord(before) == inWord(after) || unicode.Is(unicode.Pd, before) || unicode.Is(unicode.Pd, after) || unicode.Is(unicode.Pe, before)
}

// hasSigns reports whether a new column's name would drop something that counts.
func hasSigns(name string) bool { return Essence(name) != Essence(clean(name)) }

// claimant returns the input's name that a field is kept for. One that its own name does not come from is void: the
// field was renamed.
func (n Naming) claimant(field *Field) (name string, found bool) {
	if name = field.Origin.InputName; name == "" {
		return "", false
	}
	own := fold(field.Name)
	if renamed, found := n.renamed(name); found && fold(renamed) == own {
		return renamed, true
	}
	return name, fold(name) == own || clean(name) == field.Name
}

// recordsClaims is false for the fields of which a table knows nothing. They take any name that matches loosely.
func recordsClaims(field *Field) bool {
	return field.ID == 0 || field.Origin.Unclaimed || field.Origin.InputName != ""
}

// admits reports whether a field may take a name that matches its own loosely.
func (n Naming) admits(field *Field, name string) bool {
	if claimant, found := n.claimant(field); found {
		return claimant == name || Essence(claimant) == Essence(name)
	}
	return !recordsClaims(field) || !hasSigns(field.Name) || !hasSigns(name) || Essence(field.Name) == Essence(name)
}

// Claim records that a name of the input fills the field at a position, unless that is kept for another name. In
// messages, prefix leads to the fields.
func (n Naming) Claim(prefix string, fields Schema, position int, input string) error {
	field := &fields[position]
	if field.Origin.InputName == input || !recordsClaims(field) {
		return nil
	}
	_, renamed := n.renamed(input)
	if !renamed && !n.admits(field, input) {
		return n.errClaimed(prefix, fields, position, input)
	}
	if _, found := n.claimant(field); !found && (field.ID == 0 && field.Origin.InputName == "" || fold(input) == fold(field.Name)) {
		field.Origin.InputName, field.Origin.Unclaimed = input, false
	}
	return nil
}

func (n Naming) errClaimed(prefix string, fields Schema, position int, input string) error {
	field := &fields[position]
	first := field.Name
	if _, found := n.claimant(field); found {
		first = field.Origin.InputName
	}
	free, taken := field.Name, slices.AppendSeq(fields.Names(), maps.Values(n.Renames))
	for number := 2; slices.ContainsFunc(taken, func(name string) bool { return fold(name) == fold(free) }); number++ {
		free = field.Name + "_" + strconv.Itoa(number)
	}
	return fault.New(fault.SchemaMismatch, "%q and %q would both be column %q", prefix+first, prefix+input, prefix+field.Name).
		WithHint("give it a column of its own with --rename %s and --evolve, or if both mean the same, use --rename %s",
			shell.Join(prefix+input+"="+free), shell.Join(prefix+input+"="+field.Name))
}

// matched reports whether the input's fields at a prefix have the table's names already. Text is guessed against the
// table's columns, and keeps only its top-level names.
func (in *Input) matched(prefix string) bool { return in.Guessed && prefix != "" }

// matcher returns the naming that the input's fields at a prefix still need, and their matcher.
func (in *Input) matcher(naming Naming, prefix string, known Schema) (Naming, *Matcher) {
	if in.matched(prefix) {
		naming = Naming{Keep: true}
	}
	if in.Declared || in.matched(prefix) {
		return naming, naming.Matcher(known)
	}
	return naming, naming.InputMatcher(prefix, known)
}

// claim lets the input's fields claim those at their positions.
func (in *Input) claim(naming Naming, prefix string, known, fields Schema, positions []int) error {
	for i, position := range positions {
		switch origin := fields[i].Origin; {
		case in.Declared:
		case in.Guessed && origin.InputName != "":
			known[position].Origin.InputName, known[position].Origin.Unclaimed = origin.InputName, false
		case in.matched(prefix):
		default:
			if err := naming.Claim(prefix, known, position, fields[i].Name); err != nil {
				return err
			}
		}
	}
	return nil
}

// InputNames returns, for each field, a name that means it in an input.
func (s Schema) InputNames() []string {
	names := s.Names()
	for i := range s {
		if claimant, found := (Naming{}).claimant(&s[i]); found {
			names[i] = claimant
		}
	}
	return names
}

// AwaitClaims returns a copy in which the fields that are new, and that no input has filled, are Unclaimed.
func (s Schema) AwaitClaims() Schema {
	marked := s.Clone()
	marked.awaitClaims(Struct)
	return marked
}

func (s Schema) awaitClaims(parent Kind) {
	for i := range s {
		if parent == Struct && s[i].ID == 0 && s[i].Origin.InputName == "" {
			s[i].Origin.Unclaimed = true
		}
		Schema(s[i].Type.Fields).awaitClaims(s[i].Type.Kind)
	}
}

// Clashes reports whether two streams have claimed one field for names that may not share it.
func (o Origin) Clashes(rival Origin) bool {
	return o.InputName != "" && rival.InputName != "" && fold(o.InputName) == fold(rival.InputName) && Essence(o.InputName) != Essence(rival.InputName)
}
