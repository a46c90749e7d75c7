package files

import (
	"fmt"
	"iter"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
)

// addedColumns are those whose values come from a file's path: Hive-style folders, and the file column.
type addedColumns struct {
	folders schema.Schema
	columns schema.Schema
	options convert.Options
	spelled folderOptions
	// positions has the column of each name that a folder gives.
	positions map[string]int
	// fileColumn is -1 if there is none.
	fileColumn int
}

// folderValues yields the name and the value of each col=value folder that counts for a file, outermost first.
func (f *file) folderValues() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for i := 0; f.above != nil && i < len(f.above.admitted); i++ {
			if pair := f.above.admitted[i]; !yield(pair[0], pair[1]) {
				return
			}
		}
		valuesOf(f.folders)(yield)
	}
}

func valuesOf(folders []string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, folder := range folders {
			if name, value, found := strings.Cut(folder, "="); found && name != "" && !yield(unescape(name), unescape(value)) {
				return
			}
		}
	}
}

// unescape leaves a text as it is if its percent signs are not all escapes.
func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil && utf8.ValidString(plain) {
		return plain
	}
	return text
}

// discoverAdded returns the columns that come from the files' paths.
func (s *files) discoverAdded(request source.Request) (schema.Input, error) {
	if err := s.checkAwaited(request); err != nil {
		return schema.Input{}, err
	}
	s.admitAbove(request)
	spelled := s.folderOptions()
	folders, err := s.chooseFolders(request.Choice, spelled.guessFolders(s.selection.chosen))
	if err != nil {
		return schema.Input{}, err
	}
	s.added = &addedColumns{folders: folders, spelled: spelled}
	input := schema.Input{Columns: slices.Clip(s.added.folders), Derived: true, Place: spelled.misfit(s.selection.chosen, request)}
	if s.options.FileColumn != "" {
		input.Columns = append(input.Columns, schema.Field{Name: s.options.FileColumn, Type: schema.Of(schema.String)})
	}
	positions, err := request.Naming.Matcher(request.Expected()).Match(input.Columns.Names())
	at := slices.Index(positions, -1)
	if request.Grow || at < 0 {
		return input, err
	}
	switch name := input.Columns[at].Name; {
	case at < len(s.added.folders):
		return input, fault.New(fault.SchemaMismatch, "the table has no column %q, which the folders %s=… give", name, name).
			WithHint("add it with --evolve, map it to another with --rename OLD=NEW, or name the files themselves")
	case request.Known.MaxID() > 0:
		return input, fault.New(fault.SchemaMismatch, "the table has no column %q for --file-column", name).WithHint("add it with --evolve")
	}
	// A new table gets the file column also if --schema leaves it out.
	return input, nil
}

// bind finds the added columns, which were the last input.
func (a *addedColumns) bind(to schema.Merged, options convert.Options) error {
	positions := to.Positions[len(to.Positions)-1]
	a.columns, a.options, a.positions, a.fileColumn = to.Columns, options, map[string]int{}, -1
	for i, field := range a.folders {
		a.positions[field.Name] = positions[i]
	}
	if len(positions) > len(a.folders) {
		a.fileColumn = positions[len(a.folders)]
		if column := a.columns[a.fileColumn]; column.Type.Kind != schema.String {
			return fault.New(fault.SchemaMismatch, "the file column %q is %s, but must be a string", column.Name, column.Type).
				WithHint("give --file-column another name")
		}
	}
	return nil
}

// filler puts the added columns into the batches of one reader.
type filler struct {
	*addedColumns
	file      *file
	constants []constant
	batch     rows.Batch
}

// constant is a file's value for one column, repeated as often as a batch has needed.
type constant struct {
	position int
	values   *rows.Column
	bad      []rows.BadRow
}

func (a *addedColumns) filler() *filler { return &filler{addedColumns: a} }

func (f *filler) start(next *file) error {
	f.file, f.constants = next, f.constants[:0]
	for name, value := range next.folderValues() {
		position, chosen := f.positions[name]
		if !chosen {
			continue
		}
		// Of two folders with one name the inner one counts.
		f.constants = slices.DeleteFunc(f.constants, func(c constant) bool { return c.position == position })
		if err := f.add(position, value); err != nil {
			return err
		}
	}
	if f.fileColumn < 0 {
		return nil
	}
	return f.add(f.fileColumn, next.address)
}

func (f *filler) add(position int, value string) error {
	field, text := f.columns[position], rows.NewColumn(schema.Of(schema.String))
	if !utf8.ValidString(value) {
		return fault.New(fault.BadInput, "the path is not UTF-8, so column %q cannot hold it", field.Name).At(f.file.name).WithHint("rename it")
	}
	if f.spelled.isNull(value) || value == "" && field.Type.Kind != schema.String {
		text.AppendNull()
	} else {
		text.AppendBytes([]byte(f.spelled.plain(value, field.Type.Kind)))
	}
	cast, err := convert.NewCast(field.Name, text.Type, field.Type, f.options)
	if err != nil {
		return err
	}
	values, bad := cast(text)
	for i := range bad {
		bad[i].Reason = fmt.Sprintf("in the name of the file's folder, %s", bad[i].Reason)
	}
	f.constants = append(f.constants, constant{position: position, values: values, bad: bad})
	return nil
}

// fill returns the batch with the values from its file's path. A row's own value wins over its folder's.
func (f *filler) fill(from *file, in *rows.Batch) (*rows.Batch, error) {
	if from != f.file {
		if err := f.start(from); err != nil {
			return nil, err
		}
	}
	if len(f.constants) == 0 {
		return in, nil
	}
	columns := append(f.batch.Columns[:0], in.Columns...)
	f.batch = *in
	f.batch.Columns, f.batch.Bad = columns, slices.Clip(in.Bad)
	for _, c := range f.constants {
		own := columns[c.position]
		if own != nil && own.IsAllNull() {
			own = nil
		}
		if own != nil && c.position == f.fileColumn {
			return nil, fault.New(fault.SchemaMismatch, "the file has its own column %q", f.columns[c.position].Name).At(from.name).
				WithHint("give --file-column another name")
		}
		columns[c.position] = c.fill(own, in.Len)
		for row := 0; row < in.Len && len(c.bad) > 0; row++ {
			if bad := c.bad[0]; own == nil || own.IsNull(row) {
				bad.Row = row
				f.batch.Bad = append(f.batch.Bad, bad)
			}
		}
	}
	return &f.batch, nil
}

func (c constant) fill(own *rows.Column, n int) *rows.Column {
	switch {
	case own == nil:
		for c.values.Len < n {
			c.values.AppendRange(c.values.Slice(0, c.values.Len), 0, c.values.Len)
		}
		return c.values.Slice(0, n)
	case !own.HasNulls():
		return own
	}
	filled := rows.NewColumn(own.Type)
	for row := range n {
		if own.IsNull(row) {
			filled.AppendRange(c.values, 0, 1)
		} else {
			filled.AppendRange(own, row, row+1)
		}
	}
	return filled
}
