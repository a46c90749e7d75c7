package load

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// This file judges what the names in the options have matched. A name without a match is a typo, unless it matched in an
// earlier load. Then the source has dropped or renamed the column, so any new column could be that one.

func (r reader) checkMatches(columns schema.Schema) error {
	if !r.rules.choice.SawNames() {
		return nil
	}
	unmatched := r.rules.unmatched()
	for _, rule := range unmatched {
		if _, declared := r.rules.types[rule.Text]; !r.rules.choice.MatchedEarlier(rule) && (!declared || rule.Use != schema.Tested) {
			return r.rules.errUnmatched(rule, columns)
		}
	}
	// Input that shares no column with the table may have values for names, and is refused at its first row.
	if r.unrelated.refusal != nil {
		return nil
	}
	for _, rule := range r.rules.named {
		var err error
		switch absent := slices.Contains(unmatched, rule); rule.Use {
		case schema.Tested:
			err = cmp.Or(r.rules.checkReached(rule, columns), r.checkTested(rule, absent, columns), r.rules.checkTestedType(rule, columns))
		case schema.Hashed:
			err = cmp.Or(r.rules.checkReached(rule, columns), r.checkLost(rule, columns))
		case schema.Selected, schema.Excluded:
			err = r.checkLost(rule, columns)
		default:
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r columnRules) errUnmatched(rule schema.Rule, columns schema.Schema) error {
	flag := r.flagFor(rule)
	err := fault.New(fault.SchemaMismatch, "%s names %q, which matches no column of the input", flag, rule.Text).About(flag[2:])
	for dot := range rule.Text {
		if parent, path := r.lookup(columns, rule.Text[:dot]); rule.Text[dot] == '.' && parent != nil && !parent.Type.Kind.Nested() {
			return err.WithHint("there is no such field in column %q; check its spelling, or name the whole column", path)
		}
	}
	hint := "check its spelling; a nested field needs its whole path, like user.email"
	if rule.Use == schema.Tested {
		hint += "; if only later input has it, declare it with --type " + shell.Join(rule.Text+"=TYPE")
	} else if rule.Use == schema.Hashed && strings.Contains(rule.Text, "*") {
		hint = "--hash takes no patterns, so name each column"
	}
	return err.WithHint("%s", hint)
}

// checkReached makes sure that one field has all the values that are to be hashed or tested.
func (r columnRules) checkReached(rule schema.Rule, columns schema.Schema) error {
	matched, stored := r.choice.Matched(rule)
	field, path := r.lookup(columns, rule.Text)
	flag := r.flagFor(rule)
	switch {
	case !matched, rule.Use == schema.Hashed && !stored:
		return nil
	case r.choice.Scattered(rule, field != nil && field.Name == path):
		return fault.New(fault.SchemaMismatch, "%s names %q, whose values --flatten would put in more than one column, as the input has an object or a list there", flag, rule.Text).
			WithHint("name a field that always holds a single value; to keep this one out, use --exclude %s", shell.Join(rule.Text)).About(flag[2:])
	case field == nil:
		return fault.New(fault.SchemaMismatch, "%s names %q, which is part of a value that is stored whole", flag, rule.Text).
			WithHint("name the whole column; or, unless it is in a list or the table has the column already, make a column of it with --flatten").About(flag[2:])
	}
	return nil
}

// checkLost deals with the new fields that could be a rule's under another name.
func (r reader) checkLost(rule schema.Rule, columns schema.Schema) error {
	choice, flag := r.rules.choice, r.rules.flagFor(rule)
	fresh := choice.Fresh(true)
	if !choice.MatchedEarlier(rule) {
		fresh = choice.StandIns(rule)
	} else if !slices.Contains(choice.Lost(), rule) {
		return nil
	}
	switch {
	case len(fresh) == 0:
		return nil
	case rule.Use == schema.Hashed, !choice.MatchedEarlier(rule):
		// To go on would lose a hashed column's values, and a first load has no columns yet to keep to.
		return r.rules.errRenamed(rule, fresh, r.rules.confirmation(fresh[0], columns))
	}
	r.observer.note(fmt.Sprintf("the input has lost a column that %s %s names, so no new column is added, since it could be that one renamed: %q; "+
		"put its new name in %[1]s, and take out a name that is gone; or let a column in with --type COL=TYPE", flag, shell.Join(rule.Text), fresh))
	return nil
}

// checkTested stops a load whose condition may have lost its column to a new one. In a new table every column is new.
func (r reader) checkTested(rule schema.Rule, absent bool, columns schema.Schema) error {
	choice, flag := r.rules.choice, r.rules.flagFor(rule)
	fresh := choice.StandIns(rule)
	if absent {
		fresh = choice.Fresh(false)
	}
	if len(fresh) > 0 && choice.MatchedEarlier(rule) {
		other := r.rules.confirmation(fresh[0], columns)
		if choice.Skipped(fresh[0]) && !slices.Contains(choice.Fresh(true), fresh[0]) {
			other = "--exclude " + shell.Join(fresh[0])
		}
		return r.rules.errRenamed(rule, fresh, other)
	}
	if absent {
		r.observer.note(fmt.Sprintf("the input lacks column %q, which %s takes for NULL", rule.Text, flag))
	}
	return nil
}

// errRenamed takes the flag for a first fresh field that is another one.
func (r columnRules) errRenamed(rule schema.Rule, fresh []string, other string) error {
	// A parent of the field may be what is renamed.
	flag, steps := r.flagFor(rule), strings.Split(rule.Text, ".")
	depth := min(strings.Count(fresh[0], ".")+1, len(steps))
	path := strings.Join(append(fresh[:1:1], steps[depth:]...), ".")
	same := "--rename " + shell.Join(fresh[0]+"="+strings.Join(steps[:depth], "."))
	if rule.Use == schema.Excluded {
		same = "--exclude " + shell.Join(path)
	} else if r.flatten {
		same = "--rename " + shell.Join(path+"="+strings.Join(steps, "_"))
	}
	return fault.New(fault.Ambiguous, "where the input lacks column %q, which %s names, it has the new %q", rule.Text, flag, fresh[:min(len(fresh), 10)]).
		WithHint("if %q is that column renamed, add %s; if not, add %s, and likewise for any other", fresh[0], same, other).About(flag[2:])
}

// confirmation returns the flag that lets a new column in.
func (r columnRules) confirmation(path string, columns schema.Schema) string {
	t := "TYPE"
	if field, _ := r.lookup(columns, path); field != nil {
		t = field.Type.String()
	}
	return "--type " + shell.Join(path+"="+t)
}

// typeEntry is how a table's Seen has the type of a column that is tested and not stored.
func typeEntry(name, t string) string { return "type " + schema.Essence(name) + " " + t }

// unstored returns the field that a condition's name means, if the table has no such field to keep its type.
func (r columnRules) unstored(rule schema.Rule, columns schema.Schema) *schema.Field {
	field, path := r.lookup(columns, rule.Text)
	if rule.Use != schema.Tested || field == nil || field.ID != 0 || field.AwaitsType() || !slices.Contains(r.hidden(columns), path) {
		return nil
	}
	return field
}

// checkTestedType keeps one odd value from turning a comparison of dates or numbers into one of text.
func (r columnRules) checkTestedType(rule schema.Rule, columns schema.Schema) error {
	field := r.unstored(rule, columns)
	if _, declared := r.types[rule.Text]; field == nil || declared || field.Type.Kind != schema.String || r.choice.Remembers(typeEntry(rule.Text, "string")) {
		return nil
	}
	for _, entry := range r.choice.Earlier() {
		if before, found := strings.CutPrefix(entry, typeEntry(rule.Text, "")); found {
			return fault.New(fault.SchemaMismatch, "column %q, which %s tests, has values that are no %s, as those of earlier loads were", rule.Text, r.flagFor(rule), before).
				WithHint("make bad rows of those with --type %s, or compare all as text with --type %s", shell.Join(rule.Text+"="+before), shell.Join(rule.Text+"=string"))
		}
	}
	return nil
}

// askForText gives the request a string for each new column that must be one, though it was taken for another type: --hash has
// spelled it too loosely for --type, or a condition has tested it as text before. It reports whether there were any.
func (r columnRules) askForText(request *source.Request, columns schema.Schema) (asked bool) {
	for _, rule := range r.named {
		field, path := r.lookup(columns, rule.Text)
		if field == nil || field.ID != 0 || field.Type.Kind == schema.String && (rule.Use != schema.Hashed || !field.Origin.Guessed) {
			continue
		}
		if rule.Use == schema.Hashed || r.unstored(rule, columns) != nil && field.Origin.Guessed && r.choice.Remembers(typeEntry(rule.Text, "string")) {
			request.Types = maps.Clone(request.Types)
			request.Types[path], asked = schema.Of(schema.String), true
		}
	}
	return asked
}

// seen returns what the table is to remember.
func (r columnRules) seen(columns schema.Schema) []string {
	seen := r.choice.Seen()
	for _, rule := range r.named {
		if field := r.unstored(rule, columns); field != nil && !field.Type.Kind.Nested() {
			seen = append(seen, typeEntry(rule.Text, field.Type.String()))
		}
	}
	return seen
}
