package iceberg

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// summaryHashes has the ids of the fields that the table had before, and that the commit started to hash.
const summaryHashes = "lakeload.hashes"

func (f *fitter) fitHashed(staged, known, column *schema.Field, path string) *fault.Error {
	var began *schema.Origin
	if known != nil {
		began = &known.Origin
	}
	starts, err := commit.CheckHashed(path, staged.Origin, column.Origin, began)
	if starts {
		f.newlyHashed[column.ID] = path
	}
	// A rival's retype would convert what is hashed on one side and clear on the other.
	if err == nil && staged.Type.Kind != column.Type.Kind && !starts && !column.Origin.Untyped && !column.Origin.Fieldless && !f.replacing &&
		commit.FirstHashed(schema.Schema{*staged, *column}) != "" {
		return mismatch("its column %q, which holds hashes, is %s, while the stream's is %s", path, column.Type, staged.Type)
	}
	return err
}

// checkNoClearValues proves that the fields that a stream starts to hash are empty.
func (t *table) checkNoClearValues(ctx context.Context, paths map[int]string) error {
	if len(paths) == 0 || t.Head() == nil {
		return nil
	}
	// The proof is that of a retype, for one that changes nothing.
	e := &evolution{before: t, after: t, stored: t.columns}
	for _, id := range slices.Sorted(maps.Keys(paths)) {
		e.retypes = append(e.retypes, &retype{id: id, path: paths[id]})
		if t.columns.IndexOfID(id) < 0 {
			e.retypes[len(e.retypes)-1].siblings = t.columns
		}
	}
	filled, err := new(conversion).firstFilled(ctx, e, t, t.Head())
	if filled != nil {
		return commit.ErrClearValues(t.name.String(), filled.path)
	}
	return err
}

func (d *draft) noteHashes(paths map[int]string) {
	var ids []string
	for _, id := range slices.Sorted(maps.Keys(paths)) {
		ids = append(ids, strconv.Itoa(id))
	}
	if len(ids) > 0 {
		d.snapshot.Summary[summaryHashes] = strings.Join(ids, " ")
	}
}

// clearAgain reports whether another engine has taken the table back to before a field was hashed. That leaves the
// properties as they are, and so the mark over clear values.
func (t *table) clearAgain(id int) bool {
	var latest, sequence int64
	for _, s := range t.Snapshots {
		if s.Sequence > sequence && slices.Contains(strings.Fields(s.Summary[summaryHashes]), strconv.Itoa(id)) && !t.undone(s.Summary[summaryStream]) {
			latest, sequence = s.ID, s.Sequence
		}
	}
	return sequence > 0 && t.lost(latest, sequence)
}
