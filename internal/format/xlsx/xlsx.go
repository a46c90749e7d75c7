// Package xlsx turns a sheet of an Excel workbook into CSV, so that one set of rules finds titles, headers and types.
//
// Each row of the sheet is one line, and so keeps its number. Only text is quoted. Numbers have a point, and dates are ISO.
// excelize reads the list of sheets and the styles. The cells are read here, since its streaming reader gives no types.
package xlsx

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// Detect takes any zip file, since only the list at its end tells a workbook. Open says what else it is.
func Detect(head []byte) bool {
	return bytes.HasPrefix(head, []byte("PK\x03\x04")) || bytes.HasPrefix(head, []byte("PK\x05\x06"))
}

// Options say what to read.
type Options struct {
	// Sheet is empty for the only one that is filled.
	Sheet string
	// FromColumnA keeps empty columns at the left, for columns that are known by their position.
	FromColumnA bool
	// Nobody will look at the first SkipRows rows, nor at the last SkipFooter that are filled.
	SkipRows int
	// SkipFooter is nil if a closing total is a doubt.
	SkipFooter *int
	// Comment starts the rows that count for nothing.
	Comment string
	// Nulls are texts that are not quoted, so that they can stand for NULL.
	Nulls []string
	// Unread, if set, is written for a cell that has no value to read, whose fault is kept for Reader.Unread and quotes nothing.
	Unread string
	// Note tells the user of something once for each topic.
	Note func(topic, format string, args ...any)
}

// Reader opens the workbooks of one load. It is safe for concurrent use.
type Reader struct {
	options Options
	limits  *resource.Limits

	// lock makes workbooks take turns, so that the strings of only one are in memory however many are open.
	lock   sync.Mutex
	tables map[string]*table
	unread map[sheetField]error
	shared *sharedStrings
	// sharedBy names the file that those are of.
	sharedBy string
}

// NewReader returns a reader that has opened nothing.
func NewReader(options Options, limits *resource.Limits) *Reader {
	return &Reader{options: options, limits: limits, tables: map[string]*table{}, unread: map[sheetField]error{}}
}

// Open returns the file's sheet as CSV.
func (r *Reader) Open(ctx context.Context, file format.File) (io.ReadCloser, error) {
	a, err := openArchive(ctx, file, r.limits)
	if err != nil {
		return nil, err
	}
	r.lock.Lock()
	defer r.lock.Unlock()
	text, err := r.begin(a)
	if err != nil {
		a.Close()
		return nil, a.explain(file.Name, err)
	}
	return text, nil
}

// Unread returns the first fault of the cells in one field of a sheet, or nil.
func (r *Reader) Unread(sheet string, field int) error {
	r.lock.Lock()
	defer r.lock.Unlock()
	return r.unread[sheetField{sheet, field}]
}

type sheetField struct {
	sheet string
	field int
}

func (r *Reader) begin(a *archive) (*csvText, error) {
	book, err := a.readWorkbook(r.limits)
	if err != nil {
		return nil, err
	}
	t := r.tables[a.name]
	if t == nil {
		if t, err = r.findTable(a, book); err != nil {
			return nil, err
		}
		r.tables[a.name] = t
	}
	text := &csvText{table: t, workbook: book, reader: r, archive: a}
	if t.part != "" {
		text.cells, err = a.cells(t.sheet)
	}
	return text, err
}

func (a *archive) cells(s sheet) (*cells, error) {
	content, size, err := a.open(s.part)
	return &cells{tags: a.tags(content, size)}, err
}

func (a *archive) place(s sheet) string { return fmt.Sprintf("%s, sheet %q", a.name, s.name) }

// stringsOf is called with the lock held.
func (r *Reader) stringsOf(a *archive, book *workbook) (*sharedStrings, error) {
	if r.shared != nil && r.sharedBy == a.name {
		return r.shared, nil
	}
	r.shared, r.sharedBy = new(sharedStrings), ""
	if a.parts[partKey(book.strings)] != nil {
		content, size, err := a.openHeld(book.strings, "the workbook's text", r.limits.Ceiling(4))
		if err == nil {
			r.shared, err = readSharedStrings(a.tags(content, size), size)
		}
		if err != nil {
			return nil, err
		}
	}
	r.sharedBy = a.name
	return r.shared, nil
}

func (r *Reader) findTable(a *archive, book *workbook) (*table, error) {
	shared, err := r.stringsOf(a, book)
	if err != nil {
		return nil, err
	}
	t := &table{place: a.name}
	if book.uncalculated {
		t.results = map[int]int{}
	}
	if r.options.Sheet != "" {
		t.sheet, err = book.sheetNamed(r.options.Sheet)
	} else {
		t.sheet, err = r.onlySheet(a, book, shared)
	}
	if err != nil || t.part == "" {
		return t, err
	}
	t.place = a.place(t.sheet)
	return t, a.explain(t.place, r.survey(a, t, shared))
}

func (b *workbook) sheetNamed(name string) (sheet, error) {
	// Excel allows no two names that differ only in case.
	if at := slices.IndexFunc(b.sheets, func(s sheet) bool { return strings.EqualFold(s.name, name) }); at >= 0 {
		return b.sheets[at], nil
	}
	err := fault.New(fault.BadInput, "the workbook has no sheet of cells named %q", name)
	if len(b.sheets) > 0 {
		err = err.WithHint("pass %s", choices(b.sheets))
	}
	return sheet{}, err
}

func choices(sheets []sheet) string {
	const most = 50
	var flags []string
	for _, s := range sheets[:min(len(sheets), most)] {
		flags = append(flags, "--sheet "+shell.Join(s.name))
	}
	if len(sheets) > most {
		flags = append(flags, fmt.Sprintf("one of %d more", len(sheets)-most))
	}
	return strings.Join(flags, " or ")
}

// onlySheet returns the zero sheet if none is filled. Hidden ones mostly hold the lists of drop-downs, and count last.
func (r *Reader) onlySheet(a *archive, book *workbook, shared *sharedStrings) (sheet, error) {
	var visible, hidden []sheet
	for _, s := range book.sheets {
		content, err := a.cells(s)
		switch {
		case err != nil:
		case !content.next(shared):
			err = content.end()
		case s.hidden:
			hidden = append(hidden, s)
		default:
			visible = append(visible, s)
		}
		if err != nil {
			return sheet{}, a.explain(a.place(s), err)
		}
	}
	switch all := slices.Concat(visible, hidden); {
	case len(all) == 0:
		return sheet{}, nil
	case len(all) == 1:
		return all[0], nil
	case len(visible) == 1:
		r.options.Note("hidden sheets", "%s is read, and hidden sheets are left out; %s reads one", a.place(all[0]), choices(hidden))
		return all[0], nil
	default:
		return sheet{}, fault.New(fault.Ambiguous, "the workbook has %d filled sheets", len(all)).WithHint("say which to load with %s", choices(all))
	}
}
