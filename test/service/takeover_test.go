//go:build unix

package service

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

// cluster is servers that share a PostgreSQL store and load into a database, where a lock can hold a commit still.
type cluster struct {
	t                     *testing.T
	folder, state, target string
	database              *pgx.Conn
}

func newCluster(t *testing.T, schedule string) *cluster {
	c := &cluster{t: t, folder: t.TempDir(), state: services.Postgres(t), target: services.Postgres(t)}
	c.database = services.Connect(t, c.target)
	_, err := c.database.Exec(t.Context(), "create table first (id bigint); create table orders (id bigint)")
	testkit.Check(t, err)
	testkit.WriteFile(t, c.folder, "rows.csv", "id\n1\n2\n3\n")
	testkit.WriteFile(t, c.folder, "lakeload.yaml", `
syncs:
  nightly:
    schedule: "`+schedule+`"
    tables:
      - {table: public.first, source: rows.csv}
      - {table: public.orders, source: rows.csv}
`)
	return c
}

const rarely = "0 0 29 2 *"

func (c *cluster) serve(more ...string) *server {
	return serve(c.t, c.folder, append([]string{"serve", "--state", c.state, "--target", c.target, "--staging", "staging"}, more...)...)
}

func (c *cluster) count(from string) (count int) {
	c.t.Helper()
	testkit.Check(c.t, c.database.QueryRow(c.t.Context(), "select count(*) from "+from).Scan(&count))
	return count
}

func (c *cluster) wantRows(table string, want int) {
	c.t.Helper()
	if got := c.count(table); got != want {
		c.t.Errorf("%s has %d rows, want %d", table, got, want)
	}
}

// during runs begin, and then interrupt once a commit to the orders is under way and held up.
func (c *cluster) during(begin, interrupt func()) {
	lock, err := services.Connect(c.t, c.target).Begin(c.t.Context())
	testkit.Check(c.t, err)
	_, err = lock.Exec(c.t.Context(), "lock table orders in exclusive mode")
	testkit.Check(c.t, err)
	begin()
	testkit.Eventually(c.t, "the commit", func() bool {
		return c.count("pg_locks join pg_database d on d.oid = database where datname = current_database() and not granted") > 0
	})
	interrupt()
	testkit.Check(c.t, lock.Rollback(c.t.Context()))
}

var endings = map[string]func(*server){"killed": (*server).kill, "stopped": (*server).stop}

func TestACommitIsTakenOver(t *testing.T) {
	t.Parallel()
	for name, end := range endings {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, rarely)
			first := c.serve("--grace", "100ms")
			stream := "/v1/streams/" + first.call("POST", "/v1/streams", `{"table": "public.orders"}`).StreamID
			first.call("PUT", stream+"/slots/0", "id\n1\n2\n3\n")
			c.during(func() { first.call("POST", stream+"/commit?wait=false", "") }, func() { end(first) })
			c.wantRows("orders", 0)
			second := c.serve()
			testkit.Eventually(t, "the takeover", func() bool { return strings.Contains(second.log(), `"resumed":true`) })
			if got := second.call("POST", stream+"/commit", ""); got.Status != "already_committed" {
				t.Errorf("the commit gives %+v", got)
			}
			c.wantRows("orders", 3)
		})
	}
}

func TestARunIsTakenOver(t *testing.T) {
	t.Parallel()
	for name, end := range endings {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, rarely)
			first, second := c.serve("--grace", "100ms"), c.serve()
			var run string
			c.during(func() { run = first.call("POST", "/v1/syncs/nightly/runs", "").ID }, func() {
				if status, text, _ := second.try("POST", "/v1/syncs/nightly/runs", nil); status != 409 {
					t.Errorf("a run that would overlap got %d %s", status, text)
				}
				end(first)
			})
			testkit.Eventually(t, "the takeover", func() bool { return second.call("GET", "/v1/runs/"+run, "").Status == "succeeded" })
			c.wantRows("first", 3)
			c.wantRows("orders", 3)
		})
	}
}

func TestTwoServersRunEachScheduledTimeOnce(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "@every 1s")
	first, second := c.serve(), c.serve()
	testkit.Eventually(t, "some runs", func() bool { return c.count("orders") >= 12 })
	first.stop()
	second.stop()
	testkit.WriteFile(t, c.folder, "lakeload.yaml", "syncs: {nightly: {tables: [{table: public.orders, source: rows.csv}]}}")
	runs, times := c.serve().call("GET", "/v1/syncs/nightly/runs", "").Runs, map[string]bool{}
	for _, run := range runs {
		if times[run.Scheduled] || run.Status != "succeeded" {
			t.Errorf("run %+v is a second one for its time, or did not succeed", run)
		}
		times[run.Scheduled] = true
	}
	c.wantRows("orders", 3*len(times))
}
