package iceberg

import (
	"testing"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
)

// starve has rivals void two joins, and returns the reading that follows.
func (f *fixture) starve(s stream) (*contender, commit.View) {
	f.run(rowsOf("1,a", "2,b"))
	c := f.contend(s, 0)
	for range joinsPerTurn {
		view := testkit.Must(c.session.Load(f.ctx)).(*view)
		testkit.Must(view.prepare(f.ctx))
		f.run(upsert(commit.CopyOnWrite, "2,r"))
	}
	return c, testkit.Must(c.session.Load(f.ctx))
}

func TestRivalsWaitForACommitWhoseWorkTheyKeepVoiding(t *testing.T) {
	eachCatalog(t, func(t *testing.T, f *fixture) {
		c, view := f.starve(upsert(commit.CopyOnWrite, "1,x"))
		c.session.contention.longestPlan = time.Minute // so that the turn outlasts a slow test
		plan := testkit.Must(view.Plan(f.ctx))
		rival := f.Begin(f.stage(upsert(commit.CopyOnWrite, "2,last")))
		defer rival.Close()
		_, err := oneRound(f.ctx, rival)
		testkit.WantError(t, err, fault.Unavailable, c.session.job.StreamID+" has the turn")
		c.send(plan)
		testkit.Equal(t, "the property", f.table().Properties[turnProperty], "")
		testkit.Must(oneRound(f.ctx, rival))
		f.wantOwnRows("1,x", "2,last")
	})
}

func TestACommitThatHasLostForLongTakesATurn(t *testing.T) {
	f := embedded(t)
	f.run(rowsOf("1,a"))
	c := f.contend(rowsOf("2,b"), 0)
	for range attemptsPerTurn + 1 {
		c.attempt()
	}
	testkit.Equal(t, "the holder at first", f.table().turnHolder(), "")
	c.session.contention.since = time.Now().Add(-2 * patience)
	plan := c.attempt()
	testkit.Equal(t, "the holder", f.table().turnHolder(), c.session.job.StreamID)
	c.send(plan)
	f.wantOwnRows("1,a", "2,b")
}

func TestATurnEndsWhenItsLoadFails(t *testing.T) {
	f := embedded(t)
	c, _ := f.starve(upsert(commit.CopyOnWrite, "1,x"))
	f.run(rowsOf("1,twice"))
	_, err := oneRound(f.ctx, c.session)
	testkit.WantError(t, err, fault.Refused, "several rows")
	testkit.Equal(t, "the turns", c.session.contention.turns, 1)
	testkit.Equal(t, "the property", f.table().Properties[turnProperty], "")
}

func TestNobodyWaitsForATurnThatIsOverOrAbsurd(t *testing.T) {
	f := embedded(t)
	f.run(rowsOf("1,a"))
	for _, end := range []string{time.Now().Add(-time.Minute).Format(time.RFC3339), time.Now().Add(time.Hour).Format(time.RFC3339), "later"} {
		testkit.Check(t, f.changeProperties(f.ctx, f.table(), map[string]string{turnProperty: "dead until " + end}, nil))
		rival := f.Begin(f.stage(rowsOf("2,b")))
		testkit.Must(oneRound(f.ctx, rival))
		rival.Close()
		testkit.Equal(t, "the property", f.table().Properties[turnProperty], "")
	}
}
