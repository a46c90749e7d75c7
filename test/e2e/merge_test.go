package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/pyiceberg"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

var mergeModes = []string{"copy-on-write", "merge-on-read"}

const upsertByID = "--mode upsert --key id "

func TestUpsertCases(t *testing.T) {
	t.Parallel()
	run := func(name string, test func(s *site)) { t.Run(name, func(t *testing.T) { test(onLake(t)) }) }
	run("a stored NULL is updated", func(s *site) {
		s.load(s.file("a.csv", "id,n", "1,", "2,50"))
		s.load(upsertByID + s.file("b.csv", "id,n", "1,30", "2,"))
		s.wantRows("1, 30", "2, NULL")
	})
	for _, workers := range []string{"1", "8"} {
		run("a repeated key, with workers "+workers, func(s *site) {
			s.load(s.file("a.csv", "id,v", "5,old"))
			s.load(upsertByID+s.file("b.csv", "id,v", "5,p", "6,q", "5,r", "6,s"), "--workers", workers)
			s.wantRows(`5, "r"`, `6, "s"`)
		})
	}
	run("a rewrite keeps earlier deletes", func(s *site) {
		s.load(s.file("a.csv", "id,v", "10,a", "20,b", "30,c"))
		s.load(upsertByID + "--merge-mode merge-on-read --delete-when op=del " + s.file("b.csv", "id,v,op", "10,,del"))
		s.load(upsertByID + "--merge-mode copy-on-write " + s.file("c.csv", "id,v", "20,z"))
		s.wantRows(`20, "z"`, `30, "c"`)
	})
	run("a decimal key stored as INT32", func(s *site) {
		s.load(s.file("a.csv", "price,v", "-3.20,a", "8.15,b"), "--schema", "price decimal(9,2), v string")
		s.load("--mode upsert --key price " + s.file("b.csv", "price,v", "8.15,c"))
		s.wantRows(`-3.20, "a"`, `8.15, "c"`)
		randomrows.EqualLines(s.t, s.reader.Scan(s.t, s.table, pyiceberg.Scan{Filter: "price = 8.15"}).Lines(), []string{`8.15, "c"`})
	})
	run("columns match by field id", func(s *site) {
		s.load(s.file("a.csv", "id,hue,memo", "1,red,m1", "2,blue,m2"))
		s.python(`
from pyiceberg.types import StringType
table.update_schema().rename_column("hue", "tint").delete_column("memo").commit()
table.update_schema().add_column("memo", StringType()).commit()`)
		s.load(upsertByID + s.file("b.csv", "id,tint,memo", "2,green,m9"))
		s.wantRows(`1, "red", NULL`, `2, "green", "m9"`)
	})
}

func TestADynamicOverwriteRefusesAFileOfAnOlderLayout(t *testing.T) {
	t.Parallel()
	s := onLake(t)
	s.load(s.file("a.csv", "shop,channel,n", "s1,web,1", "s1,till,2"), "--partition-by", "shop")
	older := s.python(`
table.update_spec().add_identity("channel").commit()
print(table.scan().plan_files()[0].file.file_path.removeprefix("file://"))`)
	words := "--mode overwrite --dynamic " + s.file("b.csv", "shop,channel,n", "s1,web,9")
	s.loading(words).exits(1, older, "table maintain")
	s.wantRows(`"s1", "web", 1`, `"s1", "till", 2`)
	s.command("table", "maintain", s.table).succeeds()
	s.load(words)
	s.wantRows(`"s1", "web", 9`, `"s1", "till", 2`)
}

func TestHoursBefore1970(t *testing.T) {
	t.Parallel()
	s := onLake(t)
	s.load(s.file("a.csv", "ts", "1969-12-31T22:40:00Z", "1969-12-31T23:40:00Z", "1970-01-01T00:20:00Z"), "--partition-by", "hour(ts)")
	testkit.Equal(t, "partitions", s.python("print(sorted(task.file.partition[0] for task in table.scan().plan_files()))"), "[-2, -1, 0]")
	testkit.Equal(t, "rows before 1970", s.reader.Scan(t, s.table, pyiceberg.Scan{Filter: "ts < '1970-01-01T00:00:00+00:00'"}).Rows.Len, 2)
}

func TestUpsertIntoATableThatPyIcebergWroteAndChanged(t *testing.T) {
	t.Parallel()
	for _, mode := range mergeModes {
		t.Run(mode, func(t *testing.T) {
			s := onSQLCatalog(t)
			s.reader.Run(t, `
				from pyiceberg.types import LongType
				append(catalog, args[0], pa.table({"key": [1, 2, 3], "hue": ["red", "blue", "pink"]}))
				table = catalog.load_table(args[0])
				table.update_schema().rename_column("key", "id").rename_column("hue", "tint").add_column("n", LongType()).commit()
				table.update_spec().add_identity("tint").commit()
				table.append(pa.table({"id": [4, 5], "tint": ["red", "grey"], "n": [40, 50]}))`, s.table)
			changes := s.file("b.csv", "id,tint,n,op", "2,green,20,put", "3,,,del", "4,blue,41,put", "6,red,60,put")
			rows := s.load(upsertByID+changes, "--delete-when", "op=del", "--merge-mode", mode).Rows
			testkit.Equal(t, "read, inserted, updated and deleted", fmt.Sprint(rows), "{4 1 2 1}")
			s.wantRows(`1, "red", NULL`, `2, "green", 20`, `4, "blue", 41`, `5, "grey", 50`, `6, "red", 60`)
		})
	}
}

