package drift

import (
	"fmt"
	"slices"
	"strings"
)

// databaseStory is a PostgreSQL table under migrations. Its key is "id", and its cursor "version".
type databaseStory struct {
	mode                     string
	mergeOnRead, partitioned bool
	// nights has the statements before each load.
	nights [][]string
}

// sqlType is a type with some of its values, the types that hold all of those exactly, and some that may not.
type sqlType struct {
	values       pool
	exact, lossy []string
}

var sqlTypes = map[string]sqlType{
	"smallint":         {poolOf(text, "#", "-##"), []string{"integer", "numeric(8,2)", "text"}, nil},
	"integer":          {poolOf(text, "#", "-####"), []string{"bigint", "numeric", "numeric(8,2)", "double precision", "text", "smallint"}, nil},
	"bigint":           {poolOf(text, "#", "9007199254740993"), []string{"numeric", "text"}, []string{"double precision"}},
	"real":             {poolOf(text, "#.5", "-#.25"), []string{"double precision"}, []string{"integer"}},
	"double precision": {poolOf(text, "#.#", "#.5e-7", "##"), []string{"numeric", "text"}, []string{"bigint"}},
	"numeric(8,2)":     {poolOf(text, "#.##", "-###"), []string{"numeric(12,4)", "numeric", "text"}, []string{"integer"}},
	"numeric(12,4)":    {poolOf(text, "#.####", "######.#"), []string{"numeric"}, []string{"numeric(12,1)"}},
	"numeric(12,1)":    {poolOf(text, "#.#"), nil, nil},
	"numeric":          {poolOf(text, "#", "##", "#.0", "#.##", "#.#####", "0.000000000#", "12345678901234567890#"), []string{"text"}, nil},
	"date":             {dates, []string{"timestamp", "text"}, nil},
	"timestamp":        {timestamps, []string{"timestamptz"}, []string{"date"}},
	"timestamptz":      {instants, nil, []string{"date", "timestamp"}},
	"boolean":          {booleans, []string{"text"}, []string{"integer"}},
	"varchar(9)":       {words, []string{"varchar(30)", "text"}, nil},
	"varchar(30)":      {poolOf(text, "longer than nine letters #"), []string{"text"}, nil},
	"text":             {poolOf(text, "00#", "A#", "", "#.50"), nil, nil},
	"integer[]":        {poolOf(text, "{}", "{#,NULL,#}"), []string{"bigint[]", "text[]"}, nil},
	"bigint[]":         {poolOf(text, "{9007199254740993}"), nil, nil},
	"text[]":           {poolOf(text, "{00#,nut}"), nil, nil},
}

var newColumnTypes = []string{
	"smallint", "integer", "integer", "bigint", "real", "double precision", "numeric(8,2)", "numeric", "numeric", "numeric",
	"date", "timestamp", "boolean", "varchar(9)", "text", "integer[]",
}

type sqlColumn struct{ name, sqlType string }

// migrator makes statements that the table, as they have left it, will take.
type migrator struct {
	dice
	mode          string
	live, dropped []sqlColumn
	names, rows   int
}

func newDatabaseStory(d dice) story {
	s := databaseStory{mode: pick(d, "upsert", "upsert", "append", "overwrite"), mergeOnRead: d.oneIn(2), partitioned: d.oneIn(3)}
	m := &migrator{dice: d, mode: s.mode}
	for night := range 3 + d.IntN(2) {
		var statements []string
		if night == 0 {
			statements = []string{m.add(m.newColumn()), m.add(m.newColumn()), m.add(m.newColumn())}
		}
		for range d.IntN(3) {
			statements = append(statements, m.migrate()...)
		}
		// On some nights only the columns change.
		for i := d.IntN(5); i > 0 || m.rows == 0; i-- {
			statements = append(statements, m.write())
		}
		s.nights = append(s.nights, statements)
	}
	return s
}

func (m *migrator) newName() string {
	m.names++
	return fmt.Sprint("c", m.names)
}

func (m *migrator) newColumn() sqlColumn {
	return sqlColumn{m.newName(), pick(m.dice, newColumnTypes...)}
}

