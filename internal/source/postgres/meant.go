package postgres

import (
	"reflect"
	"slices"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// meant is which columns the options of a load have meant, so that the next can tell if a name has gone to another one. Its JSON
// is a stored format. It lies in the record of one column, since each load replaces that, whereas a table's Seen only grows.
type meant struct {
	// LeftOut has the columns that --select does not name. Tested has those of the conditions, with the name that these give them.
	LeftOut []alias `json:"left_out,omitempty"`
	Tested  []alias `json:"tested,omitempty"`
}

func (s *Source) lastMeant() meant {
	if at := slices.IndexFunc(s.records, (*record).hasMeant); at >= 0 {
		return s.records[at].meant
	}
	return meant{}
}

func (r *record) hasMeant() bool { return r != nil && len(r.LeftOut)+len(r.Tested) > 0 }

// remembersMore reports whether a load must commit even without rows, since the next would else miss a rename.
func (s *Source) remembersMore() bool {
	if len(s.table) == 0 || s.cursor != nil && (s.from == nil || s.from.Value == nil) {
		return false
	}
	return !reflect.DeepEqual(s.meant, s.lastMeant()) || slices.ContainsFunc(s.seen, func(entry string) bool { return !s.to.Choice.Remembers(entry) })
}

// noteMeant takes a choice that knows the former names.
func (s *Source) noteMeant(choice *schema.Choice) {
	selects, matcher := len(choice.Texts(schema.Selected)) > 0, loosely(s.columns)
	for index, id := range s.identities {
		if id.Table == "" {
			continue
		}
		if selects && !choice.Names(id.Name, schema.Selected, schema.Excluded) {
			s.meant.LeftOut = append(s.meant.LeftOut, alias{id.Table, id.Number, []string{id.Name}})
		}
		for _, rule := range choice.Rules(id.Name, schema.Tested, schema.Marker) {
			if holder, _ := matcher.Find(rule.Text); holder < 0 || holder == index {
				s.meant.Tested = append(s.meant.Tested, alias{id.Table, id.Number, []string{rule.Text}})
			}
		}
	}
}

// checkStillLeftOut stops a load if only a rename has brought a column into --select. The choice must not know former names yet.
func (s *Source) checkStillLeftOut(choice *schema.Choice, leftOut []alias) error {
	for _, a := range leftOut {
		index := successor(a.identity(), s.identities)
		if index < 0 || choice.Names(a.latest(), schema.Selected, schema.Excluded) {
			continue
		}
		name := s.columns[index].Name
		rules := choice.Rules(name, schema.Selected, schema.Excluded)
		if len(rules) > 0 && !slices.ContainsFunc(rules, func(r schema.Rule) bool { return r.Use == schema.Excluded || !choice.MatchedEarlier(r) }) {
			return fault.New(fault.SchemaMismatch, "the source has renamed column %q, which --select leaves out, to %q, which it takes", a.latest(), name).
				At(s.place()).WithHint("keep it out with --exclude %[1]s; or, to load it, add %[1]s to --select for one load", shell.Join(a.latest()))
		}
	}
	return nil
}

// checkStillTested stops a load if a name in a condition has gone to another column, while the one that it meant is still there.
func (s *Source) checkStillTested(tested []alias) error {
	for _, now := range s.meant.Tested {
		name := now.latest()
		at := slices.IndexFunc(tested, func(a alias) bool { return schema.Essence(a.latest()) == schema.Essence(name) })
		if at < 0 || tested[at].identity().is(now.identity()) {
			continue
		}
		if index := successor(tested[at].identity(), s.identities); index >= 0 {
			return fault.New(fault.SchemaMismatch, "the source has renamed column %q, which a condition tests, to %q, and given its name to another column", name, s.columns[index].Name).
				At(s.place()).WithHint("write %q in the condition; after one such load, %q means the other column", s.columns[index].Name, name)
		}
		if tested[at].Table == now.Table {
			s.env.Note("column " + name + " was dropped, so the condition tests the one that has taken its name")
		}
	}
	return nil
}
