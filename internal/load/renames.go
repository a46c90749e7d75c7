package load

import (
	"maps"
	"slices"
	"sync"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// renameWatch catches a mistyped --rename onto a column that the table has. Some files may lack the column, so only
// the whole input can tell. It is safe for concurrent use, and a nil one catches nothing.
type renameWatch struct {
	renames map[string]string

	mu sync.Mutex
	// unseen has, by old name, the position of each renamed column that no batch has had yet.
	unseen      map[string]int
	unreadSlots int
	sawRows     bool
}

func watchRenames(naming schema.Naming, discovered schema.Schema, slots int) *renameWatch {
	w := &renameWatch{renames: naming.Renames, unseen: map[string]int{}, unreadSlots: slots}
	for from := range naming.Renames {
		if field, path, _ := naming.Lookup(discovered, from); field != nil && field.Name == path {
			w.unseen[from] = discovered.Index(path)
		}
	}
	return w
}

func (w *renameWatch) see(batch *rows.Batch) {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sawRows = w.sawRows || batch.Len > 0
	maps.DeleteFunc(w.unseen, func(_ string, index int) bool { return batch.Columns[index] != nil })
}

// slotRead reports an unused rename once every slot is read, which in a resumed load never happens.
func (w *renameWatch) slotRead() error {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.unreadSlots--; w.unreadSlots > 0 || len(w.unseen) == 0 || !w.sawRows {
		return nil
	}
	from := slices.Min(slices.Collect(maps.Keys(w.unseen)))
	return errRenameUnused(from, w.renames[from])
}

func errRenameUnused(from, to string) error {
	return fault.New(fault.SchemaMismatch, "--rename %s=%s matches no column of the input", from, to).WithHint("spell the old name as the input does")
}
