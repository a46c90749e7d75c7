package load

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/condition"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text"
	"github.com/lakeload/lakeload/internal/option"
)

// shaping is the parsed options that choose, filter, check and stamp rows.
type shaping struct {
	// named has every name and pattern that they give.
	named   []schema.Rule
	flatten bool
	// private says that the input may have values which nothing may keep or show.
	private bool
	hashed  []string
	added   []addedColumn
	// conditions start with --where, if filters is set. The others are those of --check.
	conditions []*condition.Condition
	filters    bool
	zone       *scalar.Zone
	// current returns the name that a column has now, given one that it may have had before.
	current func(name string) string
}

func shapingOf(given option.Set, marker string) (s shaping, err error) {
	s = shaping{flatten: given.Has("flatten"), filters: given.Has("where"), current: func(name string) string { return name }}
	for _, use := range []schema.Use{schema.Selected, schema.Excluded, schema.Hashed} {
		for _, name := range given.List(string(use)) {
			if name = strings.TrimSpace(name); name == "" {
				return s, fault.New(fault.Usage, "--%s has an empty name", use).WithHint("write names with commas between them, like a,b")
			}
			if s.name(use, name); use == schema.Hashed {
				s.hashed = append(s.hashed, name)
			}
			s.private = true
		}
	}
	if s.added, err = parseAdded(given); err != nil {
		return s, err
	}
	for _, column := range s.added {
		s.name(schema.Filled, column.name)
	}
	texts := given.List("check")
	if s.filters {
		texts = append([]string{given.Text("where")}, texts...)
	}
	for i, text := range texts {
		parsed, err := condition.Parse(text)
		if err != nil {
			return s, s.about(i, err)
		}
		for _, name := range parsed.Columns() {
			s.name(schema.Tested, name)
		}
		s.conditions = append(s.conditions, parsed)
	}
	if marker != "" && (s.private || s.flatten || len(s.conditions) > 0) {
		s.name(schema.Marker, marker)
	}
	s.zone, err = option.Into[text.Options](given).Zone()
	return s, err
}

func (s *shaping) name(use schema.Use, text string) {
	if rule := (schema.Rule{Use: use, Text: text}); !slices.Contains(s.named, rule) {
		s.named = append(s.named, rule)
	}
}

// flagOf returns the option that gave a condition.
func (s shaping) flagOf(condition int) string {
	if condition == 0 && s.filters {
		return "where"
	}
	return "check"
}

// about says which option an error about a condition is about.
func (s shaping) about(condition int, err error) error {
	known := fault.From(err)
	return known.At(cmp.Or(known.Location, "--"+s.flagOf(condition))).About(s.flagOf(condition))
}

// flagFor returns the option that gave a rule.
func (s shaping) flagFor(rule schema.Rule) string {
	if rule.Use != schema.Tested {
		return "--" + string(rule.Use)
	}
	return "--" + s.flagOf(slices.IndexFunc(s.conditions, func(c *condition.Condition) bool { return slices.Contains(c.Columns(), rule.Text) }))
}

// rename lets the options go on naming a column as it was called before.
func (r *columnRules) rename(current func(string) string) {
	r.current = current
	// A new column may have taken the old name, and is hashed too.
	for _, name := range r.hashed {
		if now := current(name); !slices.Contains(r.hashed, now) {
			r.hashed = append(slices.Clip(r.hashed), now)
		}
	}
}

// lookup finds the field that a name in the options means, as schema.Naming's Lookup does.
func (r columnRules) lookup(columns schema.Schema, name string) (*schema.Field, string) {
	// Merge reports a name that is in doubt.
	field, path, _ := r.naming.Lookup(columns, r.current(name))
	return field, path
}

// checkRoles refuses to withhold a column whose values the commit needs as they are.
func (r columnRules) checkRoles(given option.Set) error {
	is := func(name string) func(string) bool {
		return func(other string) bool { return schema.Essence(r.naming.NewName(other)) == schema.Essence(name) }
	}
	if name := given.Text("order-by"); name != "" && slices.ContainsFunc(r.hashed, is(name)) {
		return fault.New(fault.Usage, "--order-by cannot be the hashed column %q, since hashes have no order", name)
	}
	for _, name := range r.hashed {
		if t, typed := r.types[name]; typed && t.Kind != schema.String {
			return fault.New(fault.Usage, "--hash makes a string of column %q, so --type cannot give it another type", name)
		}
		if slices.ContainsFunc(r.added, func(c addedColumn) bool { return is(name)(c.name) }) {
			return fault.New(fault.Usage, "--hash is for the input's columns, and the load itself fills %q", name)
		}
		for _, spec := range given.List("partition") {
			for term := range strings.SplitSeq(spec, ",") {
				if column, _, _ := strings.Cut(term, "="); is(name)(column) {
					return fault.New(fault.Usage, "--partition cannot name the hashed column %q, since its value would be stored as it is", name)
				}
			}
		}
	}
	return nil
}
