package csv

import (
	"errors"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/json"
	"github.com/lakeload/lakeload/internal/format/text/guess"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// This file applies the choice of columns to a header, and keeps a row of data from being taken for one.

// choose returns the names of the fields that are read, with "" for the others, and the pruners of those that nest.
func (s *discovery) choose(l *layout, names []string) (taken []string, pruners []*json.Pruner) {
	taken, pruners = slices.Clone(names), make([]*json.Pruner, len(names))
	counts, root := map[string]int{}, guess.Root(s.request)
	for i, name := range names {
		if name == "" || s.choice == nil {
			continue
		}
		verdict, field := s.choice.Of(name), schema.Field{Name: s.request.Naming.NewName(name)}
		if at := s.position(name); at >= 0 {
			field = s.table[at]
		}
		if field.Type = root.Field(field, name).Type; field.Type.Kind.Nested() || field.HoldsJSON() {
			pruners[i] = json.NewPruner(s.choice, name, field.Type)
		}
		if slices.Contains(l.twins, i) || verdict == schema.Skip || verdict == schema.Enter && pruners[i] == nil {
			taken[i], pruners[i] = "", nil
		}
		counts[name] = 1
	}
	s.choice.Tally(1, counts, nil)
	return taken, pruners
}

// skips reports a field that has a name and is not read.
func (b *binding) skips(field int) bool { return b.positions[field] < 0 && b.names[field] != "" }

// checkTwin keeps a field that was numbered for repeating a name from escaping what an option says of that name.
func (d *detector) checkTwin(l *layout, field int, name string) error {
	switch own := l.names[field]; {
	case d.choice.Names(name, schema.Excluded):
		l.twins = append(l.twins, field)
	case d.choice.Hashes(name) && !d.choice.Withholds(own):
		return fault.New(fault.Ambiguous, "the header has %q more than once, and --hash would leave field %d clear", name, field+1).
			WithHint("add --hash %s or --exclude %[1]s", shell.Join(own))
	}
	return nil
}

// mostKnown reports whether most of some fields of a row name columns of the table. The fields that the choice leaves out do
// not count against a row that has most of the table's names.
func (d *detector) mostKnown(s *preview, row, fields int) bool {
	known := d.countKnown(s, row)
	return 2*known > fields || d.choice != nil && 2*known > d.width && known > 0 &&
		(known > 1 || d.allNames(s, row)) && 2*known > fields-d.countSkipped(s, row)
}

// countExpected counts the table's names in a row and, if they make it a header, the names that are left out.
func (d *detector) countExpected(s *preview, row int) int {
	if d.choice == nil || !d.namesKnown(s, row) {
		return d.countKnown(s, row)
	}
	return d.countKnown(s, row) + d.countSkipped(s, row)
}

func (d *detector) countSkipped(s *preview, row int) (count int) {
	for _, name := range s.texts(row) {
		if name != "" && !d.knows(name) && d.choice.Withholds(name) {
			count++
		}
	}
	return count
}

// vouches reports whether some names are surely a header, and so may be shown and become columns: the table or an option
// has one of them. Any value may fit a pattern, so one counts only for want of a table.
func (d *detector) vouches(names []string) bool {
	isSure := func(r schema.Rule) bool {
		return !strings.Contains(r.Text, "*") || d.known == nil && strings.Trim(r.Text, "*") != ""
	}
	return !d.options.Private || d.options.NoHeader || slices.ContainsFunc(names, func(name string) bool {
		return name != "" && (d.knows(name) ||
			slices.ContainsFunc(d.choice.Rules(name, schema.Selected, schema.Excluded, schema.Hashed, schema.Tested, schema.Marker), isSure))
	})
}

// ErrForeignHeader is the cause of refusing a file whose first row may be values that a private load must not store as names.
var ErrForeignHeader = errors.New("the first row has no name that the table, an option or another file has, so it could be data")

func (l *layout) errForeign() *fault.Error {
	return fault.New(fault.BadInput, "%w", ErrForeignHeader).At(l.place).
		WithHint("give the file a header, or load it by itself with --no-header; if that row is its header, map a name with --rename OLD=NEW")
}

// checkVouched refuses a header that shares no name with those that are vouched for. It reports whether there are any of those.
func (s *discovery) checkVouched() (some bool, err error) {
	sure := map[string]bool{}
	for _, b := range s.met {
		for i := 0; b.vouched && i < len(b.names); i++ {
			sure[schema.Essence(b.names[i])] = true
		}
	}
	for _, b := range s.met {
		if len(sure) > 0 && !b.vouched && !slices.ContainsFunc(b.names, func(name string) bool { return name != "" && sure[schema.Essence(name)] }) {
			return true, b.errForeign()
		}
	}
	return len(sure) > 0 || len(s.met) == 0, nil
}

// withoutNames replaces a hint that spells out the names of a header that nothing vouches for.
func withoutNames(err error) *fault.Error {
	return fault.From(err).WithHint("the first row has no name that --select, --exclude or --hash gives, so it could be data and is not shown; " +
		"check their spelling, or name one of its columns in full")
}
