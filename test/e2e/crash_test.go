//go:build unix

package e2e

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/proxy"
	"github.com/lakeload/lakeload/internal/testkit/pyiceberg"
)

// killAndRerun loads one label after another. kill ends each first run a little later than the last, until one gets
// to its end; the same command must then leave every row once.
func (s *site) killAndRerun(kill func(p *process, round int)) {
	want := s.items("first.csv", 0, 1)
	s.load("first.csv")
	for round, killed := 0, true; killed; round++ {
		want = append(want, s.items("rows.csv", 1000*(round+1), 1000)...)
		words := fmt.Sprint("rows.csv --label night-", round)
		p := s.loading(words)
		kill(p, round)
		killed = !p.ProcessState.Exited()
		s.outliveLeases()
		testkit.Equal(s.t, "rows inserted", s.load(words).Rows.Inserted, 1000)
	}
	s.command("gc").succeeds()
	s.wantRows(want...)
}

func TestALoadKilledAtAnyMomentAppliesOnce(t *testing.T) {
	t.Parallel()
	onLake(t).killAndRerun(func(p *process, round int) {
		select {
		case <-p.start().Ended:
		case <-time.After(time.Duration(round*round) * time.Millisecond):
			p.Kill()
		}
	})
}

func TestALoadKilledAtAnyRequestAppliesOnce(t *testing.T) {
	t.Parallel()
	const stride = 19
	serverSites.each(t, func(t *testing.T, newSite func(*testing.T) *site) {
		s, n := newSite(t).proxied()
		s.killAndRerun(func(p *process, round int) {
			var left atomic.Int64
			left.Store(int64(round*stride) + int64(*firstSeed%stride) + 1)
			due := make(chan struct{})
			// The server gets the request only when its sender is dead.
			count := func() {
				if left.Add(-1) == 0 {
					close(due)
					<-p.Ended
				}
			}
			for _, database := range n.databases {
				database.SetRule(func([]byte) proxy.Action { count(); return proxy.Pass })
			}
			for _, server := range n.servers {
				server.SetPlan(func(*http.Request) proxy.Fault { count(); return proxy.None })
			}
			select {
			case <-p.start().Ended:
			case <-due:
				p.Kill()
			}
			n.calm()
		})
	})
}

// twoSlots writes a.parquet and b.parquet, the first with a hole that makes it large enough for a slot of its own.
func (s *site) twoSlots() {
	pyiceberg.Run(s.t, `
		for name, id in ("a", 1), ("b", 2):
			pq.write_table(pa.table({"id": [id, 0]}), f"{args[0]}/{name}.parquet")`, s.folder)
	path := filepath.Join(s.folder, "a.parquet")
	content := testkit.ReadFile(s.t, path)
	footer := content[len(content)-8-int(binary.LittleEndian.Uint32(content[len(content)-8:])):]
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	testkit.Check(s.t, err)
	defer file.Close()
	_, err = file.WriteAt(footer, 256<<20)
	testkit.Check(s.t, err)
}

func TestAResumedLoadKeepsItsFinishedSlots(t *testing.T) {
	t.Parallel()
	const words = "a.parquet b.parquet --label night --where id>0 --load-time-column at"
	s := onSQLCatalog(t)
	s.twoSlots()
	first := s.loading(words)
	s.holdUploads(first, ".parquet", 1)
	for !slices.Contains(s.status("night").Slots, slot{Attempt: 1, Finished: true}) {
		testkit.Equal(t, "the first load has ended", first.hasEnded(), false)
	}
	first.Kill()
	s.wantNoTable()
	// This once, the claim runs out by the real clock.
	s.loading(words, "--workers", "1").succeeds("resuming", `"filtered":2`)
	slots := s.status("night").Slots
	testkit.Equal(t, "attempts at two slots", slots[0].Attempt+slots[1].Attempt, 3)
	loadTime := strings.TrimPrefix(s.rows()[0], "1, ")
	s.wantRows("1, "+loadTime, "2, "+loadTime)
}

func (p *process) hasEnded() bool {
	select {
	case <-p.Ended:
		return true
	default:
		return false
	}
}

