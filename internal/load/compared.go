package load

import (
	"bytes"
	"context"
	"errors"
	"sync"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// This file keeps keys and order values from being compared as text where that would double rows or lose updates.

// notAsText has, by field id, the key and order columns of a table that a load must not turn into strings, each with the reason
// and a way on.
func (r *run) notAsText(table *commit.Table) map[int]*fault.Error {
	refused := map[int]*fault.Error{}
	for _, field := range table.Schema {
		t, asText := field.Type, shell.Join("loader", "table", "alter", table.Name, "--retype", field.Name+"=string")
		// Other values have several spellings, and the table does not know the input's.
		oneSpelling := t.Kind == schema.Int || t.Kind == schema.Long || t.Kind == schema.UUID || t.Kind == schema.Decimal && t.Scale == 0 && !field.Origin.Guessed
		oneSpelling = oneSpelling && !field.Origin.Spelling.Grouped
		switch {
		case t.Kind == schema.String:
		case schema.Mapping{Compared: []string{r.options.OrderBy}}.Compares(field):
			refused[field.ID] = fault.New(fault.SchemaMismatch, "column %q cannot become a string: it orders the rows, and as text its values would sort otherwise", field.Name).
				WithHint("mend such values, or convert them or treat them as bad rows with --type %s; only if text sorts them rightly, run: %s", shell.Join(field.Name+"="+t.String()), asText)
		case schema.Mapping{Compared: r.options.RecordKeys}.Compares(field) && !oneSpelling && !r.overwrite:
			refused[field.ID] = fault.New(fault.SchemaMismatch, "column %q cannot become a string: it is a key, and its %s values may have been spelled otherwise in the input", field.Name, t).
				WithHint("start again from the whole source with --mode overwrite and the same --key, adding %s; only if the input spells its keys as `loader scan` prints them, run: %s",
					schema.RetypeFlags(field.Name, "string"), asText)
		}
	}
	return refused
}

// checkCompared refuses a --type that makes a string of such a column.
func (r *run) checkCompared(table *commit.Table, known schema.Schema) error {
	refused := r.notAsText(table)
	for _, field := range known {
		if err := refused[field.ID]; err != nil && field.Type.Kind == schema.String {
			return err
		}
	}
	return nil
}

// orderWatch stops a load whose order column holds numbers as text, once two of them show that they would sort wrongly. Numbers of one
// width sort alike either way. It is safe for concurrent use, and a nil one stops nothing.
type orderWatch struct {
	position int
	refuse   func(a, b []byte) *fault.Error
	// stored returns the table's first values. It is called only if the input has a number.
	stored func(see func(*rows.Column) error) error

	mu    sync.Mutex
	first []byte
}

// watchOrder leaves alone a column that the user is known to have declared a string.
func (r *run) watchOrder(ctx context.Context, spec *commit.Spec, columns schema.Schema) *orderWatch {
	at := spec.Schema.IndexOfID(spec.OrderBy)
	if spec.OrderBy == 0 || at < 0 {
		return nil
	}
	field, old := spec.Schema[at], spec.Table.Schema.IndexOfID(spec.OrderBy)
	w := &orderWatch{position: columns.Index(field.Name), stored: func(func(*rows.Column) error) error { return nil }}
	isOld := !spec.Create && old >= 0 && spec.Table.Schema[old].Type.Kind == schema.String
	_, given := r.rules.types[field.Name]
	unrecorded := isOld && spec.Table.Schema[old].Origin.IsZero() && !given && r.options.Schema.Index(field.Name) < 0
	if w.position < 0 || field.Type.Kind != schema.String || field.Native != "" || !field.Origin.Guessed && !unrecorded {
		return nil
	}
	w.refuse = func(a, b []byte) *fault.Error {
		to := field.Name + "=long"
		if bytes.ContainsRune(a, '.') || bytes.ContainsRune(b, '.') || max(len(a), len(b)) > 18 {
			to = field.Name + "=decimal(38,9)"
		}
		change := "--type " + shell.Join(to)
		if isOld && !r.overwrite {
			change = "`" + shell.Join("loader", "table", "alter", spec.Table.Name, "--retype", to) + "`"
		} else if isOld {
			change += " --evolve"
		}
		return fault.New(fault.SchemaMismatch, "column %q holds numbers such as %.40s and %.40s as text, so it cannot be the column to order by", field.Name, a, b).
			WithHint("make it a number with %s; only if text sorts its values rightly, confirm that with --type %s", change, shell.Join(field.Name+"=string"))
	}
	if isOld && !r.overwrite {
		w.stored = func(see func(*rows.Column) error) error {
			return r.client.Scan(ctx, r.options.Table, rows.Selection{Columns: []int{field.ID}}, func(schema.Schema) error { return nil }, func(batch *rows.Batch) error {
				if err := see(batch.Columns[0]); err != nil || batch.Len == 0 {
					return err
				}
				return errSeenEnough
			})
		}
	}
	return w
}

func (w *orderWatch) check(batch *rows.Batch) error {
	if w == nil || batch.Columns[w.position] == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	hadNumber := w.first != nil
	err := w.see(batch.Columns[w.position])
	if err == nil && !hadNumber && w.first != nil {
		err = w.stored(w.see)
	}
	if errors.Is(err, errSeenEnough) {
		return nil
	}
	return err
}

func (w *orderWatch) see(values *rows.Column) error {
	for row := 0; row < values.Len && values.Type.Kind == schema.String; row++ {
		switch text := values.Bytes(row); {
		case values.IsNull(row) || wholeWidth(text) == 0:
		case w.first == nil:
			w.first = bytes.Clone(text)
		case wholeWidth(text) != wholeWidth(w.first), text[0] == '-' && !bytes.Equal(text, w.first):
			return w.refuse(w.first, text)
		}
	}
	return nil
}

// wholeWidth returns the length of a plain number up to its point, and 0 for other text.
func wholeWidth(text []byte) int {
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	digits := bytes.TrimPrefix(whole, []byte("-"))
	if len(digits) == 0 || len(bytes.Trim(digits, "0123456789"))+len(bytes.Trim(fraction, "0123456789")) > 0 {
		return 0
	}
	return len(whole)
}
