package drift

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/sys/shell"
)

// copier loads a story's table night after night, and compares its copy with the source as psql shows that.
type copier struct {
	databaseStory
	site *site
	// sources has the source as each load found it, the present one last.
	sources []reading
	// before and now are the copy on both sides of the last load.
	before, now reading
	// unbounded has the numbers of the columns that have held a number which no decimal holds.
	unbounded map[int]bool
	// restarted is the number of the last load that had to start again.
	restarted int
}

func (s databaseStory) play(site *site) *failure {
	c := &copier{databaseStory: s, site: site, unbounded: map[int]bool{}}
	for i, statements := range s.nights {
		setting := fmt.Sprintf("set timezone = 'UTC'; set search_path = %s", site.name)
		if i == 0 {
			setting += fmt.Sprintf("; create schema %s; create table source (id integer primary key, version bigserial)", site.name)
		}
		sql := strings.Join(append([]string{setting}, statements...), ";\n")
		site.record("psql " + shell.Join(site.database) + " <<END\n" + sql + "\nEND")
		if output, err := site.psql(sql); err != nil {
			return failf("the story's own SQL failed: %s", output)
		}
		if failed := c.night(); failed != nil {
			return failed.in("load %d", i+1)
		}
	}
	whole, _, failed := site.load("whole", c.flags(), reading{}, func(string) []string { return nil })
	if failed == nil {
		failed = c.sameTypes(whole)
	}
	return failed.in("all at once")
}

func (c *copier) flags() []string {
	flags := []string{c.site.database, "--source-table", c.site.name + ".source", "--mode", c.mode}
	if c.mode != "overwrite" {
		flags = append(flags, "--cursor", "version")
	}
	if c.mode == "upsert" {
		if flags = append(flags, "--key", "id"); c.mergeOnRead && c.site.target == iceberg {
			flags = append(flags, "--merge-mode", "merge-on-read")
		}
	}
	if c.partitioned && c.site.target == iceberg {
		flags = append(flags, "--partition-by", "bucket(2,id)")
	}
	return flags
}

func (c *copier) source() reading { return c.sources[len(c.sources)-1] }

func (c *copier) night() *failure {
	source, failed := c.site.readPostgres("source")
	if failed != nil {
		return failed
	}
	c.sources, c.before = append(c.sources, source), c.now
	mayStop := false
	for _, column := range source.Columns {
		for _, row := range source.Rows {
			if text := fmt.Sprint(row[column.Name]); column.Declared == "numeric" && (text == "NaN" || len(text) > 40) {
				c.unbounded[column.Number], mayStop = true, c.site.target == iceberg && len(c.sources) > 1
			}
		}
	}
	c.now, _, failed = c.site.load("cut", c.flags(), c.before, func(text string) []string {
		switch {
		case mayStop && named(text, "--type") != nil && !strings.Contains(text, "timestamp"):
			return named(text, "--type")
		case c.mode != "overwrite" && c.gainedZone() && strings.Contains(text, "--mode overwrite"):
			c.restarted = len(c.sources) - 1
			return []string{"--mode", "overwrite"}
		}
		return nil
	})
	if failed != nil {
		return failed
	}
	if len(c.now.Rows) != len(source.Rows) {
		return failf("the table has %d rows, and the source %d", len(c.now.Rows), len(source.Rows))
	}
	for _, column := range source.Columns {
		if failed := c.checkLive(column); failed != nil {
			return failed
		}
	}
	for _, column := range c.now.Columns {
		if _, live := source.Columns.find(column.Name); !live {
			if failed := c.checkDropped(column); failed != nil {
				return failed
			}
		}
	}
	return nil
}

// gainedZone reports whether a column has become a timestamptz, so that the table's old values have two readings.
func (c *copier) gainedZone() bool {
	return slices.ContainsFunc(c.source().Columns, func(now column) bool {
		before, existed := c.sources[max(0, len(c.sources)-2)].Columns.numbered(now.Number)
		return existed && now.Type == "timestamptz" && before.Type != now.Type
	})
}

