package writer_test

import (
	"slices"
	"testing"

	"github.com/lakeload/lakeload/writer"
)

func TestANulledColumnDoesNotGetItsDefault(t *testing.T) {
	r := newSlotRig(t, "id long, v int", func(c *writer.SlotConfig) {
		upsertOnFirst(c)
		c.Spec.Schema[1].HasDefault, c.Spec.Nulled = true, []int{2}
	})
	r.rows(put, named{"id": 1}, named{"id": 2, "v": 2})
	files := r.expect("", "1 null 0 0 3 0", "2 2 0 0 3 1").Files
	if files[0].Absent != nil || !slices.Equal(r.notes, []string{`the input lacks column "v", which gets NULL`}) {
		t.Errorf("got the files %+v and the notes %q", files, r.notes)
	}
}

func TestAKeptColumnMayBeOmittedButNotNull(t *testing.T) {
	r := newSlotRig(t, "id long, v int not null", func(c *writer.SlotConfig) {
		upsertOnFirst(c)
		c.Spec.Kept = []int{2}
	})
	r.rows(put, named{"id": 1}, named{"id": 2, "v": nil}, named{"id": 3, "v": 3})
	r.expect("2:v", `1 null 0 0 3 0 "01"`, "3 3 0 0 3 1 null")
}
