package iceberg

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
)

// advancing moves the checkpoint "files" from where it is to a number, and logs that number.
func (f *fixture) advancing(to int, lines ...string) stream {
	change := &commit.CheckpointChange{Name: "files", Source: "s3://drop", Value: json.RawMessage(fmt.Sprint(to)), Entry: fmt.Append(nil, "file", to)}
	if checkpoints, _ := f.Checkpoints(f.ctx, f.name); len(checkpoints) > 0 {
		change.From = checkpoints[0].Version
	}
	return stream{rows: lines, checkpoint: change}
}

func (f *fixture) wantCheckpoint(want string) {
	f.t.Helper()
	var texts []string
	for _, c := range testkit.Must(f.Checkpoints(f.ctx, f.name)) {
		texts = append(texts, fmt.Sprintf("%s %s%s", c.Value, c.Log, map[bool]string{true: " stale"}[c.Stale]))
	}
	testkit.Equal(f.t, "the checkpoint", strings.Join(texts, "; "), want)
}

func (f *fixture) standing(c committed) commit.Status {
	return testkit.Must(f.CommitStatus(f.ctx, f.name, c.StreamID, *c.Result))
}

var keepNothing = commit.Maintenance{KeepFor: new(time.Duration(0))}

func TestCheckpointsMoveWithTheirCommits(t *testing.T) {
	eachCatalog(t, func(t *testing.T, f *fixture) {
		f.run(f.advancing(1, "1,a"))
		late := f.stage(f.advancing(9, "9,z"))
		empty := f.run(f.advancing(2))
		testkit.Equal(t, "the version", testkit.Must(f.Checkpoints(f.ctx, f.name))[0].Version, empty.SnapshotID)
		_, err := f.try(late)
		testkit.WantError(t, err, fault.CheckpointMoved, `"files"`)
		f.run(rowsOf("2,b"))
		f.maintain(keepNothing)
		f.wantCheckpoint("2 [file1 file2]")

		cleared := f.advancing(3)
		cleared.checkpoint.ClearLog = true
		f.run(cleared)
		f.wantCheckpoint("3 [file3]")
		reset := f.advancing(4)
		reset.checkpoint.Value = nil
		f.run(reset)
		f.wantCheckpoint("")
		f.run(rowsOf("3,c"))
		f.maintain(keepNothing)
		testkit.Equal(t, "the log entries left", len(f.table().recordNames(logPrefix)), 0)
	})
}

func TestAMissingLogEntryIsAnError(t *testing.T) {
	f := embedded(t)
	first := f.run(f.advancing(1))
	f.run(f.advancing(2))
	f.python(`table.transaction().remove_properties(args[0]).commit_transaction()`, logPrefix+first.SnapshotID)
	_, err := f.Checkpoints(f.ctx, f.name)
	testkit.WantError(t, err, fault.Unsupported, logPrefix+first.SnapshotID+" is missing")
}

func TestAnotherEnginesRollbackIsNoticedAlsoAfterExpiry(t *testing.T) {
	f := embedded(t)
	first, second := f.run(f.advancing(1, "1,a")), f.run(f.advancing(2, "2,b"))
	begun := f.stage(f.advancing(3, "3,c"))
	f.python(`table.manage_snapshots().rollback_to_snapshot(int(args[0])).commit()`, first.SnapshotID)
	_, err := f.try(begun)
	testkit.WantError(t, err, fault.CheckpointMoved, `"files"`)
	_, err = f.Rollback(f.ctx, f.name, commit.Rollback{Before: second.StreamID})
	testkit.WantError(t, err, fault.Refused, "another engine")
	testkit.Equal(t, "being undone in the history", testkit.Must(f.History(f.ctx, f.name))[1].Undone, true)
	for range 2 {
		testkit.Equal(t, "the first's standing", f.standing(first), commit.InEffect)
		testkit.Equal(t, "the second's standing", f.standing(second), commit.Lost)
		f.wantCheckpoint("2 [file1 file2] stale")
		f.run(rowsOf("4,d"))
		f.maintain(keepNothing)
	}
	f.run(f.advancing(5))
	f.wantCheckpoint("5 [file1 file2 file5]")
}

func TestRollbackRestoresRowsAndCheckpoints(t *testing.T) {
	eachCatalog(t, func(t *testing.T, f *fixture) {
		first := f.run(f.advancing(1, "1,a"))
		version := testkit.Must(f.Checkpoints(f.ctx, f.name))[0].Version
		replacing := f.advancing(2, "2,b")
		replacing.operation, replacing.checkpoint.ClearLog = commit.Overwrite, true
		second := f.run(replacing)
		f.python(`table.append(pa.table({"id": [3], "name": ["c"]}))`)
		third := f.run(f.advancing(3, "4,d"))
		f.maintain(commit.Maintenance{})
		inFlight := f.stage(rowsOf("5,e"))
		_, plan := f.plan(inFlight)

		rolledBack := testkit.Must(f.Rollback(f.ctx, f.name, commit.Rollback{Before: second.StreamID}))
		testkit.Equal(t, "what was undone", fmt.Sprint(rolledBack.Streams, rolledBack.Others), fmt.Sprint([]string{second.StreamID, third.StreamID}, 1))
		f.wantRows("1,a")
		f.wantTotals()
		f.wantCheckpoint("1 [file1]")
		testkit.Equal(t, "the version", testkit.Must(f.Checkpoints(f.ctx, f.name))[0].Version, version)
		testkit.Equal(t, "the fate of a commit in flight", f.fate(inFlight, plan.Intent()), commit.Dead)
		testkit.Equal(t, "the refs", len(f.table().Refs), 1)
		_, err := f.Rollback(f.ctx, f.name, commit.Rollback{Before: third.StreamID})
		testkit.WantError(t, err, fault.Refused, "undone already")

		f.run(f.advancing(6, "6,f"))
		f.maintain(keepNothing)
		testkit.Equal(t, "an undone stream's result", *f.commit(third.Job).Result, *third.Result)
		testkit.Equal(t, "the standings", [3]commit.Status{f.standing(first), f.standing(second), f.standing(third)}, [3]commit.Status{commit.InEffect, commit.Undone, commit.Undone})
		f.wantRows("1,a", "6,f")
		f.wantCheckpoint("6 [file1 file6]")
		_, err = f.Rollback(f.ctx, f.name, commit.Rollback{Before: first.StreamID})
		testkit.WantError(t, err, fault.NotFound, "expired")
	})
}