// written returns the number of the load that brought a row's present version.
func (c *copier) written(row map[string]any) int {
	return max(c.restarted, slices.IndexFunc(c.sources, func(r reading) bool { return r.row(r.key(row))["version"] == row["version"] }))
}

func (cs columns) numbered(number int) (column, bool) {
	return cs.first(func(c column) bool { return c.Number == number })
}

func (c *copier) checkLive(want column) *failure {
	got, found := c.now.Columns.find(want.Name)
	switch {
	case !found:
		return failf("the table lacks %s: it has %v", want.Name, c.now.Columns)
	case c.site.target == postgres && got.Declared != want.Declared:
		return failf("%s is a %s, and in the source a %s", want.Name, got.Declared, want.Declared)
	case got.String() != want.String() && (got.Type != "string" || !c.unbounded[want.Number]):
		return failf("the table has %s, and the source %s", got, want)
	}
	for _, row := range c.source().Rows {
		cell, wanted := c.now.row(c.source().key(row))[want.Name], row[want.Name]
		then, existed := c.sources[c.written(row)].Columns.numbered(want.Number)
		if c.mode == "append" && !existed {
			wanted = nil // An append never returns to a row.
		}
		a, b := got.canonical(cell), want.canonical(wanted)
		// A number that was stored as one, and then became text, may have other trailing zeros.
		if wasNumber := !existed || then.Type != "string"; got.Type == "string" && (want.Type != "string" || wasNumber && c.mode != "overwrite") {
			a, b = exactNumber(fmt.Sprint(cell)), exactNumber(fmt.Sprint(wanted))
		}
		if a != b {
			return failf("id %v: %s holds %s, want %s", row["id"], want.Name, a, b)
		}
	}
	return nil
}

// checkDropped checks a column that the source no longer has: the rows that a load writes have NULL there, and the others keep
// their values.
func (c *copier) checkDropped(got column) *failure {
	numbers := map[string]int{}
	for _, source := range c.sources {
		for _, column := range source.Columns {
			if earlier, found := numbers[column.Name]; found && earlier != column.Number {
				return nil // Once a name has passed to another column, it does not say which one this was.
			}
			numbers[column.Name] = column.Number
		}
	}
	if _, renamed := c.source().Columns.numbered(numbers[got.Name]); renamed || numbers[got.Name] == 0 {
		return failf("the table has %s, which the source has renamed or never had", got.Name)
	}
	last := len(c.sources) - 1
	readAgain := c.mode == "upsert" && slices.ContainsFunc(c.source().Columns, func(column column) bool {
		earlier, known := c.sources[last-1].Columns.numbered(column.Number)
		return !known || earlier.Declared != column.Declared
	})
	for _, row := range c.source().Rows {
		key := c.source().key(row)
		cell, old := got.canonical(c.now.row(key)[got.Name]), got.canonical(c.before.row(key)[got.Name])
		want := old
		if c.mode == "overwrite" || c.written(row) == last {
			want = got.canonical(nil)
		}
		// Reading the whole source again leaves the values as they are, also in the rows that have changed.
		if cell != want && (!readAgain || cell != old) {
			return failf("id %s: the dropped column %s holds %s, want %s", key, got.Name, cell, want)
		}
	}
	return nil
}

// sameTypes compares the copy with one that a single load has made.
func (c *copier) sameTypes(whole reading) *failure {
	for _, source := range c.source().Columns {
		a, _ := c.now.Columns.find(source.Name)
		b, _ := whole.Columns.find(source.Name)
		if !c.unbounded[source.Number] && (a.String() != b.String() || a.Declared != b.Declared && source.Declared != "numeric") {
			return failf("in parts the table has %s (%s), but at once %s (%s)", a, a.Declared, b, b.Declared)
		}
	}
	c.mode, c.now = "overwrite", whole
	for _, column := range c.source().Columns {
		if failed := c.checkLive(column); failed != nil {
			return failed
		}
	}
	return nil
}
