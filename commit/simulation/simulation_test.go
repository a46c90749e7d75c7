package simulation

import (
	"database/sql/driver"
	"flag"
	"fmt"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"modernc.org/sqlite"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/statemachine"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	schedules = flag.Uint64("schedules", 500, "how many seeds to run; a twentieth of them run on SQLite too")
	showTrace = flag.Bool("trace", false, "print every schedule, not only one that fails")
)

func TestMain(m *testing.M) {
	// This gives the real store the bubble's clock.
	sqlite.MustRegisterScalarFunction("unixepoch", 1, func(*sqlite.FunctionContext, []driver.Value) (driver.Value, error) {
		return time.Now().Unix(), nil
	})
	// Little is live, so by default the collector would run all the time.
	debug.SetGCPercent(1000)
	m.Run()
}

func inMemory() statemachine.Store { return &memoryStore{} }

func onSQLite() statemachine.Store {
	return testkit.Must(statemachine.Open(always, ":memory:", statemachine.Options{}))
}

// runSeed ends the test if the schedule breaks a promise.
func runSeed(t *testing.T, seed uint64, open func() statemachine.Store, restores bool) (trace []step) {
	var faults []string
	synctest.Test(t, func(*testing.T) {
		store := open()
		defer store.Close()
		trace, faults = simulate(seed, store, restores)
	})
	if len(faults) > 0 {
		t.Fatalf("seed %d:\n%sseed %[1]d breaks a promise: %[3]s", seed, spell(trace), strings.Join(faults, "\n"))
	}
	if *showTrace {
		fmt.Printf("seed %d:\n%s", seed, spell(trace))
	}
	return trace
}

func spell(trace []step) string {
	var text strings.Builder
	for _, step := range trace {
		fmt.Fprintln(&text, step)
	}
	return text.String()
}

// eachSeed spreads so many seeds over the cores, and stops at the first failure.
func eachSeed(t *testing.T, count uint64, test func(t *testing.T, seed uint64)) {
	var taken atomic.Uint64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			t.Run("worker", func(worker *testing.T) {
				for n := taken.Add(1); n <= count && !t.Failed(); n = taken.Add(1) {
					test(worker, *firstSeed+n-1)
				}
			})
		})
	}
	workers.Wait()
}

// milestones are steps that a run must get to, or else it proves less than it seems to. An empty outcome stands for any.
var milestones = []step{
	{what: "find COMMIT_SUCCESS"}, {what: "find COMMIT_FAILED"}, {what: "find CANCELLED"}, {what: "find untraceable"},
	{what: "land a load"}, {what: "land a fence"}, {what: "land a rollback"}, {what: "land a compact"},
	{what: "late commit", outcome: "ok"}, {what: "late commit", outcome: "unavailable"}, {what: "commit", outcome: "ok, reply lost"},
	{what: "record an intent", outcome: "fenced"}, {what: "record an intent", outcome: "cancelled"}, {what: "retry", outcome: "ok"},
	{what: "move the head"}, {what: "expire snapshots"}, {what: "delete files", outcome: "ok"}, {what: "is killed"},
	{what: "restore the store"}, {what: "restore the catalog"}, {what: "correct", outcome: "ok"}, {what: "run a label again"},
	{what: "find COMMIT_FAILED label_conflict"}, {what: "find COMMIT_FAILED checkpoint_moved"}, {what: "find a commit lost"},
}

func TestSchedulesKeepThePromise(t *testing.T) {
	var mu sync.Mutex
	reached := map[string]int{}
	eachSeed(t, *schedules, func(t *testing.T, seed uint64) {
		trace := runSeed(t, seed, inMemory, true)
		mu.Lock()
		defer mu.Unlock()
		for _, m := range milestones {
			count := 0
			if slices.ContainsFunc(trace, func(s step) bool {
				return strings.HasPrefix(s.what, m.what) && (m.outcome == "" || s.outcome == m.outcome)
			}) {
				count = 1
			}
			reached[m.what+" "+m.outcome] += count
		}
	})
	const enoughForAll = 500
	for _, name := range slices.Sorted(maps.Keys(reached)) {
		if t.Logf("%7d schedules: %s", reached[name], name); reached[name] == 0 && *schedules >= enoughForAll && !t.Failed() {
			t.Errorf("no schedule got to: %s", name)
		}
	}
}

// Equal traces also show that a seed is one schedule, whatever the goroutines and the random ids do.
// These schedules have no restore, since a SQLite store in memory has no file to copy.
func TestTheRealStoreGivesTheSameSchedules(t *testing.T) {
	eachSeed(t, max(*schedules/20, 1), func(t *testing.T, seed uint64) {
		if actual, simulated := runSeed(t, seed, onSQLite, false), runSeed(t, seed, inMemory, false); !slices.Equal(actual, simulated) {
			t.Fatalf("the stores differ. Seed %d on SQLite:\n%s\nand in memory:\n%s", seed, spell(actual), spell(simulated))
		}
	})
}
