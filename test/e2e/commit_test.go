package e2e

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/proxy"
)

func TestFourProcessesMakeOneSnapshot(t *testing.T) {
	t.Parallel()
	s := onLake(t)
	before := s.items("first.csv", 0, 3)
	s.load("first.csv")
	id := s.command("stream", "create", "--table", s.table, "--writers", "4").succeeds().StreamID
	after := before
	var writers []*process
	for slot := range 4 {
		name := fmt.Sprint(slot, ".csv")
		after = append(after, s.items(name, 1000*(slot+1), 1000)...)
		writers = append(writers, s.command("stream", "write", id, "--slot", strconv.Itoa(slot), name))
	}
	allSucceed(writers...)
	s.wantRows(before...)
	commits := allSucceed(s.command("stream", "commit", id), s.command("stream", "commit", id))
	testkit.Equal(t, "the second committer's snapshot", commits[1].SnapshotID, commits[0].SnapshotID)
	testkit.Equal(t, "rows inserted", commits[0].Rows.Inserted, 4000)
	s.wantRows(after...)
	s.wantSnapshots(2)
}

// The processes also race to create the lake, the state store's tables and the catalog's.
func TestEightProcessesRaceToCreateATableAndAllLand(t *testing.T) {
	everywhere(t, func(t *testing.T, newSite func(*testing.T) *site) {
		s := newSite(t)
		var want []string
		rounds := 1
		if s.config.Lake != "" {
			rounds++ // The second finds the table there.
		}
		for round := range rounds {
			var loads []*process
			for i := 8 * round; i < 8*(round+1); i++ {
				name := fmt.Sprint(i, ".csv")
				want = append(want, s.items(name, 10*i, 10)...)
				loads = append(loads, s.loading(name+[]string{"", " --label " + name}[i%2]))
			}
			allSucceed(loads...)
			s.command("gc").succeeds()
			s.wantRows(want...)
		}
		s.wantSnapshots(8 * rounds)
	})
}

func TestRacingLoadsOfOneLabelApplyOnce(t *testing.T) {
	everywhere(t, func(t *testing.T, newSite func(*testing.T) *site) {
		s := newSite(t)
		want := s.items("rows.csv", 0, 10)
		var loads []*process
		for range 4 {
			loads = append(loads, s.loading("rows.csv --label night").start())
		}
		for _, p := range loads {
			// 3 is for a load that saw another at work.
			if o := p.wait(); o.exit != 0 && o.exit != 3 {
				t.Fatalf("exit status %d:\n%s", o.exit, o.text)
			}
		}
		s.wantRows(want...)
		s.wantSnapshots(1)
	})
}

func TestACommitWhoseReplyIsLostSucceedsOnce(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]proxy.Fault{"dropped": proxy.DropReply, "503": proxy.FailApplied, "late": proxy.Late, "repeated": proxy.Repeat} {
		t.Run(name, func(t *testing.T) {
			s, n := onRESTCatalog(t).proxied()
			catalog := n.servers[1]
			var want []string
			// The first commit creates the table.
			for i, label := range []string{"night-6", "night-7"} {
				want = append(want, s.items("rows.csv", 2*i, 2)...)
				catalog.SetPlan(proxy.Once(fault, isCommit))
				testkit.Equal(t, "state", s.load("rows.csv --label", label).State, "COMMIT_SUCCESS")
				testkit.Equal(t, "faults", catalog.Faults.Load(), int64(i+1))
				n.calm()
				testkit.Equal(t, "the rerun", s.load("rows.csv --label", label).Status, "already_committed")
				s.command("gc").succeeds()
				s.wantRows(want...)
				s.wantSnapshots(i + 1)
			}
		})
	}
}

func TestACommitThatMeetsAConflictBuildsOnItsRival(t *testing.T) {
	t.Parallel()
	s := onRESTCatalog(t)
	g := s.newGate(s.config.Catalog, 0, isCommit)
	s.load(s.file("1.csv", "id", "1"))
	slow := s.loading(s.file("2.csv", "id", "2"), "--catalog", g.url).start()
	g.await(slow)
	rival := s.load(s.file("3.csv", "id", "3"))
	g.open()
	ours := slow.succeeds()
	s.wantRows("1", "2", "3")
	testkit.Equal(t, "head and parent", s.python("head = table.current_snapshot(); print(head.snapshot_id, head.parent_snapshot_id)"),
		ours.SnapshotID+" "+rival.SnapshotID)
}
