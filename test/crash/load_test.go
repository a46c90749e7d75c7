//go:build linux

package crash

import (
	"context"
	"errors"
	"regexp"
	"testing"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/statemachine"
)

// first makes the table.
var (
	first = job{
		options:  engine.StreamOptions{Label: "first", Operation: commit.Append, Schema: columns("id long, name string"), Checkpoint: "files"},
		slots:    [][]row{{item(1, "a"), item(2, "b"), item(3, "c")}},
		position: 1,
	}
	afterFirst = content{`1, "a"; 2, "b"; 3, "c"`, "1 [1]"}

	appending = job{
		options:  engine.StreamOptions{Label: "night", Operation: commit.Append, Checkpoint: "files"},
		slots:    [][]row{{item(4, "d")}, {item(5, "e")}},
		position: 2,
	}
	afterAppend = content{`1, "a"; 2, "b"; 3, "c"; 4, "d"; 5, "e"`, "2 [1 2]"}

	evolving = job{
		options: engine.StreamOptions{Label: "night", Operation: commit.Append, Schema: columns("id long, name string, size int"), Evolve: true},
		slots:   [][]row{{{"id": 4, "name": "d", "size": 9}}},
	}
	afterEvolution = content{`1, "a", NULL; 2, "b", NULL; 3, "c", NULL; 4, "d", 9`, "1 [1]"}

	overwriting    = job{options: engine.StreamOptions{Label: "night", Operation: commit.Overwrite}, slots: [][]row{{item(4, "d")}}}
	afterOverwrite = content{`4, "d"`, "1 [1]"}

	afterUpsert = content{`1, "new"; 3, "c"; 4, "d"`, "1 [1]"}
)

func upserting(mode commit.MergeMode) job {
	return job{
		options: engine.StreamOptions{Label: "night", Operation: commit.Upsert, RecordKeys: []string{"id"}, MergeMode: mode},
		slots:   [][]row{{item(1, "new"), {"id": 2}, item(4, "d")}},
	}
}

// loadCase is a job that takes a table from old to new. Unless old is no table, first has run before it.
type loadCase struct {
	name     string
	newSite  func(*testing.T) *site
	job      job
	old, new content
	counts   commit.Counts
}

var upsertCounts = commit.Counts{Inserted: 1, Updated: 1, Deletes: 1, Deleted: 1}

var loadCases = []loadCase{
	{"postgres/create", onPostgres, first, content{}, afterFirst, commit.Counts{Inserted: 3}},
	{"postgres/append", onPostgres, appending, afterFirst, afterAppend, commit.Counts{Inserted: 2}},
	{"postgres/overwrite", onPostgres, overwriting, afterFirst, afterOverwrite, commit.Counts{Inserted: 1, Deleted: 3}},
	{"postgres/upsert", onPostgres, upserting(""), afterFirst, afterUpsert, upsertCounts},
	{"iceberg/create", onLake, first, content{}, afterFirst, commit.Counts{Inserted: 3}},
	{"iceberg/scattered", onScatteredLake, first, content{}, afterFirst, commit.Counts{Inserted: 3}},
	{"iceberg/append", onLake, appending, afterFirst, afterAppend, commit.Counts{Inserted: 2}},
	{"iceberg/evolve", onLake, evolving, afterFirst, afterEvolution, commit.Counts{Inserted: 1}},
	{"iceberg/overwrite", onLake, overwriting, afterFirst, afterOverwrite, commit.Counts{Inserted: 1, Deleted: 3}},
	{"iceberg/copy-on-write", onLake, upserting(commit.CopyOnWrite), afterFirst, afterUpsert, upsertCounts},
	{"iceberg/merge-on-read", onLake, upserting(commit.MergeOnRead), afterFirst, afterUpsert, upsertCounts},
}

func TestAKilledLoadIsResumed(t *testing.T) {
	crashLoads(t, killed, (*aftermath).resume, ".")
}

func TestAKilledLoadIsCancelled(t *testing.T) {
	crashLoads(t, killedSparingly, (*aftermath).cancel, "postgres/append|iceberg/(create|copy)")
}

func TestALoadIsResumedAfterAPowerLoss(t *testing.T) {
	crashLoads(t, powerLoss, (*aftermath).resume, "postgres/append|iceberg")
}

func TestALoadIsResumedAfterAPartialPowerLoss(t *testing.T) {
	crashLoads(t, partialLoss, (*aftermath).resume, "iceberg/(create|append|merge)")
}

// aftermath is what one crash of a load left.
type aftermath struct {
	*site
	loadCase
	told progress
	// stream is nil if the crash came before there was one.
	stream *engine.Stream
	client *engine.Client
}

// crashLoads has settle end the stream that each crash left, and say in which state.
// Without -full it takes only the cases that match quick.
func crashLoads(t *testing.T, f fate, settle func(*aftermath) statemachine.State, quick string) {
	t.Parallel()
	for _, c := range loadCases {
		if !isTaken(c.name, quick) {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			c.crashOn(c.newSite(t), f, settle)
		})
	}
}

