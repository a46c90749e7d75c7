package mirror

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// rule is an item of an option about columns: [[SCHEMA.]TABLE.]COLUMN, and for some options =VALUE.
type rule struct {
	option, text string
	tables       pattern
	// value is empty or starts with "=".
	column, value string
}

// withholding has the options that choose or hash columns.
var withholding = []string{"select", "exclude", "hash"}

func (r rule) withholds() bool { return slices.Contains(withholding, r.option) }

func parseRule(flag, text string) (r rule, err error) {
	r = rule{option: flag, text: text}
	path, tables := text, "*"
	if !r.withholds() {
		path = text[:max(strings.LastIndexByte(text, '='), 0)]
	}
	dot := strings.LastIndexByte(path, '.')
	if r.column, r.value = path[dot+1:], text[len(path):]; r.column == "" || strings.Contains(r.column, `"`) {
		form := map[string]string{"type": "=TYPE", "rename": "=NAME"}[flag]
		return r, fault.New(fault.Usage, "--%s takes TABLE.COLUMN%s, or COLUMN%[2]s for every table that has it, and not %[3]q", flag, form, text).
			WithHint("write a column without quotes, and with _ for a dot in its name")
	}
	if dot >= 0 {
		tables = path[:dot]
	}
	r.tables, err = parsePattern(flag, tables)
	return r, err
}

// about is the rule for another column, in these tables.
func (r rule) about(column string, tables pattern) rule {
	r.column, r.tables = column, tables
	return r
}

// own is the rule as a load has it. Names for --type and --rename match as those for --hash do, without patterns.
func (r rule) own() schema.Rule {
	if r.withholds() {
		return schema.Rule{Use: schema.Use(r.option), Text: r.column}
	}
	return schema.Rule{Use: schema.Hashed, Text: r.column}
}

// matcher returns the test of whether the rule names a column.
func (r rule) matcher() func(column string) bool {
	chooser := schema.NewChoice([]schema.Rule{r.own()}, false, nil)
	return func(column string) bool { return chooser.Names(column, r.own().Use) }
}

// among returns the columns that the rule names.
func (r rule) among(columns []string) []string {
	isNamed := r.matcher()
	return slices.DeleteFunc(slices.Clone(columns), func(column string) bool { return !isNamed(column) })
}

// matchedIn reports whether a load of a table has had the rule, and so follows its column through renames.
func (r rule) matchedIn(s *stored) bool {
	return s != nil && s.table != nil && r.withholds() && schema.NewChoice([]schema.Rule{r.own()}, false, s.table.Seen).MatchedEarlier(r.own())
}

// meaning is a column that a rule has meant. Its JSON is a stored format. A load remembers that too, but only in its own table, and a
// source table that is renamed gets a new one.
type meaning struct {
	Option string `json:"option"`
	Text   string `json:"text"`
	// Number is 0 once the source has dropped the column.
	Number int    `json:"number"`
	Name   string `json:"name"`
}

// applyRules finds what the table's load is given, and what that means.
func (t *table) applyRules() {
	var unmatched []rule
	for _, r := range t.choice.rules {
		if !t.matches(r.tables, t.names...) {
			continue
		}
		named, remembered := r.among(t.source.Columns), t.remembered(r)
		if !r.withholds() && len(remembered) > 0 {
			named = nil // A new column that takes the name does not take the type or the new name too.
		}
		if r.conceals() {
			remembered = append(remembered, t.knownInMirrorAs(r)...)
			t.clear(r)
		}
		switch {
		case r.withholds() && (len(named) > 0 || r.matchedIn(t.stored) && (len(remembered) > 0 || r.watches(t.stored))):
			t.rules = append(t.rules, r)
		case r.option == "select":
			unmatched = append(unmatched, r)
		}
		for _, m := range t.lost(r, t.stored) {
			t.meant = append(t.meant, meaning{r.option, r.text, 0, m.Name})
			if own := r.about(m.Name, r.tables); own.matchedIn(t.stored) && own.watches(t.stored) && len(r.among([]string{m.Name})) == 0 {
				t.rules = append(t.rules, own)
			}
		}
		for at, column := range t.source.Columns {
			if r.option == "select" || !slices.Contains(named, column) && !slices.Contains(remembered, column) {
				continue
			}
			t.meant = append(t.meant, meaning{r.option, r.text, t.source.Numbers[at], column})
			if !r.withholds() || !slices.Contains(named, column) {
				t.rules = append(t.rules, rule{option: r.option, column: column, value: r.value})
			}
			if r.withholds() && !slices.Contains(named, column) {
				t.note(fmt.Sprintf("%s: --%s %s means the column that the source now calls %s", t.name, r.option, shell.Join(r.text), column))
			}
		}
	}
	if !slices.ContainsFunc(t.rules, func(r rule) bool { return r.option == "select" }) {
		t.rules = append(t.rules, unmatched...) // The load refuses them, rather than take every column.
	}
	t.rules = slices.DeleteFunc(t.rules, func(r rule) bool { return !r.withholds() && t.excludes(r.column) })
	t.key = t.bestKey()
}

func (t *table) excludes(column string) bool {
	return slices.ContainsFunc(t.meant, func(m meaning) bool { return m.Option == "exclude" && m.Name == column })
}

// numbersOf returns those of some of the source's columns.
func (t *table) numbersOf(columns []string) (numbers []int) {
	for _, column := range columns {
		numbers = append(numbers, t.source.Numbers[slices.Index(t.source.Columns, column)])
	}
	return numbers
}

// hadKey reports whether the checkpoint's key is this one, whatever its columns are called now.
func (t *table) hadKey(key []string) bool {
	if t.isSourceOf(t.stored, t.source) {
		return slices.Equal(slices.Sorted(slices.Values(t.stored.state.KeyNumbers)), slices.Sorted(slices.Values(t.numbersOf(key))))
	}
	return slices.Equal(slices.Sorted(slices.Values(t.stored.state.Key)), slices.Sorted(slices.Values(key)))
}

// bestKey returns the best of a table's keys whose columns are all stored, or nil.
func (t *table) bestKey() []string {
	var chosen []schema.Rule
	for _, r := range t.rules {
		if r.withholds() {
			chosen = append(chosen, r.own())
		}
	}
	chooser := schema.NewChoice(chosen, false, nil)
	usable := slices.DeleteFunc(slices.Clone(t.source.Keys), func(key []string) bool {
		return slices.ContainsFunc(key, func(column string) bool { return !chooser.Stores(column) || t.excludes(column) })
	})
	if len(usable) == 0 {
		return nil
	}
	// Soft-deleted rows are told apart only by the key that they had.
	if t.SoftDelete != "" && t.stored != nil {
		return usable[max(slices.IndexFunc(usable, t.hadKey), 0)]
	}
	return usable[0]
}
