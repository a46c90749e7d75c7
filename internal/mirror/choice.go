package mirror

import (
	"regexp"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
)

// choice is the options that name tables, and columns in tables.
type choice struct {
	sources, skipped []pattern
	rules            []rule
	naming           schema.Naming
}

// name is a source table's. Its JSON is a stored format.
type name struct {
	Schema string `json:"schema"`
	Table  string `json:"table"`
}

func (n name) String() string { return n.Schema + "." + n.Table }

// short is the table's name in the mirror's namespace.
func (c choice) short(n name) string {
	short := c.naming.NewName(n.Table)
	if n.Schema != "public" {
		short = c.naming.NewName(n.Schema) + "_" + short
	}
	return strings.NewReplacer(".", "_", `"`, "_").Replace(short)
}

// pattern is TABLE or SCHEMA.TABLE, in any case, in which * stands for any text.
type pattern struct {
	text string
	// schema is nil if any will do.
	schema, table *regexp.Regexp
}

func parsePattern(flag, text string) (p pattern, err error) {
	p.text = strings.TrimSpace(text)
	parts := pgclient.SplitName(p.text)
	if parts == nil || strings.Contains(text, "://") {
		return p, fault.New(fault.Usage, "--%s names a table as TABLE or SCHEMA.TABLE", flag).WithHint("put a part that holds a dot in double quotes")
	}
	for _, part := range parts {
		p.schema = p.table
		p.table = regexp.MustCompile("(?is)^" + strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(part, "*")), `\*`, ".*") + "$")
	}
	return p, nil
}

// matches also takes the name that a table has in the mirror, for a pattern without a schema.
func (c choice) matches(p pattern, names ...name) bool {
	return slices.ContainsFunc(names, func(n name) bool {
		if p.schema == nil {
			return p.table.MatchString(n.Table) || !strings.Contains(p.text, "*") && p.table.MatchString(c.short(n))
		}
		return p.schema.MatchString(n.Schema) && p.table.MatchString(n.Table)
	})
}

func (c choice) takes(n name) bool {
	matches := func(p pattern) bool { return c.matches(p, n) }
	return (len(c.sources) == 0 || slices.ContainsFunc(c.sources, matches)) && !slices.ContainsFunc(c.skipped, matches)
}

// rule is an item of an option about columns: [[SCHEMA.]TABLE.]COLUMN, and for some options =VALUE.
type rule struct {
	option, text string
	tables       pattern
	// item is what a table's load is given, and column its part before any "=".
	item, column string
}

// withholding has the options that choose or hash columns.
var withholding = []string{"select", "exclude", "hash"}

func (r rule) withholds() bool { return slices.Contains(withholding, r.option) }

// broad says that the rule is for whichever tables have its column.
func (r rule) broad() bool { return strings.Contains(r.tables.text, "*") }

// choice matches names as the table's load will. seen is the table's.
func (r rule) choice(seen []string) (*schema.Choice, schema.Rule) {
	own := schema.Rule{Use: schema.Hashed, Text: r.column}
	if r.withholds() {
		own.Use = schema.Use(r.option)
	}
	return schema.NewChoice([]schema.Rule{own}, false, seen), own
}

func (r rule) namesAny(columns []string) bool {
	chooser, own := r.choice(nil)
	return slices.ContainsFunc(columns, func(column string) bool { return chooser.Names(column, own.Use) })
}

// matchedIn reports whether the rule has named a column of a stored table, which may since have been renamed.
func (r rule) matchedIn(s *stored) bool {
	if s == nil || s.table == nil {
		return false
	}
	chooser, own := r.choice(s.table.Seen)
	return chooser.MatchedEarlier(own)
}

func choiceOf(given option.Set) (c choice, err error) {
	c.naming.Keep = given.Text("names") == "keep"
	for flag, patterns := range map[string]*[]pattern{"source-table": &c.sources, "skip-table": &c.skipped} {
		for _, text := range given.List(flag) {
			p, err := parsePattern(flag, text)
			if err != nil {
				return c, err
			}
			*patterns = append(*patterns, p)
		}
	}
	for _, flag := range append([]string{"type", "rename"}, withholding...) {
		for _, text := range given.List(flag) {
			r, err := parseRule(flag, strings.TrimSpace(text))
			if err != nil {
				return c, err
			}
			c.rules = append(c.rules, r)
		}
	}
	return c, nil
}

func parseRule(flag, text string) (r rule, err error) {
	r = rule{option: flag, text: text}
	path, tables := text, "*"
	if !r.withholds() {
		path = text[:max(strings.LastIndexByte(text, '='), 0)]
	}
	dot := strings.LastIndexByte(path, '.')
	if r.item, r.column = text[dot+1:], path[dot+1:]; r.column == "" {
		form := map[string]string{"type": "=TYPE", "rename": "=NAME"}[flag]
		return r, fault.New(fault.Usage, "--%s takes TABLE.COLUMN%s, or COLUMN%[2]s for every table that has it, and not %[3]q", flag, form, text)
	}
	if dot >= 0 {
		tables = path[:dot]
	}
	r.tables, err = parsePattern(flag, tables)
	return r, err
}

// rulesFor returns the rules that a table's load gets. A --select takes the whole of a table that it does not name.
func (c choice) rulesFor(t *table) (rules []rule) {
	var unmatched []rule
	for _, r := range c.rules {
		switch {
		case !c.matches(r.tables, t.names...):
		case !r.broad() || r.namesAny(t.source.Columns) || r.matchedIn(t.stored):
			rules = append(rules, r)
		case r.option == "select":
			unmatched = append(unmatched, r)
		}
	}
	if !slices.ContainsFunc(rules, func(r rule) bool { return r.option == "select" }) {
		return append(rules, unmatched...) // The load refuses them, rather than take every column.
	}
	return rules
}

// keyOf returns the best of a table's keys whose columns are all stored, or nil.
func keyOf(t *table) []string {
	var chosen []schema.Rule
	for _, r := range t.rules {
		if _, own := r.choice(nil); r.withholds() {
			chosen = append(chosen, own)
		}
	}
	chooser := schema.NewChoice(chosen, false, nil)
	for _, key := range t.source.Keys {
		if !slices.ContainsFunc(key, func(column string) bool { return !chooser.Stores(column) }) {
			return key
		}
	}
	return nil
}