func (c loadCase) crashOn(s *site, f fate, settle func(*aftermath) statemachine.State) {
	a := &aftermath{site: s, loadCase: c}
	if c.old != (content{}) {
		a.load(first)
	}
	a.atEveryPoint(f, s.seams, func(ctx context.Context, client *engine.Client) error {
		a.told = progress{}
		return c.job.run(ctx, client, &a.told)
	}, func(n int, succeeded bool) { a.carryOn(n, succeeded, settle) })
}

func isTaken(name, quick string) bool { return *full || regexp.MustCompile(quick).MatchString(name) }

func (a *aftermath) carryOn(n int, succeeded bool, settle func(*aftermath) statemachine.State) {
	var state statemachine.State
	var settled *node
	a.with(func(client *engine.Client) {
		if state = a.attach(client); succeeded {
			equal(a.t, "the state of a commit that was reported", state, statemachine.CommitSuccess)
		}
		a.wantContentOf(state)
		if a.stream != nil {
			a.passTime(client, time.Minute)
		}
		if state = settle(a); state == "" {
			return
		}
		settled = a.image()
		a.collect(client)
		a.wantExactFiles()
		a.wantContentOf(state)
	})
	if state == "" {
		return
	}
	a.askPyIceberg(n, a.contentOf(state))
	if a.bucket == nil {
		a.wantToOutlastPowerLoss(settled, state)
	}
}

// wantToOutlastPowerLoss fails if the second client relied on what the first wrote and never synced.
func (a *aftermath) wantToOutlastPowerLoss(settled *node, state statemachine.State) {
	check(a.t, a.drive.restore(settled.afterPowerLoss(nil)))
	a.with(func(client *engine.Client) {
		stream, err := client.AttachStream(a.t.Context(), a.told.streamID)
		check(a.t, err)
		a.client, a.stream = client, stream
		equal(a.t, "the state after a later power loss", a.state(), state)
		if a.isIceberg() {
			a.wantContentOf(state)
		}
	})
}

// attach finds the stream by its label, and returns its state, or "" if there is none.
func (a *aftermath) attach(client *engine.Client) statemachine.State {
	stream, err := client.AttachLabel(a.t.Context(), table, a.job.options.Label)
	if a.client, a.stream = client, stream; errors.Is(err, fault.NotFound) && a.told.streamID == "" {
		return ""
	}
	check(a.t, err)
	if a.told.streamID != "" {
		equal(a.t, "the stream that has the label", stream.ID(), a.told.streamID)
	}
	a.told.streamID = stream.ID()
	return a.state()
}

func (a *aftermath) state() statemachine.State {
	record, err := a.stream.Record(a.t.Context())
	check(a.t, err)
	return record.State
}

func (a *aftermath) contentOf(state statemachine.State) content {
	if state == statemachine.CommitSuccess {
		return a.new
	}
	return a.old
}

// wantContentOf holds the table to what a state says. Only COMMIT_SUBMITTED leaves that open.
func (a *aftermath) wantContentOf(state statemachine.State) {
	a.t.Helper()
	got := a.content(a.client)
	if state == statemachine.CommitSubmitted && got != a.old {
		// On PostgreSQL the dead client's commit may have landed between two queries.
		got, state = a.content(a.client), statemachine.CommitSuccess
	}
	equal(a.t, "the table of a stream that is "+string(state), got, a.contentOf(state))
}

// passTime moves the store's clock, by which leases end.
func (s *site) passTime(client *engine.Client, by time.Duration) {
	store, err := client.Store(s.t.Context(), false)
	check(s.t, err)
	check(s.t, store.ShiftClock(s.t.Context(), by))
}

func (a *aftermath) resume() statemachine.State {
	var again progress
	check(a.t, a.job.run(a.t.Context(), a.client, &again))
	if a.stream != nil {
		equal(a.t, "the stream that was resumed", again.streamID, a.stream.ID())
	}
	if again.kept < a.told.finished {
		a.t.Fatalf("%d slots were finished, and only %d still are", a.told.finished, again.kept)
	}
	// An OVERWRITE or an UPSERT that applied twice would leave the same rows, but other counts.
	equal(a.t, "counts", again.result.Counts, a.counts)
	equal(a.t, "the state after resuming", again.result.State, statemachine.CommitSuccess)
	a.told = again
	return again.result.State
}

func (a *aftermath) cancel() statemachine.State {
	if a.stream == nil {
		return ""
	}
	state, err := a.stream.Cancel(a.t.Context(), "its process died")
	// Nothing can fence a commit that creates an Iceberg table, so that one can only be finished.
	if errors.Is(err, fault.OutcomeUnknown) && a.old == (content{}) && a.isIceberg() {
		return a.resume()
	}
	check(a.t, err)
	if state != statemachine.CommitSuccess {
		equal(a.t, "the state after a cancel", state, statemachine.Cancelled)
	}
	return state
}