func TestABadMergeIsNamedAndChangesNothing(t *testing.T) {
	t.Parallel()
	siteKinds{"lake": onLake, "PostgreSQL": onPostgres}.each(t, func(t *testing.T, newSite func(*testing.T) *site) {
		s := newSite(t)
		first := s.file("first.csv", "id,region,weight", "1,eu,0.5", "7007,eu,1.5", "7007,us,2.5")
		if s.reader != nil {
			first += " --partition-by region"
		}
		s.load(first)
		before := s.rows()
		for _, c := range []struct {
			words, row string
			exit       int
			mentions   []string
		}{
			{upsertByID, ",eu,1", 1, []string{"bad.csv, line 3", `"id"`, "NULL"}},
			{upsertByID + "--order-by weight", "2,eu,NaN", 1, []string{"bad.csv, line 3", `"weight"`, "NaN"}},
			{"--mode upsert --key weight", "2,eu,1", 1, []string{`"weight"`, "double"}},
			{"--mode upsert --key sku", "2,eu,1", 1, []string{`"sku"`}},
			{"--mode overwrite --partition region=eu", "2,us,1", 1, []string{"bad.csv, line 3", "region"}},
			{upsertByID, "7007,eu,1", 1, []string{"7007"}},
		} {
			s.loading(c.words, s.file("bad.csv", "id,region,weight", "1,eu,9", c.row)).exits(c.exit, c.mentions...)
		}
		s.wantRows(before...)
		s.wantSnapshots(1)
	})
}

func TestRacingUpsertsOfOneKeyLeaveOneRow(t *testing.T) {
	everywhere(t, func(t *testing.T, newSite func(*testing.T) *site) {
		s := newSite(t)
		var loads []*process
		for i := range 4 {
			words := upsertByID + "--order-by seq " + s.file(fmt.Sprint(i, ".csv"), "id,seq", fmt.Sprint("1,", i))
			if s.reader != nil {
				words += " --merge-mode " + mergeModes[i%2]
			}
			loads = append(loads, s.loading(words))
		}
		inserted := 0
		for _, o := range allSucceed(loads...) {
			inserted += o.Rows.Inserted
		}
		testkit.Equal(t, "rows inserted", inserted, 1)
		s.wantRows("1, 3")
	})
}

// In each race the first process has planned its commit, and is held at its first manifest while the second commits.
// The result must be that of the second and then the first.
func TestRacesEndAsIfOneCameAfterTheOther(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ held, rival, want string }{
		{"upsert", "other upsert", "1u 3a 4a 5u"},
		{"upsert", "append", "1u 3a 4a 5u 6p"},
		{"upsert", "overwrite", "1u 5u 7o"},
		{"upsert", "maintain", "1u 3a 4a 5u"},
		{"maintain", "upsert", "1u 3a 4a 5u"},
		{"overwrite", "upsert", "2o 7o"},
	} {
		for _, mode := range mergeModes {
			t.Run(fmt.Sprintf("%s held during %s, %s", c.held, c.rival, mode), func(t *testing.T) {
				t.Parallel()
				s := onSQLCatalog(t)
				s.load(s.file("a.csv", "id,v", "1,a", "2,a", "3,a"))
				s.load(s.file("b.csv", "id,v", "4,a"))
				upsert := upsertByID + "--delete-when v=gone --merge-mode " + mode
				processes := map[string]*process{
					"upsert":       s.loading(upsert, s.file("u.csv", "id,v", "1,u", "2,gone", "5,u")),
					"other upsert": s.loading(upsert, s.file("r.csv", "id,v", "1,r", "2,r", "5,r")),
					"append":       s.loading(s.file("p.csv", "id,v", "5,p", "6,p")),
					"overwrite":    s.loading("--mode overwrite", s.file("o.csv", "id,v", "2,o", "7,o")),
					"maintain":     s.maintaining(),
				}
				g := s.holdUploads(processes[c.held], ".avro", 0)
				processes[c.rival].succeeds()
				g.open()
				processes[c.held].succeeds()
				s.command("gc").succeeds()
				testkit.Equal(t, "rows", strings.NewReplacer(`, "`, "", `"`, "").Replace(strings.Join(s.rows(), " ")), c.want)
			})
		}
	}
}

func TestMaintenanceSparesLiveStreamsLabelsAndCheckpoints(t *testing.T) {
	t.Parallel()
	siteKinds{"lake": onLake, "REST catalog": onRESTCatalog}.each(t, func(t *testing.T, newSite func(*testing.T) *site) {
		s := newSite(t)
		want := slices.Concat(s.items("a.csv", 0, 5), s.items("b.csv", 5, 5), s.items("c.csv", 10, 5), s.items("d.csv", 15, 5))
		s.load("a.csv --incremental")
		s.load("b.csv --label night")
		id := s.command("stream", "create", "--table", s.table, "--writers", "2").succeeds().StreamID
		s.command("stream", "write", id, "--slot", "0", "c.csv").succeeds()
		s.maintaining().succeeds(`"files_compacted":2`)
		allSucceed(s.command("stream", "write", id, "--slot", "1", "d.csv"), s.maintaining(), s.command("gc"))
		allSucceed(s.command("stream", "commit", id), s.maintaining(), s.command("gc"))
		testkit.Equal(t, "the incremental load", s.load("a.csv --incremental").Status, "no_changes")
		testkit.Equal(t, "the labelled load", s.load("b.csv --label night").Status, "already_committed")
		s.wantRows(want...)
	})
}
