package xlsx

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/lakeload/lakeload/internal/fault"
)

// table is the sheet to read of one workbook, and what a pass over it has found.
type table struct {
	sheet
	place string
	// The filled cells lie within these columns, and end with this row.
	left, right, bottom int
	// footer is the first row of those that SkipFooter counts, or 0.
	footer int
	// results has for each column the first row whose formula gave anything but 0. It is nil if all formulas were worked out.
	results map[int]int
}

func (t *table) inFooter(row int) bool { return t.footer > 0 && row >= t.footer }

// isPlaceholder reports the 0 that XlsxWriter stores for each formula whose result it was not told.
func (t *table) isPlaceholder(c *cell) bool {
	if t.results == nil || !c.isZero() {
		return false
	}
	row := t.results[c.column]
	return row == 0 || t.inFooter(row)
}

// survey reads the whole sheet. The width that a sheet states counts cells that only have a style, or is plain wrong.
func (r *Reader) survey(a *archive, t *table, shared *sharedStrings) error {
	marked, err := a.totalsRows(t.sheet)
	if err != nil {
		return err
	}
	s, err := a.cells(t.sheet)
	if err != nil {
		return err
	}
	hiddenRow, comment, size := 0, 0, int64(0)
	end := ending{marked: marked, keep: *cmp.Or(r.options.SkipFooter, new(0))}
	for s.next(shared) {
		// A few bytes can name a long shared text any number of times.
		if size += int64(len(s.value)); size >= maxPart {
			return fault.New(fault.Limit, "the cells' values are larger than the limit of %d GiB", maxPart>>30).WithHint(saveAsCSV)
		}
		if t.right = max(t.right, s.column); t.left == 0 || s.column < t.left {
			t.left = s.column
		}
		if s.hiddenRow && hiddenRow == 0 {
			hiddenRow = s.row
		}
		if s.column == t.left && r.options.Comment != "" && s.kind == textCell && bytes.HasPrefix(s.value, []byte(r.options.Comment)) {
			comment = s.row
		}
		if s.row <= r.options.SkipRows || s.row == comment {
			continue
		}
		if end.add(&s.cell); t.results != nil && s.formula && s.stored && !s.isZero() && t.results[s.column] == 0 {
			t.results[s.column] = s.row
		}
	}
	if err := s.end(); err != nil {
		return err
	}
	if end.endRow(); len(end.last) > 0 {
		t.footer = end.last[0]
	}
	if t.bottom = end.row; r.options.FromColumnA {
		t.left = 1
	}
	if end.total > 0 && r.options.SkipFooter == nil {
		return end.doubt().At(fmt.Sprintf("%s, row %d", t.place, end.total))
	}
	if end.first > 0 && !t.inFooter(end.first) {
		r.options.Note("totals", "rows that hold a total are loaded too, the first at %s, row %d", t.place, end.first)
	}
	if hiddenRow > 0 {
		r.options.Note("hidden rows", "hidden rows are loaded too, the first at %s, row %d", t.place, hiddenRow)
	}
	if s.tall != "" {
		r.options.Note("merged cells", "%s has merged cells such as %s, whose value is in their first row only", t.place, s.tall)
	}
	return nil
}

// mostBelow is how many rows a total and the notes below it may have.
const mostBelow = 32

// ending follows the filled rows, to tell how the sheet ends.
type ending struct {
	// marked are the rows that an Excel Table calls its totals.
	marked map[int]bool
	// last are the latest rows, as many as keep says.
	last []int
	keep int

	// row is being read. hasFigure says that a number was typed into it.
	row                int
	isTotal, hasFigure bool
	// first is the first total of all, and total the first that no data follows. count includes it and the rows below.
	first, total, count int
}

func (e *ending) add(c *cell) {
	// CSV takes a row of spaces for an empty one.
	if c.stored && len(bytes.TrimSpace(c.value)) == 0 && !bytes.ContainsAny(c.value, "\r\n") {
		return
	}
	if c.row != e.row {
		e.endRow()
		if e.row, e.isTotal, e.hasFigure = c.row, e.marked[c.row], false; e.keep > 0 {
			e.last = append(e.last[max(len(e.last)+1-e.keep, 0):], c.row)
		}
	}
	e.isTotal, e.hasFigure = e.isTotal || c.sumsUp, e.hasFigure || c.kind == numberCell && !c.formula
}

func (e *ending) endRow() {
	switch e.count++; {
	case e.isTotal && e.total == 0:
		e.first, e.total, e.count = cmp.Or(e.first, e.row), e.row, 1
	case !e.isTotal && (e.hasFigure || e.count > mostBelow):
		e.total = 0
	}
}

func (e *ending) doubt() *fault.Error {
	rows := "row"
	if e.count > 1 {
		rows = fmt.Sprintf("%d rows", e.count)
	}
	return fault.New(fault.Ambiguous, "the workbook says that this row is a total of the rows above").
		WithHint("pass --skip-footer %d to leave out the last %s, or --skip-footer 0 if it is data", e.count, rows)
}

var aggregates = []string{"SUM", "SUBTOTAL", "AVERAGE", "MEDIAN", "MIN", "MAX", "COUNT", "COUNTA"}

// sumsUp reports a formula like SUM(C2:C9) that is all about the cells above its own.
func sumsUp(formula []byte, c *cell) bool {
	name, rest, _ := bytes.Cut(bytes.TrimPrefix(bytes.TrimLeft(formula, "=+"), []byte("ROUND(")), []byte("("))
	if !slices.ContainsFunc(aggregates, func(known string) bool { return bytes.EqualFold(name, []byte(known)) }) {
		return false
	}
	cells, rest, _ := bytes.Cut(rest, []byte(")"))
	first, last, _ := bytes.Cut(bytes.TrimLeft(cells, "0123456789, "), []byte(":"))
	left, _ := reference(first)
	right, bottom := reference(last)
	// A range that grows as it is copied down, as in COUNTA(A$1:A4), numbers the rows.
	grows := bytes.Count(first, []byte("$")) > bytes.Count(last, []byte("$")) && string(name) != "SUM"
	return left == c.column && right == c.column && bottom > 0 && bottom < c.row && !grows && (len(rest) == 0 || rest[0] == ',')
}

// totalsRows finds the rows with which the sheet's Excel Tables end, where they show totals.
func (a *archive) totalsRows(s sheet) (map[int]bool, error) {
	folder, name := path.Split(s.part)
	if a.parts[partKey(folder+"_rels/"+name+".rels")] == nil {
		return nil, nil
	}
	// The list is not held, since it also has an entry for each link in a cell.
	content, size, err := a.open(folder + "_rels/" + name + ".rels")
	if err != nil {
		return nil, err
	}
	rows, seen, list := map[int]bool{}, map[string]bool{}, a.tags(content, size)
	for list.next() {
		if !list.starts("Relationship") {
			continue
		}
		link := list.allAttributes()
		target := link["Target"]
		if !path.IsAbs(target) {
			target = path.Join(folder, target)
		}
		if path.Base(link["Type"]) != "table" || a.parts[partKey(target)] == nil || seen[partKey(target)] {
			continue
		}
		seen[partKey(target)] = true
		if content, size, err = a.open(target); err != nil {
			return nil, err
		}
		root := a.tags(content, size)
		if !root.next() {
			return nil, root.err
		}
		if table := root.allAttributes(); number([]byte(table["totalsRowCount"])) > 0 {
			_, _, bottom := area([]byte(table["ref"]))
			rows[bottom] = true
		}
	}
	return rows, list.end()
}
