//go:build linux

package crash

import (
	"context"
	"errors"
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit/options"
	"github.com/lakeload/lakeload/statemachine"
)

// chore is work other than a load, which takes a table from old to new.
type chore struct {
	work     func(context.Context, *engine.Client) error
	old, new content
	// carryOn is what an operator does after the crash. It must leave the table as final, and no stray file.
	carryOn func(client *engine.Client, found content)
	final   content
}

// crashChore has prepare set each site up, once first has made its table.
func crashChore(t *testing.T, newSite func(*testing.T) *site, seams []string, prepare func(*site) chore) {
	t.Parallel()
	fates := map[string]fate{"killed": killedSparingly, "power loss": powerLoss}
	if *full {
		fates["partial power loss"] = partialLoss
	}
	for name, f := range fates {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			newSite(t).crashChore(f, seams, prepare)
		})
	}
}

func (s *site) crashChore(f fate, seams []string, prepare func(*site) chore) {
	s.load(first)
	c := prepare(s)
	s.atEveryPoint(f, seams, c.work, func(n int, succeeded bool) {
		s.with(func(client *engine.Client) {
			found := s.content(client)
			if succeeded || found != c.old {
				equal(s.t, "the table after the crash", found, c.new)
			}
			c.carryOn(client, found)
			equal(s.t, "the table in the end", s.content(client), c.final)
			s.wantExactFiles()
		})
		s.askPyIceberg(n, c.final)
	})
}

func TestGCOnIceberg(t *testing.T) {
	crashChore(t, onLake, []string{"state.db", "/warehouse/"}, collecting)
}

func TestGCOnPostgres(t *testing.T) {
	crashChore(t, onPostgres, []string{"state.db", "/staging/"}, collecting)
}

// beforeIcebergCommit matches a point at which a commit has written all of its files, and the catalog knows nothing of it.
var beforeIcebergCommit = regexp.MustCompile(`^after rename .*\.metadata\.json$|^before the catalog gets ("UPDATE|POST) `)

// collecting finds a commit that took two attempts, a stream that was abandoned, and one that is yet to commit.
func collecting(s *site) chore {
	ctx, upsert := s.t.Context(), upserting("")
	image, point, _ := s.crash(func(ctx context.Context, client *engine.Client) error { return upsert.run(ctx, client, &progress{}) },
		func(point string, _ weight) bool { return beforeIcebergCommit.MatchString(point) })
	equal(s.t, "the first attempt died", point != afterTheEnd, s.isIceberg())
	check(s.t, s.drive.restore(image))
	live := job{options: engine.StreamOptions{Label: "live", Operation: commit.Append}, slots: [][]row{{item(5, "e")}}}
	s.with(func(client *engine.Client) {
		s.passTime(client, time.Minute)
		check(s.t, upsert.run(ctx, client, &progress{}))
		_, err := live.labelled("abandoned").stage(ctx, client, &progress{})
		check(s.t, err)
		s.passTime(client, 49*time.Hour)
		_, err = live.stage(ctx, client, &progress{})
		check(s.t, err)
	})
	return chore{
		work: func(ctx context.Context, client *engine.Client) error {
			_, err := client.GC(ctx)
			return err
		},
		old: afterUpsert, new: afterUpsert,
		carryOn: func(client *engine.Client, _ content) {
			var told progress
			check(s.t, live.run(ctx, client, &told))
			equal(s.t, "the live stream's finished slots", told.kept, 1)
			s.collect(client)
		},
		final: content{afterUpsert.rows + `; 5, "e"`, afterUpsert.checkpoint},
	}
}

func TestRetry(t *testing.T) {
	crashChore(t, onLake, []string{"state.db", "catalog.db", "/warehouse/"}, retrying)
}

// retrying finds an OVERWRITE that its guard has failed.
func retrying(s *site) chore {
	ctx, guarded := s.t.Context(), overwriting
	guarded.options.Commit.MaxDelete = new(0.0)
	var failed progress
	s.with(func(client *engine.Client) {
		equal(s.t, "the guard refused", errors.Is(guarded.run(ctx, client, &failed), fault.Refused), true)
		equal(s.t, "state", failed.result.State, statemachine.CommitFailed)
	})
	retry := func(ctx context.Context, client *engine.Client) error {
		stream, err := client.AttachStream(ctx, failed.streamID)
		if err == nil {
			stream, err = stream.Retry(ctx)
		}
		if err == nil {
			_, err = stream.Commit(ctx, options.Of(t, "max-delete=100%"), engine.WaitOptions{})
		}
		return err
	}
	return chore{work: retry, old: afterFirst, new: afterOverwrite, final: afterOverwrite, carryOn: func(client *engine.Client, _ content) {
		s.passTime(client, time.Minute)
		check(s.t, retry(ctx, client))
		history, err := client.History(ctx, table)
		check(s.t, err)
		equal(s.t, "commits", len(history), 2)
		s.collect(client)
	}}
}

func TestRollback(t *testing.T) {
	crashChore(t, onLake, []string{"catalog.db", "/warehouse/"}, func(s *site) chore {
		s.load(appending)
		rollBack := func(ctx context.Context, client *engine.Client) error {
			_, err := client.Rollback(ctx, table, appending.options.Label)
			return err
		}
		return chore{work: rollBack, old: afterAppend, new: afterFirst, final: afterAppend, carryOn: func(client *engine.Client, found content) {
			if found == afterAppend {
				check(s.t, rollBack(s.t.Context(), client))
			}
			// The label is free, so the same load brings its rows back.
			check(s.t, appending.run(s.t.Context(), client, &progress{}))
			s.maintainDaysLater(client)
		}}
	})
}

func TestMaintain(t *testing.T) {
	crashChore(t, onLake, []string{"catalog.db", "/warehouse/"}, func(s *site) chore {
		s.load(upserting(commit.MergeOnRead))
		return chore{work: maintain, old: afterUpsert, new: afterUpsert, final: afterUpsert, carryOn: func(client *engine.Client, _ content) {
			s.maintainDaysLater(client)
			history, err := client.History(s.t.Context(), table)
			check(s.t, err)
			equal(s.t, "snapshots, and the files of the first", []int64{int64(len(history)), history[0].Files}, []int64{1, 1})
		}}
	})
}

func maintain(ctx context.Context, client *engine.Client) error {
	_, err := client.Maintain(ctx, table, commit.Maintenance{KeepFor: new(time.Duration(0)), OrphanAge: 72 * time.Hour})
	return err
}

// maintainDaysLater removes what a rollback or maintenance left, which is no stream's and so not for gc.
func (s *site) maintainDaysLater(client *engine.Client) {
	then := time.Now().Add(-4 * 24 * time.Hour)
	s.eachStoredFile(func(path string) { check(s.t, os.Chtimes(path, then, then)) })
	check(s.t, maintain(s.t.Context(), client))
}
