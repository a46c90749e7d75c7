package simulation

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/statemachine"
)

// mostLoads keeps mishaps that add loads from feeding on themselves.
const mostLoads = 6

// world is one schedule: a table, some loads, and all that befalls them.
type world struct {
	scheduler
	store   statemachine.Store
	catalog catalogServer
	bucket  bucket
	limits  *resource.Limits
	judge   *judge

	loads []*load
	// rivals are the loads that the schedule is about.
	rivals     []*load
	operations []commit.Operation
	// streamOf has the stream that a process is about, if there is one.
	streamOf map[*process]string
	// dropped is the table as it was when it was dropped, if it was.
	dropped *metadata.Table
	// mishaps is how many more may follow a commit.
	mishaps int
	// incremental lets loads move a checkpoint. forgetful makes the table keep few receipts.
	incremental, forgetful bool
	// restores says that the schedule may have one.
	restores bool
	backups  backups
}

// simulate runs a seed's schedule to its end, in the caller's synctest bubble.
func simulate(seed uint64, store statemachine.Store, restores bool) (trace []step, faults []string) {
	w := &world{store: store, restores: restores, limits: resource.New(0, 1, ""), bucket: bucket{files: map[string]file{}}, streamOf: map[*process]string{}}
	w.random, w.judge = rand.New(rand.NewPCG(seed, 0)), newJudge(w)
	w.setUp()
	w.letLoose()
	if !w.run(never) || !w.restore() || !w.calmDown() {
		w.judge.broken("stuck: the processes do not end")
		for _, p := range w.processes {
			p.kill()
		}
		w.run(never)
		return w.trace, w.judge.faults
	}
	for _, stream := range w.streams() {
		w.note("judge", "find "+w.judge.ended(stream), stream.ID)
	}
	w.judge.checkRows()
	w.judge.checkCheckpoint()
	return w.trace, w.judge.faults
}

func (w *world) streams() []statemachine.Stream {
	return testkit.Must(w.store.List(always, statemachine.Filter{}))
}

func (w *world) rivalStreams() []statemachine.Stream {
	return slices.DeleteFunc(w.streams(), func(s statemachine.Stream) bool { return w.loadOf(s.ID).first })
}

// setUp leaves the table missing, empty or with one row.
func (w *world) setUp() {
	w.catalog.swapsPointer, w.incremental, w.forgetful = w.oneIn(4), w.oneIn(4), w.oneIn(3)
	if !w.oneIn(8) {
		w.createTable()
		if w.oneIn(2) {
			must(w.connect(nil).commit(always, w.stage(&load{first: true}, commit.Append).id(), 0))
		}
	}
	w.operations = pick(&w.scheduler, []commit.Operation{commit.Append}, []commit.Operation{commit.Append, commit.Overwrite},
		[]commit.Operation{commit.Append, commit.Upsert, commit.Upsert, commit.Overwrite})
	w.planBackups()
	for range pick(&w.scheduler, 1, 1, 2, 2, 3) {
		w.addRival()
	}
}

func (w *world) addRival() *load {
	l := w.stage(&load{}, pick(&w.scheduler, w.operations...))
	w.rivals = append(w.rivals, l)
	return l
}

// design leaves out compression, since the decoder that all readers share cannot serve two synctest bubbles.
func (w *world) design() *commit.Table {
	table := testkit.Must(w.connect(nil).target.PlanTable(always, tableName, columns, ""))
	table.Properties["write.parquet.compression-codec"] = "uncompressed"
	if w.forgetful {
		table.Properties["lakeload.keep-receipts"] = "1"
	}
	return table
}

func (w *world) createTable() { must(w.connect(nil).target.CreateTable(always, w.design())) }

// letLoose spreads some mishaps over the schedule, and aims others at the moments when a commit is under way.
func (w *world) letLoose() {
	w.trouble, w.mishaps = pick(&w.scheduler, 0, 10, 20, 30), w.random.IntN(6)
	for _, stream := range slices.Backward(w.rivalStreams()) {
		w.within(pick(&w.scheduler, 1, 2, 6)*tickEvery, func() { w.startCommit(stream.ID) })
	}
	for range w.random.IntN(6) {
		w.within(8*tickEvery, func() { w.mishap(nil) })
	}
	// A retry and gc race for the files of whatever has failed by then.
	w.within(16*tickEvery, func() {
		if w.retryFailed() && w.oneIn(2) {
			w.command("gc", (*client).gc)
		}
	})
	w.onDoubt = func(from *process) {
		if id := w.streamOf[from]; id != "" && len(w.loads) < mostLoads && w.oneIn(3) {
			w.within(2, func() { w.harm(from, id) })
		}
	}
	w.onCommit = func(from *process) {
		for w.mishaps > 0 && !w.oneIn(3) {
			w.mishaps--
			w.within(pick(&w.scheduler, 5, tickEvery, 3*tickEvery), func() { w.mishap(from) })
		}
	}
}

func (w *world) command(name string, run func(*client, context.Context) error) *process {
	return w.start(name, func(ctx context.Context, p *process) error { return run(w.connect(p), ctx) })
}

func (w *world) commandOn(id, name string, run func(*client, context.Context, string) error) {
	w.streamOf[w.command(name+" "+id, func(c *client, ctx context.Context) error { return run(c, ctx, id) })] = id
}

