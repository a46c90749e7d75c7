package simulation

import (
	"maps"
	"slices"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/statemachine"
)

// backups are those of a schedule that ends with a restore, of the store, of the catalog or of both.
type backups struct {
	wantStore, wantCatalog bool
	streams                []storedStream
	table                  *metadata.Table
	// storeRestored and catalogRestored say that it has happened.
	storeRestored, catalogRestored bool
}

// planBackups takes them at any two moments. Until then the store's is one from before the rivals' streams.
func (w *world) planBackups() {
	store, copyable := w.store.(*memoryStore)
	if !copyable || !w.restores || !w.oneIn(3) {
		return
	}
	b, draw := &w.backups, w.random.IntN(6)
	b.wantStore, b.wantCatalog = draw < 4, draw > 2
	b.streams, b.table = store.backUp(), w.catalog.table
	if !w.oneIn(5) {
		w.within(pick(&w.scheduler, 1, tickEvery, 3*tickEvery, 16*tickEvery), func() { b.streams = store.backUp() })
	}
	w.within(pick(&w.scheduler, 1, 6*tickEvery), func() { b.table = w.catalog.table })
}

// restore follows the manual: no process runs, and no request is on its way. It reports whether the schedule ended.
func (w *world) restore() bool {
	b := &w.backups
	if !b.wantStore && !b.wantCatalog {
		return true
	}
	w.trouble, w.mishaps = 0, 0
	for _, late := range w.queue {
		late.due = w.now
	}
	if !w.run(never) {
		return false
	}
	w.age()
	if b.wantStore {
		w.note("operator", "restore the store", "")
		w.store.(*memoryStore).restore(b.streams)
		clear(w.judge.doomed)
		clear(w.streamOf)
		b.storeRestored = true
	}
	if b.wantCatalog && w.mayRestore(b.table) {
		w.note("operator", "restore the catalog", "")
		w.catalog.table, w.catalog.version, b.catalogRestored = b.table, w.catalog.version+1, true
		w.judge.erase(b.table)
		w.age()
	}
	w.letLoose()
	for _, l := range slices.Clone(w.loads) {
		if l.label != "" && l.repeats == nil {
			w.within(8*tickEvery, func() { w.runAgain(l) })
		}
	}
	return w.run(never)
}

// age lets later loads and clean-up wipe out the tokens, snapshots and files of what came before.
func (w *world) age() {
	if w.catalog.table == nil {
		return
	}
	direct := w.connect(nil)
	for range pick(&w.scheduler, 0, 1, 2) {
		must(direct.commit(always, w.stage(&load{}, pick(&w.scheduler, w.operations...)).id(), 0))
	}
	switch w.random.IntN(4) {
	case 0:
		must(direct.maintain(always))
	case 1, 2:
		w.expireSnapshots()
	}
}

// mayRestore reports whether a backup is of the table that is there, and clean-up has left all its files.
func (w *world) mayRestore(backup *metadata.Table) bool {
	missing := func(location string) bool { _, err := w.bucket.get(location); return err != nil }
	return backup != nil && w.dropped == nil && !slices.ContainsFunc(backup.Snapshots, func(s *metadata.Snapshot) bool {
		return slices.ContainsFunc(w.judge.snapshots[s.ID].files, missing)
	})
}

// runAgain is a scheduler's second run of a labelled load. A stream that holds the label is resumed by others.
func (w *world) runAgain(l *load) {
	held := func(s statemachine.Stream) bool { return s.Label == l.label && s.HoldsLabel }
	if w.dropped == nil && !slices.ContainsFunc(w.streams(), held) {
		w.note("scheduler", "run a label again", l.id())
		w.startCommit(w.stage(&load{repeats: l, first: l.first, label: l.label}, l.spec.Operation).id())
	}
}

// erase takes the commits out of the record that a restored catalog lacks, so that their streams may apply again.
func (j *judge) erase(restored *metadata.Table) {
	maps.DeleteFunc(j.applied, func(_ string, landed *landing) bool {
		landed.erased = landed.sequence > restored.LastSequence
		return landed.erased
	})
}

// checkClaim holds what the table says of a stream that has succeeded against the commits that its rows come from.
func (j *judge) checkClaim(stream statemachine.Stream, landed *landing) {
	t := j.world.catalog.table
	// Another engine that moves the head and then expires snapshots can leave no evidence.
	if j.world.dropped != nil || j.headMoved && !landed.erased {
		return
	}
	standing := testkit.Must(j.world.connect(nil).target.CommitStatus(always, tableName, stream.ID, *decoded[commit.Result](stream.Result)))
	switch included := slices.Contains(j.head(t).past, landed); {
	case standing == commit.Expired && j.world.forgetful:
	case standing == commit.InEffect && !included:
		j.broken("a label lies: %s is said to stand, but the table has lost it", stream.ID)
	case standing != commit.InEffect && included:
		j.broken("a needless refusal: %s is in the table, but its standing is %d", stream.ID, standing)
	case landed.erased:
		j.world.note("judge", "find a commit lost", stream.ID)
	}
}

// checkCheckpoint compares the table's with the one that its rows call for.
func (j *judge) checkCheckpoint() {
	if j.world.catalog.table == nil || j.headMoved {
		return
	}
	found, want := j.world.checkpoint(), j.head(j.world.catalog.table)
	if string(found.Value) != want.checkpoint || found.Stale != want.stale {
		j.broken("the checkpoint is %s (stale: %t), but should be %s (%t)", found.Value, found.Stale, want.checkpoint, want.stale)
	}
}