func TestASecondLoadLeavesALiveOneAlone(t *testing.T) {
	t.Parallel()
	s := onSQLCatalog(t)
	want, first := s.items("rows.csv", 0, 10), s.loading("rows.csv --label night")
	g := s.holdUploads(first, ".parquet", 0)
	second := s.loading("rows.csv --label night").exits(3, "is running")
	g.open()
	testkit.Equal(t, "the stream that the second load named", second.StreamID, first.succeeds().StreamID)
	s.wantRows(want...)
}

func TestAnAbandonedLoadOfOtherInputIsReplaced(t *testing.T) {
	t.Parallel()
	s := onSQLCatalog(t)
	s.items("rows.csv", 0, 10)
	first := s.loading("rows.csv --label night")
	s.holdUploads(first, ".parquet", 0)
	abandoned := s.status("night").StreamID
	first.Kill()
	s.outliveLeases()
	want := s.items("rows.csv", 10, 5)
	s.loading("rows.csv --label night").succeeds("replacing")
	testkit.Equal(t, "the first stream", s.command("stream", "status", abandoned).succeeds().State, "CANCELLED")
	s.wantRows(want...)
}

func TestCtrlCSaysWhereThingsStand(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		flags, heldAt, state, says string
		exit                       int
	}{
		"staging":              {"", ".parquet", "CANCELLED", "the table is unchanged", 1},
		"staging with a label": {"--label night", ".parquet", "CREATED", "run the same command again", 1},
		"committing":           {"", ".avro", "COMMIT_SUBMITTED", "loader stream commit", 3},
	} {
		t.Run(name, func(t *testing.T) {
			s := onSQLCatalog(t)
			want, p := s.items("rows.csv", 0, 10), s.loading("rows.csv "+c.flags)
			s.holdUploads(p, c.heldAt, 0)
			testkit.Check(t, p.Process.Signal(os.Interrupt))
			stopped := p.exits(c.exit, c.says)
			testkit.Equal(t, "state", stopped.State, c.state)
			s.wantNoTable()
			if c.exit == 3 {
				s.command("stream", "commit", stopped.StreamID).succeeds()
			} else {
				s.load("rows.csv " + c.flags)
			}
			s.wantRows(want...)
		})
	}
}

// under makes a process start through a shell script, which ends by running it.
func (p *process) under(launcher []string, script string) *process {
	p.Args = slices.Concat(launcher, []string{"sh", "-c", script + ` && exec "$@"`, "sh"}, p.Args)
	p.Path, p.Err = exec.LookPath(p.Args[0])
	return p
}

func TestAFullDiskChangesNothing(t *testing.T) {
	t.Parallel()
	// A private mount hides the folder's files, which an APPEND does not read, and goes with its process.
	private := []string{"unshare", "--map-root-user", "--mount"}
	cramp, cause := func(p *process, folder string) *process {
		return p.under(private, "mount -t tmpfs -o size=64k tmpfs "+folder)
	}, "no space left"
	if exec.Command(private[0], append(private[1:], "mount", "-t", "tmpfs", "tmpfs", t.TempDir())...).Run() != nil {
		t.Log("mounting is not allowed here, so a limit on the size of files stands in for the disk")
		cramp, cause = func(p *process, _ string) *process { return p.under(nil, "ulimit -f 1000") }, "too large"
	}
	s := onLake(t)
	pyiceberg.Run(t, `
		import random
		pq.write_table(pa.table({"id": range(2000), "item": [random.Random(i).randbytes(1000).hex() for i in range(2000)]}), args[0])`,
		filepath.Join(s.folder, "large.parquet"))
	testkit.Check(t, os.MkdirAll(filepath.Join(s.config.Lake, "warehouse"), 0o755))
	cramp(s.loading("large.parquet"), "lake/warehouse").exits(1, cause, "warehouse")
	s.wantNoTable()

	want := s.items("small.csv", -5, 5)
	s.load("small.csv")
	data := strings.TrimPrefix(s.python("print(table.location())"), "file://") + "/data"
	cramp(s.loading("large.parquet --label night"), data).exits(1, cause, data)
	s.wantRows(want...)
	s.load("large.parquet --label night")
	testkit.Equal(t, "rows", len(s.rows()), 2005)
}