func TestRollbackOfTheFirstCommitEmptiesTheTable(t *testing.T) {
	eachCatalog(t, func(t *testing.T, f *fixture) {
		testkit.Must(f.Rollback(f.ctx, f.name, commit.Rollback{Before: f.run(f.advancing(1, "1,a")).StreamID}))
		f.wantRows()
		f.wantCheckpoint("")
		f.run(rowsOf("2,b"))
		f.wantRows("2,b")
	})
}

func TestRollbackDoesNotTakeAnExpiredParentForNone(t *testing.T) {
	f := embedded(t)
	first, second := f.run(rowsOf("1,a")), f.run(rowsOf("2,b"))
	f.python(`table.maintenance.expire_snapshots().by_id(int(args[0])).commit()`, first.SnapshotID)
	_, err := f.Rollback(f.ctx, f.name, commit.Rollback{Before: second.StreamID})
	testkit.WantError(t, err, fault.Refused, "before it has expired")
}

func TestRollbackLosesToAnExpiryOfItsParent(t *testing.T) {
	eachCatalog(t, func(t *testing.T, f *fixture) {
		f.run(rowsOf("1,a"))
		second := f.run(overwrite("", "2,b"))
		f.beforeCommit(func() { f.another().maintain(keepNothing) })
		_, err := f.Rollback(f.ctx, f.name, commit.Rollback{Before: second.StreamID})
		testkit.WantError(t, err, fault.Refused, "before it has expired")
		f.wantRows("2,b")
	})
}

func TestAnotherEngineMayBringBackWhatARollbackUndid(t *testing.T) {
	f := embedded(t)
	first, second := f.run(f.advancing(1, "1,a")), f.run(f.advancing(2, "2,b"))
	for _, undo := range []struct {
		from       committed
		checkpoint string
	}{{second, "1 [file1] stale"}, {first, "null [] stale"}} {
		testkit.Must(f.Rollback(f.ctx, f.name, commit.Rollback{Before: undo.from.StreamID}))
		begun := f.stage(f.advancing(2, "2,b"))
		f.python(`table.manage_snapshots().set_current_snapshot(int(args[0])).commit()`, second.SnapshotID)
		_, err := f.try(begun)
		testkit.WantError(t, err, fault.CheckpointMoved, `"files"`)
		f.wantCheckpoint(undo.checkpoint)
		testkit.Equal(t, "the standing", f.standing(second), commit.InEffect)
		testkit.Equal(t, "being undone in the history", testkit.Must(f.History(f.ctx, f.name))[1].Undone, false)
	}
	f.run(f.advancing(3))
	f.wantCheckpoint("3 [file3]")
	f.wantRows("1,a", "2,b")
}

func TestARefusalAfterALostReplyDoesNotSettleARollback(t *testing.T) {
	f := embedded(t)
	only := f.run(rowsOf("1,a"))
	answers := []error{fault.New(fault.Unavailable, "no answer"), fault.New(fault.Denied, "the credentials ran out")}
	var late func() error
	f.catalog = interceptor{f.catalog, func(send func() error) (answer error) {
		if late == nil {
			late = send
		}
		answer, answers = answers[0], answers[1:]
		return answer
	}}
	_, err := f.Rollback(f.ctx, f.name, commit.Rollback{Before: only.StreamID})
	testkit.WantError(t, err, fault.OutcomeUnknown, "credentials")
	testkit.Check(t, late())
	f.wantRows()
}

func TestTheRecordsOfANewerReleaseAreRefused(t *testing.T) {
	f := embedded(t)
	first := f.run(f.advancing(1))
	loaded := f.table()
	for _, texts := range []map[string]string{loaded.Properties, loaded.Head().Summary} {
		for name, text := range texts {
			texts[name] = strings.Replace(text, `"format_version":1`, `"format_version":3`, 1)
		}
	}
	_, err := loaded.header("files")
	testkit.WantError(t, err, fault.Unsupported, "newer release")
	_, err = loaded.findCommit(first.StreamID, first.StreamID)
	testkit.WantError(t, err, fault.Unsupported, "newer release")
	loaded.Properties[formatProperty] = "3"
	_, err = f.newTable(loaded.name, loaded.Table)
	testkit.WantError(t, err, fault.Unsupported, "newer release")
}
