package mirror

import (
	"flag"
	"fmt"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

var largeRows = flag.Int("rows", 400_000, "the rows of the large transaction")

// within runs a mirror, which must succeed in so many MiB.
func (s *site) within(mebibytes int, flags string) report {
	s.t.Helper()
	c := s.mirroring(fmt.Sprintf("--memory %dMiB %s", mebibytes, flags))
	c.Start()
	peak := c.Peak()
	if s.t.Logf("%s: %d MiB", flags, peak); peak > mebibytes || peak == 0 && runtime.GOOS == "linux" {
		s.t.Errorf("it took %d MiB of %d", peak, mebibytes)
	}
	return s.ends(c, 0)
}

// killWhileStaging calls meanwhile once the run has begun to stage the table's rows, and then ends it.
func (s *site) killWhileStaging(meanwhile func()) {
	folders := func() int {
		return len(testkit.Must(filepath.Glob(filepath.Join(s.folder, "lake/warehouse/m*/t*/data/*"))))
	}
	before, c := folders(), s.mirroring("--memory 256MiB")
	c.Start()
	for deadline := time.Now().Add(testkit.Patience); folders() == before; time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatal("the run stages nothing")
		}
	}
	meanwhile()
	s.kill(c)
}

func TestALargeTransactionAndKills(t *testing.T) {
	t.Parallel()
	s := siteOn(t, services.PrivatePostgres(t, services.Logical...), "--capture log")
	totals := func() string {
		return s.python(`
import pyarrow.compute as pc
rows = catalog.load_table("m.t").scan(selected_fields=("id", "v")).to_arrow()
print(rows.num_rows, pc.sum(rows["id"]), pc.sum(rows["v"]))`)
	}
	const sourceTotals = "select concat_ws(' ', count(*), sum(id), sum(v)) from t"
	s.sql("create table t (id int primary key, v int, note text); insert into t select g, 0, md5(g::text) from generate_series(1, 100000) g")

	commit := s.begin("insert into t values (-1, 5)")
	go func() {
		time.Sleep(300 * time.Millisecond)
		commit()
	}()
	s.killWhileStaging(func() {
		s.sql("insert into t values (-2, 7)", "update t set v = 1 where id = 5", "delete from t where id = 6")
	})
	s.run("", 0)
	before := totals()
	testkit.Equal(t, "after a killed first copy", before, s.value(sourceTotals))

	s.sql(fmt.Sprintf("insert into t select g, g %% 7, md5(g::text) from generate_series(100001, %d) g", 100000+*largeRows))
	s.killWhileStaging(func() {})
	if now := totals(); now != before && now != s.value(sourceTotals) {
		t.Errorf("a killed run has left a part of the transaction: %s", now)
	}
	s.within(256, "")
	testkit.Equal(t, "after the large transaction", totals(), s.value(sourceTotals))

	s.sql("update t set v = v + 1 where id % 100 = 0; delete from t where id % 1000 = 1")
	s.within(128, "--capture scan")
	testkit.Equal(t, "after a comparison", totals(), s.value(sourceTotals))
}

func TestTwoHundredSmallTables(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--capture log")
	for i := range 200 {
		s.sql(fmt.Sprintf("create table t%d (id int primary key, v text); insert into t%[1]d values (%[1]d, 'a')", i))
	}
	testkit.Equal(t, "the tables", len(s.within(512, "").Tables), 200)
	s.sql("update t7 set v = 'b'")
	testkit.Equal(t, "the one that has changed", s.within(512, "").of("t7"), "committed by log +0 ~1 -0")
	testkit.Equal(t, "the last", s.rows("t199", "id,v"), "199 a")
}
