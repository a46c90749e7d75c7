package load

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// markerWatch catches JSON that has renamed the key of --delete-when part way. An object may lack that key just because it is
// no delete, so the sign is a new column that stands in for it: one that never comes with the marker, and has the value that
// deletes. It is safe for concurrent use, and a nil one catches nothing.
type markerWatch struct {
	name, value string
	marker      int
	deleting    func([]byte) bool

	mu          sync.Mutex
	standIns    []*standIn
	unreadSlots int
	// keeps says that rows which are no deletes have the marker too, so that it is odd for one to lack it.
	keeps bool
}

type standIn struct {
	field    schema.Field
	position int
	deleting func([]byte) bool
	// place is that of the first row that it would delete.
	place string
}

func (r columnRules) watchMarker(p projection, discovered schema.Schema, slots int) *markerWatch {
	if p.marker < 0 {
		return nil
	}
	w := &markerWatch{name: r.marker, value: r.markerValue, marker: p.marker, deleting: p.deleting, unreadSlots: slots}
	declared := map[string]bool{}
	for name := range r.types {
		_, path, _ := r.naming.Lookup(discovered, name)
		declared[path] = true
	}
	for i, field := range discovered {
		if test, err := r.markerTest(field.Type); err == nil && i != p.marker && field.ID == 0 && !declared[field.Name] {
			w.standIns = append(w.standIns, &standIn{field: field, position: i, deleting: test})
		}
	}
	return w
}

func (w *markerWatch) see(batch *rows.Batch) {
	if w == nil || batch.Columns[w.marker] == nil || batch.Origin == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	marker := batch.Columns[w.marker]
	for row := 0; row < batch.Len && len(w.standIns) > 0 && !w.keeps; row++ {
		w.keeps = !marker.IsNull(row) && !w.deleting(marker.Bytes(row))
	}
	w.standIns = slices.DeleteFunc(w.standIns, func(s *standIn) bool {
		column := batch.Columns[s.position]
		for row := 0; column != nil && row < batch.Len; row++ {
			switch {
			case column.IsNull(row):
			case !marker.IsOmitted(row):
				return true
			case s.place == "" && s.deleting(column.Bytes(row)):
				s.place = batch.Origin.Place(row)
			}
		}
		return false
	})
}

// slotRead judges once every slot is read, since any row may clear a column.
func (w *markerWatch) slotRead() error {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.unreadSlots--; w.unreadSlots > 0 {
		return nil
	}
	for _, s := range w.standIns {
		if name := cmp.Or(s.field.Origin.InputName, s.field.Name); s.place != "" && (w.keeps || w.resembles(name)) {
			return fault.New(fault.Ambiguous, "the row lacks %q, which --delete-when tests, but has %s under the new key %q", w.name, w.value, name).At(s.place).
				WithHint("if that marks deletes too, use --rename %s; if it is data, use --type %s", shell.Join(name+"="+w.name), shell.Join(name+"="+s.field.Type.String()))
		}
	}
	return nil
}

// resembles reports whether a name speaks of deleting, or has a word that starts with the marker's name or is its start.
func (w *markerWatch) resembles(name string) bool {
	marker := strings.Trim(schema.Naming{}.NewName(w.name), "_")
	return slices.ContainsFunc(strings.Split(schema.Naming{}.NewName(name), "_"), func(word string) bool {
		return strings.HasPrefix(word, "delet") || strings.HasPrefix(word, "remov") || strings.HasPrefix(word, marker) || len(word) > 1 && strings.HasPrefix(marker, word)
	})
}
