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
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/statemachine"
)

// scenario is work other than a labelled load, which takes a table from old to new.
type scenario struct {
	work     func(context.Context, *engine.Client) error
	old, new content
	// carryOn is what an operator does after the crash. It must leave the table as final, and no stray file.
	carryOn func(client *engine.Client, found content)
	final   content
}

// crashScenario has prepare set each site up, once first has made its table.
func crashScenario(t *testing.T, newSite func(*testing.T) *site, seams []string, prepare func(*site) scenario) {
	t.Parallel()
	fates := map[string]fate{"killed": killedSparingly, "power loss": powerLoss}
	if *full {
		fates["partial power loss"] = partialLoss
	}
	for name, f := range fates {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			newSite(t).crashScenario(f, seams, prepare)
		})
	}
}

func (s *site) crashScenario(f fate, seams []string, prepare func(*site) scenario) {
	s.load(first)
	c := prepare(s)
	s.atEveryPoint(f, seams, c.work, func(n int, succeeded bool) {
		s.with(func(client *engine.Client) {
			found := s.content(client)
			if succeeded || found != c.old {
				testkit.Equal(s.t, "the table after the crash", found, c.new)
			}
			c.carryOn(client, found)
			testkit.Equal(s.t, "the table in the end", s.content(client), c.final)
			s.wantExactFiles()
		})
		s.askPyIceberg(n, c.final)
	})
}

func TestGCOnIceberg(t *testing.T) {
	crashScenario(t, onLake, []string{"state.db", "/warehouse/"}, collecting)
}

func TestGCOnPostgres(t *testing.T) {
	crashScenario(t, onPostgres, []string{"state.db", "/staging/"}, collecting)
}

// beforeIcebergCommit matches a point at which a commit has written all of its files, and the catalog knows nothing of it.
var beforeIcebergCommit = regexp.MustCompile(`^after rename .*\.metadata\.json$|^before the catalog gets ("UPDATE|POST) `)

// collecting finds a commit that took two attempts, a stream that was abandoned, and one that is yet to commit.
func collecting(s *site) scenario {
	// Unlike a load, a commit of writers leaves all of its files to gc.
	ctx, upsert := s.t.Context(), upserting.withWriters()
	image, point, _ := s.crash(func(ctx context.Context, client *engine.Client) error {
		return s.runJob(ctx, client, upsert, &progress{})
	},
		func(point string, _ weight) bool { return beforeIcebergCommit.MatchString(point) })
	testkit.Equal(s.t, "the first attempt died", point != afterTheEnd, s.isIceberg())
	testkit.Check(s.t, s.drive.restore(image))
	live := job{label: "live", files: twoFiles[1:]}.withWriters()
	s.with(func(client *engine.Client) {
		s.passTime(client, time.Minute)
		s.finish(client, upsert)
		_, err := s.stage(ctx, client, live.labelled("abandoned"), &progress{})
		testkit.Check(s.t, err)
		s.passTime(client, 49*time.Hour)
		_, err = s.stage(ctx, client, live, &progress{})
		testkit.Check(s.t, err)
	})
	return scenario{
		work: func(ctx context.Context, client *engine.Client) error {
			_, err := client.GC(ctx)
			return err
		},
		old: afterUpsert, new: afterUpsert,
		carryOn: func(client *engine.Client, _ content) {
			testkit.Equal(s.t, "the rows of the live stream that were read again", s.finish(client, live).read, 0)
			s.collect(client)
		},
		final: content{afterUpsert.rows + `; 5, "e"`, afterUpsert.checkpoint},
	}
}

func TestAnUnlabelledLoadOnIceberg(t *testing.T) {
	crashScenario(t, onLake, []string{"state.db", "catalog.db", "/warehouse/"}, loadingNewFiles)
}

func TestAnUnlabelledLoadOnPostgres(t *testing.T) {
	skipUnlessFull(t)
	crashScenario(t, onPostgres, []string{"state.db", "PostgreSQL", "/staging/"}, loadingNewFiles)
}

