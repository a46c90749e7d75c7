// Package model runs seeded sequences of loads, rollbacks and maintenance through the Go API, and holds the table to a
// plain map after each: its counts, Lakeload's own scan, and what PyIceberg or PostgreSQL itself reads.
package model

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/lakeload/lakeload/bulkload"
	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/testkit/pyiceberg"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

// Step is a kind of step.
type Step int

// The steps.
const (
	Append Step = iota
	Upsert
	Overwrite
	OverwritePartition
	OverwriteDynamic
	Rollback
	Maintain
)

var everyStep = []Step{Append, Append, Upsert, Upsert, Upsert, Upsert, Upsert, Overwrite, OverwritePartition, OverwriteDynamic, Rollback, Maintain}

// Setup says where a run takes place and what it may do.
type Setup struct {
	// Config's Workers and Memory are ignored: the run varies them. S3 is reached by the process's environment.
	Config bulkload.Config
	// Table must not exist yet.
	Table string
	// Reader opens the same catalog in PyIceberg. Without one, an Iceberg table is only checked by our own scan.
	Reader pyiceberg.Catalog
	// UpsertOptions go with the commit of every UPSERT, to name an engine.
	UpsertOptions bulkload.CommitOptions
	// Steps are drawn from with equal chances, so one may be repeated. The default is all of them.
	// Those that the target or the table's partitioning do not allow are left out.
	Steps []Step
	// Length is the number of steps after the first load. The default is 20.
	Length int
}

// run is one sequence.
type run struct {
	Setup
	generator
	t       testing.TB
	clients []*bulkload.Client
	admin   *engine.Client
	want    table
	// undoable are the commits that a rollback can still reach, oldest first.
	undoable []snapshot
}

type snapshot struct {
	streamID string
	before   table
}

// Run runs the sequence that a seed gives, and logs each step. Three seeds in a row cover every partitioning.
func Run(t testing.TB, setup Setup, seed uint64) {
	t.Helper()
	t.Logf("seed %d", seed)
	r := &run{Setup: setup, t: t, want: table{}}
	r.Rand, r.layout = rand.New(rand.NewPCG(seed, 0)), []layout{flat, byRegion, byRegionAndID}[seed%3]
	r.open()
	if r.postgres() && r.layout != flat {
		r.layout = byRegion
		r.createPartitionedTable()
	}
	steps := r.allowedSteps()
	r.load(pick(&r.generator, r.append(r.want), r.overwrite(r.want, Overwrite)))
	r.verify()
	for range cmp.Or(r.Length, 20) {
		r.take(pick(&r.generator, steps...))
		r.verify()
	}
}

func (r *run) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *run) postgres() bool { return r.Config.Target != "" }

func (r *run) open() {
	c := r.Config
	for _, workers := range []int{1, 2, 8} {
		c.Workers, c.Memory = workers, int64(workers)*resource.MinMemory
		client, err := bulkload.Open(r.t.Context(), c)
		r.check(err)
		r.t.Cleanup(func() { r.check(client.Close()) })
		r.clients = append(r.clients, client)
	}
	var err error
	r.admin, err = engine.Open(engine.Config{
		Lake: c.Lake, State: c.State, Catalog: c.Catalog, CatalogName: c.CatalogName, Warehouse: c.Warehouse,
		Database: c.Target, Staging: c.Staging, TempDir: c.TempDir,
	})
	r.check(err)
	r.t.Cleanup(func() { r.check(r.admin.Close()) })
}

func (r *run) allowedSteps() []Step {
	steps := r.Steps
	if steps == nil {
		steps = everyStep
	}
	return slices.DeleteFunc(slices.Clone(steps), func(step Step) bool {
		switch step {
		case OverwritePartition:
			return r.layout == flat && !r.postgres()
		case OverwriteDynamic:
			return r.layout == flat
		default:
			return r.postgres() && (step == Rollback || step == Maintain)
		}
	})
}

func (r *run) take(step Step) {
	switch step {
	case Append:
		r.load(r.append(r.want))
	case Upsert:
		modes := []bulkload.MergeMode{bulkload.CopyOnWrite, bulkload.MergeOnRead}
		if r.postgres() {
			modes = []bulkload.MergeMode{""}
		}
		r.load(r.upsert(modes))
	case Rollback:
		r.rollback()
	case Maintain:
		r.maintain()
	default:
		r.load(r.overwrite(r.want, step))
	}
}

func (r *run) rollback() {
	if len(r.undoable) == 0 {
		return
	}
	first := max(0, len(r.undoable)-1-r.IntN(3))
	r.t.Logf("rollback of %d loads", len(r.undoable)-first)
	done, err := r.admin.Rollback(r.t.Context(), r.Table, commit.Rollback{Before: r.undoable[first].streamID})
	r.check(err)
	if len(done.Streams) != len(r.undoable)-first {
		r.t.Fatalf("the rollback undid %q", done.Streams)
	}
	r.want, r.undoable = r.undoable[first].before, r.undoable[:first]
}

// maintain removes every file that it can, at once, so that one too many shows in the next scan.
func (r *run) maintain() {
	var options commit.Maintenance
	if r.oneIn(2) {
		options.KeepFor, r.undoable = new(time.Duration(0)), nil
	}
	done, err := r.admin.Maintain(r.t.Context(), r.Table, options)
	r.check(err)
	collected, err := r.admin.GC(r.t.Context())
	r.check(err)
	r.t.Logf("maintenance: %+v, gc: %+v", done, collected)
}

func (r *run) verify() {
	var scanned []string
	r.check(r.admin.Scan(r.t.Context(), r.Table, rows.Selection{}, func(schema.Schema) error { return nil }, func(batch *rows.Batch) error {
		scanned = append(scanned, randomrows.Lines(batch)...)
		return nil
	}))
	r.compare("our scan", scanned)
	switch {
	case r.postgres():
		r.compare("PostgreSQL", r.selectAll())
	case r.Reader != nil:
		r.compare("PyIceberg", r.Reader.Read(r.t, r.Table).Lines())
	}
}

func (r *run) compare(reader string, got []string) {
	if diff := randomrows.Diff(randomrows.Sorted(got), r.want.lines()); diff != "" {
		r.t.Fatalf("%s differs from the model: %s", reader, diff)
	}
}
