package csv

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text/blocks"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

func numberedName(field int) string { return fmt.Sprintf("column_%d", field+1) }

// joinNames gives each field the words above it. A blank field of an upper row continues the heading to its left, as a
// merged cell does, if both have a name below them and no row above parts them.
func joinNames(header [][]string) []string {
	width := 0
	for _, row := range header {
		width = max(width, len(row))
	}
	var rows [][]string
	for i, row := range header {
		if i == 0 || strings.Trim(strings.Join(row, ""), "-=+:| ") != "" {
			rows = append(rows, append(slices.Clone(row), make([]string, width-len(row))...))
		}
	}
	names, parted := make([]string, width), make([]bool, width)
	for level, row := range rows {
		namedBelow := func(i int) bool {
			return slices.ContainsFunc(rows[level+1:], func(lower []string) bool { return lower[i] != "" })
		}
		for i := range row {
			if i > 0 && row[i] == "" && !parted[i] && namedBelow(i) && namedBelow(i-1) {
				row[i] = row[i-1]
			}
			parted[i] = parted[i] || i > 0 && row[i] != row[i-1]
			if part := row[i]; strings.Trim(part, "-") != "" && part != names[i] || level == 0 {
				names[i] = strings.TrimSpace(names[i] + " " + part)
			}
		}
	}
	return names
}

// namesFor joins the rows of a header, unless the table has the names of one of them and not the joined ones.
func (d *detector) namesFor(config *blocks.Config, l *layout) []string {
	if len(l.header) == 1 {
		return slices.Clone(l.header[0])
	}
	count := func(names []string) int {
		return len(slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !d.knows(name) }))
	}
	names := joinNames(l.header)
	for i, row := range l.header {
		if len(row) == len(names) && count(row) > count(names) {
			config.Note("header row", "the table has the names in row %d of the header of %s, so the rows are not joined", i+1, l.file)
			names = slices.Clone(row)
		}
	}
	return names
}

// name turns the rows of a header into names. used says which fields hold something.
func (d *detector) name(config *blocks.Config, l *layout, used []bool) error {
	for _, row := range l.header {
		if at := slices.Index(row, UnreadCell); at >= 0 && d.options.Unread != nil && d.options.Unread(l.file, at) != nil {
			return d.options.Unread(l.file, at)
		}
	}
	l.names = d.namesFor(config, l)
	l.names = append(l.names, make([]string, max(len(used)-len(l.names), 0))...)
	if l.vouched = d.vouches(l.names); !l.vouched && d.known != nil {
		return l.errForeign()
	}
	err := d.nameFields(config, l, used)
	if err != nil && !l.vouched {
		return withoutNames(err)
	}
	return err
}

// nameFields gives a name to each field that has values, and leaves no name there twice.
func (d *detector) nameFields(config *blocks.Config, l *layout, used []bool) error {
	naming, own := d.rules.Scalar.Naming, map[string]bool{}
	var unnamed, repeats []int
	for i, name := range l.names {
		if name == "" {
			unnamed = append(unnamed, i)
		} else if own[name] {
			repeats = append(repeats, i)
		}
		own[name] = true
	}
	free := freeNames(l.names)
	for _, i := range unnamed {
		name := numberedName(i)
		if _, renamed := naming.Renames[name]; renamed || d.knows(name) && !own[name] || len(unnamed) == len(l.names) || i >= len(used) || used[i] {
			l.names[i] = free(name)
		} else if i < len(l.header[0]) {
			config.Note("spare column", "%s has a column with no name and no values, which is left out", l.file)
		}
	}
	for _, i := range repeats {
		name := l.names[i]
		l.names[i] = free(name)
		if err := d.checkTwin(l, i, name); err != nil {
			return err
		}
		if l.vouched && !slices.Contains(l.twins, i) && d.choice.Takes(l.names[i]) {
			config.Note("repeated "+l.names[i], "%s has the name %q more than once, so field %d is read as %q", l.file, name, i+1, l.names[i])
		}
	}
	return d.checkAlike(slices.DeleteFunc(slices.Clone(l.names), func(name string) bool { return name != "" && !d.choice.Takes(name) }), free)
}

// freeNames returns a function that numbers a name until it is like none of the names, nor any that it gave before.
func freeNames(names []string) func(string) string {
	var taken map[string]bool
	next := map[string]int{}
	key := func(name string) string { return strings.ReplaceAll(schema.Naming{}.NewName(name), "_", "") }
	return func(base string) string {
		if taken == nil {
			taken = map[string]bool{}
			for _, name := range names {
				taken[key(name)] = true
			}
		}
		name := base
		for ; taken[key(name)]; next[base]++ {
			name = fmt.Sprintf("%s_%d", base, next[base]+2)
		}
		taken[key(name)] = true
		return name
	}
}

// checkAlike stops at names that differ but would be one column. Numbering them by their place would swap their values in
// a file that has them in another order, so the hint renames them, and always the same ones.
func (d *detector) checkAlike(names []string, free func(string) string) error {
	naming, first := d.rules.Scalar.Naming, make(map[string]string, len(names))
	var clash *fault.Error
	var flags []string
	grows := false
	for _, name := range slices.Sorted(slices.Values(names)) {
		column := naming.NewName(name)
		other, found := first[column]
		if !found || name == "" {
			first[column] = name
			continue
		}
		if own, others := d.position(name), d.position(other); own >= 0 && others >= 0 && own != others {
			continue
		} else if own >= 0 && others < 0 {
			first[column], name, other = name, other, name
		}
		if clash == nil {
			pair := slices.DeleteFunc(slices.Clone(names), func(n string) bool { return n != name && n != other })
			clash = schema.NameClash(pair[0], pair[1], column)
		}
		renamed := free(column)
		flags, grows = append(flags, "--rename", name+"="+renamed), grows || d.known != nil && !d.knows(renamed)
	}
	if clash == nil {
		return nil
	}
	if grows {
		flags = append(flags, "--evolve")
	}
	return clash.WithHint("tell them apart with %s", shell.Join(flags...))
}