// loadingNewFiles is a load that only its checkpoint keeps from loading a file twice. The next run makes a new stream.
func loadingNewFiles(s *site) scenario {
	ctx, incremental := s.t.Context(), job{flags: appending.flags, files: twoFiles[:1]}
	var died progress
	after := content{afterFirst.rows + `; 4, "d"`, afterFirst.checkpoint + " 2.csv"}
	return scenario{
		work: func(ctx context.Context, client *engine.Client) error {
			return s.runJob(ctx, client, incremental, &died)
		},
		old: afterFirst, new: after, final: after,
		carryOn: func(client *engine.Client, _ content) {
			s.passTime(client, time.Minute)
			var again progress
			err := s.runJob(ctx, client, incremental, &again)
			if errors.Is(err, fault.CheckpointMoved) && !s.isIceberg() {
				// The dead client's commit has landed in the meantime.
				again, err = s.finish(client, incremental), nil
			}
			testkit.Check(s.t, err)
			if died.streamID != "" {
				// An operator who commits the dead load's stream all the same must not get its rows again.
				stream, err := client.AttachStream(ctx, died.streamID)
				testkit.Check(s.t, err)
				late := s.commit(ctx, stream)
				testkit.Equal(s.t, "the dead load's stream committed", late.Err() == nil, again.report.Status == load.NoChanges)
			}
			s.passTime(client, 49*time.Hour)
			s.collect(client)
		},
	}
}

func TestRetry(t *testing.T) {
	crashScenario(t, onLake, []string{"state.db", "catalog.db", "/warehouse/"}, retrying)
}

// retrying finds an OVERWRITE that its guard has failed.
func retrying(s *site) scenario {
	ctx, guarded := s.t.Context(), overwriting.with("max-delete=0%")
	var failed progress
	s.with(func(client *engine.Client) {
		testkit.Equal(s.t, "the guard refused", errors.Is(s.runJob(ctx, client, guarded, &failed), fault.Refused), true)
		testkit.Equal(s.t, "state", failed.report.State, statemachine.CommitFailed)
	})
	retry := func(ctx context.Context, client *engine.Client) error {
		stream, err := client.AttachStream(ctx, failed.streamID)
		if err == nil {
			stream, err = stream.Retry(ctx)
		}
		if err == nil {
			err = s.commit(ctx, stream, "max-delete=100%").Err()
		}
		return err
	}
	return scenario{work: retry, old: afterFirst, new: afterOverwrite, final: afterOverwrite, carryOn: func(client *engine.Client, _ content) {
		s.passTime(client, time.Minute)
		testkit.Check(s.t, retry(ctx, client))
		history, err := client.History(ctx, s.table())
		testkit.Check(s.t, err)
		testkit.Equal(s.t, "commits", len(history), 2)
		s.collect(client)
	}}
}

func TestRollback(t *testing.T) {
	crashScenario(t, onLake, []string{"catalog.db", "/warehouse/"}, func(s *site) scenario {
		s.load(appending)
		rollBack := func(ctx context.Context, client *engine.Client) error {
			_, err := client.Rollback(ctx, s.table(), commit.Rollback{Before: appending.label})
			return err
		}
		return scenario{work: rollBack, old: afterAppend, new: afterFirst, final: afterAppend, carryOn: func(client *engine.Client, found content) {
			if found == afterAppend {
				testkit.Check(s.t, rollBack(s.t.Context(), client))
			}
			// The label is free, so the same load brings its rows back.
			s.finish(client, appending)
			s.maintainDaysLater(client)
		}}
	})
}

func TestMaintain(t *testing.T) {
	crashScenario(t, onLake, []string{"catalog.db", "/warehouse/"}, func(s *site) scenario {
		s.load(upserting.with("merge-mode=merge-on-read"))
		return scenario{work: s.maintain, old: afterUpsert, new: afterUpsert, final: afterUpsert, carryOn: func(client *engine.Client, _ content) {
			s.maintainDaysLater(client)
			history, err := client.History(s.t.Context(), s.table())
			testkit.Check(s.t, err)
			testkit.Equal(s.t, "snapshots, and the files of the first", []int64{int64(len(history)), history[0].Files}, []int64{1, 1})
		}}
	})
}

func (s *site) maintain(ctx context.Context, client *engine.Client) error {
	_, err := client.Maintain(ctx, s.table(), commit.Maintenance{KeepFor: new(time.Duration(0)), OrphanAge: 72 * time.Hour})
	return err
}

// maintainDaysLater removes what a rollback or maintenance left, which is no stream's and so not for gc.
func (s *site) maintainDaysLater(client *engine.Client) {
	then := time.Now().Add(-4 * 24 * time.Hour)
	s.eachStoredFile(func(path string) { testkit.Check(s.t, os.Chtimes(path, then, then)) })
	testkit.Check(s.t, s.maintain(s.t.Context(), client))
}