func (m *migrator) literal(c sqlColumn) string {
	return "'" + sqlTypes[c.sqlType].values.draw(m.dice).text + "'"
}

func alter(format string, args ...any) string {
	return "alter table source " + fmt.Sprintf(format, args...)
}

func (m *migrator) add(c sqlColumn) string {
	m.live = append(m.live, c)
	return alter("add %s %s%s", c.name, c.sqlType, pick(m.dice, "", " default "+m.literal(c), " not null default "+m.literal(c)))
}

func (m *migrator) migrate() []string {
	if len(m.live) < 2 {
		return []string{m.add(m.newColumn())}
	}
	i := m.IntN(len(m.live))
	c, other := m.live[i], &m.live[(i+1)%len(m.live)]
	types := sqlTypes[c.sqlType].exact
	if m.mode == "overwrite" {
		types = slices.Concat(types, sqlTypes[c.sqlType].lossy)
	}
	switch choice := m.IntN(16); {
	case choice < 6 && types != nil:
		m.live[i].sqlType = pick(m.dice, types...)
		return []string{alter("alter %s drop default, alter %[1]s drop not null, alter %[1]s type %s using %[1]s::%[2]s", c.name, m.live[i].sqlType)}
	case choice < 8:
		m.live[i].name = m.newName()
		return []string{alter("rename %s to %s", c.name, m.live[i].name)}
	case choice < 10:
		m.live, m.dropped = without(m.live, i), append(m.dropped, c)
		return []string{alter("drop %s", c.name)}
	case choice == 10:
		m.live[i].name, other.name = other.name, c.name
		return []string{alter("rename %s to swap; ", c.name) + alter("rename %s to %s; ", m.live[i].name, c.name) + alter("rename swap to %s", m.live[i].name)}
	case choice == 11 && m.dropped != nil && m.mode != "append":
		back := m.dropped[0]
		m.dropped = m.dropped[1:]
		if m.oneIn(2) {
			return []string{m.add(back)}
		}
		// A column takes the name of one that it has replaced.
		m.live[i].name = back.name
		return []string{alter("rename %s to %s", c.name, back.name)}
	}
	return []string{m.add(m.newColumn())}
}

func (m *migrator) write() string {
	var names, values []string
	for _, c := range m.live {
		switch {
		case c.sqlType == "numeric" && m.oneIn(25):
			names, values = append(names, c.name), append(values, pick(m.dice, "'NaN'", "1e40"))
		case !m.oneIn(5):
			names, values = append(names, c.name), append(values, m.literal(c))
		}
	}
	list := func(first string, rest []string) string { return strings.Join(append([]string{first}, rest...), ", ") }
	switch {
	case m.mode == "overwrite" && m.rows > 1 && m.oneIn(4):
		return fmt.Sprintf("delete from source where id = %d", 2+m.IntN(m.rows-1))
	case m.mode != "append" && m.rows > 0 && m.oneIn(3):
		return fmt.Sprintf("update source set (%s) = row(%s) where id = %d", list("version", names), list("default", values), 1+m.IntN(m.rows))
	}
	m.rows++
	return fmt.Sprintf("insert into source (%s) values (%s)", list("id", names), list(fmt.Sprint(m.rows), values))
}

func (s databaseStory) smaller() (stories []story) {
	for i := len(s.nights) - 1; i >= 0 && len(s.nights) > 1; i-- {
		other := s
		if other.nights = without(s.nights, i); i < len(other.nights) {
			other.nights[i] = slices.Concat(s.nights[i], s.nights[i+1])
		}
		stories = append(stories, other)
	}
	for i := len(s.nights) - 1; i >= 0; i-- {
		for j := len(s.nights[i]) - 1; j >= 0; j-- {
			other := s
			other.nights = slices.Clone(s.nights)
			other.nights[i] = without(s.nights[i], j)
			stories = append(stories, other)
		}
	}
	if s.mergeOnRead || s.partitioned {
		s.mergeOnRead, s.partitioned = false, false
		stories = append(stories, s)
	}
	return stories
}
