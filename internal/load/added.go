package load

import (
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// addedColumn is one that the load fills itself, with the same value in every row.
type addedColumn struct {
	name, value string
	// isTime says that the value is the time of the load.
	isTime bool
}

func (c addedColumn) flag() string {
	if c.isTime {
		return "--load-time-column"
	}
	return "--add"
}

func parseAdded(given option.Set) (added []addedColumn, err error) {
	for _, pair := range given.List("add") {
		name, value, found := strings.Cut(pair, "=")
		if name = strings.TrimSpace(name); !found || name == "" || !utf8.ValidString(pair) {
			return nil, fault.New(fault.Usage, "--add takes COL=VALUE, and not %q", pair)
		}
		added = append(added, addedColumn{name: name, value: value})
	}
	if name := given.Text("load-time-column"); name != "" {
		added = append(added, addedColumn{name: name, isTime: true})
	}
	for i, column := range added {
		if isAdded(added[:i], column.name) {
			return nil, fault.New(fault.Usage, "%s gives column %q a second value", column.flag(), column.name)
		}
	}
	return added, nil
}

func (c addedColumn) isNamed(name string) bool { return schema.Essence(c.name) == schema.Essence(name) }

func isAdded(added []addedColumn, name string) bool {
	return slices.ContainsFunc(added, func(c addedColumn) bool { return c.isNamed(name) })
}

// inputKeys returns those of the record keys that the input must have.
func inputKeys(given option.Set, keys []string) []string {
	added, _ := parseAdded(given) // rulesOf has passed them
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return isAdded(added, key) })
}

// findAdded returns the position of an added column, or -1. A --rename is for the input's columns only.
func findAdded(columns schema.Schema, c addedColumn) int {
	at, _ := schema.Naming{}.Matcher(columns).Find(c.name)
	return at
}

// filled returns the names of the known columns that are added ones.
func (s shaping) filled(known schema.Schema) (names []string) {
	for _, c := range s.added {
		if at := findAdded(known, c); at >= 0 {
			names = append(names, known[at].Name)
		}
	}
	return names
}

// withAdded appends the added columns that are new. mayAdd says that the table is new, or evolves.
func (r columnRules) withAdded(columns schema.Schema, mayAdd bool) (schema.Schema, error) {
	columns = slices.Clone(columns)
	for _, c := range r.added {
		field := schema.Field{Name: schema.Naming{Keep: r.naming.Keep}.NewName(c.name), Type: schema.Of(schema.String)}
		if t, given := (schema.Mapping{Types: r.types}).TypeFor(field, c.name); given {
			field.Type = t
		} else if c.isTime {
			field.Type = schema.Of(schema.Timestamptz)
		}
		at := findAdded(columns, c)
		if at < 0 && !mayAdd {
			return nil, fault.New(fault.SchemaMismatch, "the table has no column %q for %s", field.Name, c.flag()).WithHint("add it with --evolve")
		} else if at < 0 {
			at, columns = len(columns), append(columns, field)
		}
		// No value of the input may give it a type later.
		if columns[at].AwaitsType() {
			columns[at].Declare(columns[at].Type)
		}
		if _, err := r.constant(c, columns[at], time.Time{}); err != nil {
			return nil, err
		}
	}
	return columns, nil
}

// checkAddedKeys refuses a key that the table's rows lack, since no row of the input would find its own.
func (s shaping) checkAddedKeys(options engine.StreamOptions, table *tableValues) error {
	for _, c := range s.added {
		isKey := slices.ContainsFunc(options.RecordKeys, c.isNamed)
		if !isKey || options.Operation != commit.Upsert || findAdded(table.columns, c) >= 0 {
			continue
		}
		hasRows := false
		err := table.visit(table.columns[:1], func(_, _ schema.Field, values *rows.Column) bool {
			hasRows = values.Len > 0
			return !hasRows
		})
		if hasRows {
			return fault.New(fault.SchemaMismatch, "the key %q is a new column, so the table's rows would stay beside their new versions", c.name).
				WithHint("start again from the whole source with --mode overwrite, or a sync's full refresh")
		} else if err != nil {
			return err
		}
	}
	return nil
}

func errOwnColumn(c addedColumn) *fault.Error {
	return fault.New(fault.SchemaMismatch, "the input has its own column %q", c.name).
		WithHint("give %s another name, or to replace the input's values, add --exclude %s", c.flag(), shell.Join(c.name))
}

// constant repeats one value as often as a batch has needed. It is safe for concurrent use.
type constant struct {
	addedColumn
	position int
	mu       sync.Mutex
	values   *rows.Column
}

// constants returns the values of the added columns, all of which are among columns.
func (r columnRules) constants(columns schema.Schema, loadTime time.Time) (all []*constant, err error) {
	for _, c := range r.added {
		at := findAdded(columns, c)
		value, err := r.constant(c, columns[at], loadTime)
		if err != nil {
			return nil, err
		}
		value.position, all = at, append(all, value)
	}
	return all, nil
}

func (r columnRules) constant(c addedColumn, field schema.Field, loadTime time.Time) (*constant, error) {
	// A guessed type takes only what it holds unaltered.
	t := field.Type
	t.Exact, t.Verbatim = field.WasGuessed(), field.WasGuessed()
	values := rows.NewColumn(t)
	switch kind := t.Kind; {
	case !c.isTime:
		if err := (scalar.Options{Zone: r.zone}).Parse(values, []byte(c.value)); err != nil {
			return nil, fault.New(fault.SchemaMismatch, "--add cannot fill column %q: %w", field.Name, err).
				WithHint("mend the value, or change the column with %s", schema.RetypeFlags(field.Name, "string"))
		}
	case kind == schema.Timestamptz || kind == schema.Timestamp:
		rows.Append(values, loadTime.UnixMicro())
	default:
		return nil, fault.New(fault.SchemaMismatch, "--load-time-column needs a timestamptz, but column %q is %s", field.Name, t).WithHint("give it another name")
	}
	return &constant{addedColumn: c, values: values}, nil
}

func (c *constant) repeated(n int) *rows.Column {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.values.Len < n {
		// Other slots may still read the old buffers.
		longer := rows.NewColumn(c.values.Type)
		longer.AppendRows(c.values, make([]int32, max(n, 2*c.values.Len)))
		c.values = longer
	}
	return c.values.Slice(0, n)
}
