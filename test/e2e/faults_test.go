package e2e

import (
	"cmp"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/proxy"
)

func (n *network) storm(seed uint64) {
	for i, server := range n.servers {
		server.SetPlan(proxy.Random(seed+uint64(i)<<32, 0.25))
	}
	for i, database := range n.databases {
		random := rand.New(rand.NewPCG(seed, uint64(i)))
		database.SetRule(func([]byte) proxy.Action {
			if random.IntN(25) > 0 {
				return proxy.Pass
			}
			return []proxy.Action{proxy.Slow, proxy.CutBefore, proxy.CutAfter}[random.IntN(3)]
		})
	}
}

// The loads have no label, so that only the exit status keeps a user from doubling or losing their rows.
func TestThroughAFailingNetworkEveryLoadSaysWhetherItApplied(t *testing.T) {
	t.Parallel()
	serverSites.each(t, func(t *testing.T, newSite func(*testing.T) *site) {
		s, n := newSite(t).proxied()
		var want []string
		for round := 0; round < 4 || want == nil || !n.allFailed(); round++ {
			testkit.Equal(t, "the loads get nowhere", round > 50, false)
			rows := s.items("rows.csv", 10*round, 10)
			n.storm(*firstSeed*100 + uint64(round))
			o := s.loading([]string{"", upsertByID}[round%2] + "rows.csv --commit-timeout 3s").wait()
			n.calm()
			if s.applied(o) {
				want = append(want, rows...)
			}
		}
		s.wantSettled(want)
	})
}

// applied does what a load's exit status asks for, and returns whether its ten rows are then said to be in the table.
func (s *site) applied(o outcome) bool {
	s.t.Helper()
	s.t.Logf("exit status %d, %s %s", o.exit, o.State, o.Error.Code)
	if o.exit == 3 {
		s.outliveLeases()
		o = s.command("stream", "commit", o.StreamID).wait()
	}
	if o.exit == 0 {
		testkit.Equal(s.t, "rows inserted", o.Rows.Inserted, 10)
	} else if o.exit != 1 || o.Error.Code == "internal" {
		s.t.Fatalf("exit status %d:\n%s", o.exit, o.text)
	}
	return o.exit == 0
}

func (s *site) wantSettled(want []string) {
	s.t.Helper()
	// A service would run any job that a load left submitted while it claimed to have failed.
	testkit.Equal(s.t, "submitted streams", len(s.command("stream", "list", "--only", "commit_submitted").succeeds().Streams), 0)
	s.command("gc").succeeds()
	s.wantRows(want...)
}

// outage makes the catalog or target take its nth request without answering, and refuse all later ones.
// It returns the count of requests.
func (n *network) outage(nth int64) *atomic.Int64 {
	seen := new(atomic.Int64)
	phase := func() int { return 1 + cmp.Compare(seen.Add(1), nth) }
	if len(n.databases) > 1 {
		n.databases[1].SetRule(func([]byte) proxy.Action { return []proxy.Action{proxy.Pass, proxy.CutAfter, proxy.CutBefore}[phase()] })
	} else {
		n.servers[1].SetPlan(func(*http.Request) proxy.Fault {
			return []proxy.Fault{proxy.None, proxy.FailApplied, proxy.Refuse}[phase()]
		})
	}
	return seen
}

func TestAnOutageDuringTheCommitIsNeverTakenForAFailure(t *testing.T) {
	t.Parallel()
	serverSites.each(t, func(t *testing.T, newSite func(*testing.T) *site) {
		s, n := newSite(t).proxied()
		want := slices.Concat(s.items("first.csv", 0, 10), s.items("rows.csv", 10, 10))
		s.load("first.csv")
		requests := n.outage(math.MaxInt64)
		s.load("rows.csv")
		// Going back from a load's last request meets its commit applied, then on its way, and then not yet sent.
		unknown := 0
		for back, exit := int64(0), 0; unknown < 2 && exit != 1; back++ {
			testkit.Equal(t, "there are requests left to fail", back < requests.Load(), true)
			rows := s.items("rows.csv", 20+10*int(back), 10)
			n.outage(requests.Load() - back)
			o := s.loading("rows.csv --commit-timeout 200ms").wait()
			n.calm()
			if exit = o.exit; exit == 3 {
				unknown++
			}
			if s.applied(o) {
				want = append(want, rows...)
			}
		}
		testkit.Equal(t, "an outage met a commit", unknown > 0, true)
		s.wantSettled(want)
	})
}

func (n *network) allFailed() bool {
	all := true
	for _, server := range n.servers {
		all = all && server.Faults.Load() > 0
	}
	for _, database := range n.databases {
		all = all && database.Faults.Load() > 0
	}
	return all
}
