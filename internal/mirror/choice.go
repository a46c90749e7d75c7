package mirror

import (
	"crypto/sha256"
	"fmt"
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
	// longest is the most bytes that a table's name may have, or 0.
	longest int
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
	if short = strings.NewReplacer(".", "_", `"`, "_").Replace(short); c.longest == 0 || len(short) <= c.longest {
		return short
	}
	suffix := fmt.Sprintf("_%.4x", sha256.Sum256([]byte(short)))
	return strings.ToValidUTF8(short[:c.longest-len(suffix)], "") + suffix
}

// pattern is TABLE or SCHEMA.TABLE, in any case, in which * stands for any text.
type pattern struct {
	text string
	// schema is nil if any will do.
	schema, table *regexp.Regexp
}

var anyTable = pattern{text: "*", table: regexp.MustCompile("")}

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