func (w *world) startCommit(id string) {
	limit := pick(&w.scheduler, tick/2, 2*tick, 5*tick)
	w.commandOn(id, "commit", func(c *client, ctx context.Context, id string) error { return c.commit(ctx, id, limit) })
}

// mishap makes one thing happen, most likely to the victim or its stream. A nil victim stands for any process.
func (w *world) mishap(victim *process) {
	streams, rivals := w.streams(), w.rivalStreams()
	if len(rivals) == 0 {
		return
	}
	id := pick(&w.scheduler, rivals...).ID
	if victim == nil && len(w.processes) > 0 {
		victim = pick(&w.scheduler, w.processes...)
	}
	if own := w.streamOf[victim]; own != "" && w.oneIn(2) {
		id = own
	}
	switch draw := w.random.IntN(32); {
	case draw < 2:
		w.startCommit(id)
	case draw < 6:
		w.expireLeases()
		w.startCommit(id)
	case draw < 10:
		w.commandOn(id, "cancel", (*client).cancel)
	case draw < 12:
		w.retryFailed()
	case draw < 14:
		w.command("gc", (*client).gc)
	case draw < 15:
		w.command("gc", (*client).expireIdle)
	case draw < 16:
		w.command("maintain", (*client).maintain)
	case draw < 18:
		w.commandOn(pick(&w.scheduler, streams...).ID, "rollback", (*client).rollBack)
	case draw < 25:
		w.actAsAnotherEngine()
	case victim != nil:
		w.harm(victim, id)
	}
}

func (w *world) expireLeases() {
	w.note("clock", "let every lease expire", "")
	must(w.store.ShiftClock(always, time.Minute))
}

func (w *world) retryFailed() (found bool) {
	for _, stream := range w.streams() {
		if stream.State == statemachine.CommitFailed {
			found = true
			w.commandOn(stream.ID, "retry", (*client).retry)
		}
	}
	return found
}

func (w *world) harm(victim *process, id string) {
	switch w.random.IntN(5) {
	case 0:
		w.note(victim.name, "is interrupted", "")
		victim.interrupt()
	case 1:
		w.note(victim.name, "is killed", "")
		victim.kill()
	case 2:
		w.stall(victim)
	default:
		// The victim wakes to a stream that another has ended, and perhaps to a table that shows no trace of that.
		w.stall(victim)
		w.expireLeases()
		w.startCommit(id)
		w.at((w.now+victim.stalledUntil)/2, func() { w.startCommit(w.addRival().id()) })
		w.at(victim.stalledUntil-1, pick(&w.scheduler, w.expireSnapshots, w.actAsAnotherEngine))
	}
}

func (w *world) stall(victim *process) {
	w.note(victim.name, "stalls", "")
	victim.stalledUntil = w.now + 1 + w.random.IntN(12*tickEvery)
}

func (w *world) actAsAnotherEngine() {
	t := w.catalog.table
	switch {
	case t == nil:
	// A commit that creates a table has no defence against a drop: it cannot tell that from never having landed.
	case w.oneIn(8) && w.dropped == nil && !w.rivals[0].spec.Create:
		w.note("another engine", "drop the table", "")
		w.bucket.put(w.catalog.file(), nil)
		if w.dropped, w.catalog.table = t, nil; w.oneIn(2) {
			w.createTable()
		}
	case w.oneIn(2) && len(t.Snapshots) > 0:
		w.moveHead(pick(&w.scheduler, t.Snapshots...))
	default:
		w.expireSnapshots()
	}
}

// moveHead is another engine's rollback, or its way forward again. It takes no sequence number.
func (w *world) moveHead(to *metadata.Snapshot) {
	if t := w.catalog.table; t != nil && to != nil && t.Snapshot(to.ID) != nil && t.Head().ID != to.ID {
		w.note("another engine", "move the head", fmt.Sprint("to snapshot ", to.Sequence))
		w.judge.headMoved = true
		must(w.catalog.apply(metadata.SetRef(metadata.Main, metadata.Ref{SnapshotID: to.ID, Type: metadata.Branch})))
	}
}

// expireSnapshots is another engine's expiry of all but the head, with the files that only they needed.
func (w *world) expireSnapshots() {
	if t := w.catalog.table; t == nil || len(t.Snapshots) < 2 {
		return
	}
	w.note("another engine", "expire snapshots", "")
	var ids []int64
	for _, snapshot := range w.catalog.table.Snapshots {
		if snapshot != w.catalog.table.Head() {
			ids = append(ids, snapshot.ID)
		}
	}
	must(w.catalog.apply(metadata.RemoveSnapshots(ids)...))
	for _, id := range ids {
		for _, location := range slices.DeleteFunc(slices.Clone(w.judge.snapshots[id].files), w.judge.isLive) {
			w.bucket.remove(location)
		}
	}
}

// calmDown stops the faults, commits once more what has not ended, collects, and then lets the last requests arrive.
func (w *world) calmDown() bool {
	w.trouble, w.mishaps = 0, 0
	w.expireLeases()
	for _, stream := range w.streams() {
		if !stream.State.Final() {
			w.commandOn(stream.ID, "finish", func(c *client, ctx context.Context, id string) error { return c.commit(ctx, id, 0) })
		}
	}
	if !w.run(never) {
		return false
	}
	if w.oneIn(2) || w.backups.storeRestored {
		if err := w.connect(nil).gc(always); err != nil {
			w.judge.broken("gc fails: %v", err)
		}
	}
	return w.run(never + 1)
}
