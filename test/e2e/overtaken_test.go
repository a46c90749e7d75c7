package e2e

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/bulkload"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

// smallLoad is a load into a table (id, region, seq), in which a row's region is the tens of its id.
type smallLoad struct {
	options       bulkload.StreamOptions
	seq           int
	puts, deletes []int
	// region is that of an overwrite of one partition, or -1.
	region int
}

const regionCount = 3

func randomLoad(random *rand.Rand, seq int, older, dynamic bool) smallLoad {
	l := smallLoad{seq: seq, region: -1}
	kind := random.IntN(8)
	switch {
	case kind == 0:
		l.options.Operation = bulkload.Overwrite
	case kind <= 2:
		l.region = random.IntN(regionCount)
		l.options = bulkload.StreamOptions{Operation: bulkload.Overwrite, PartitionSpecs: []string{fmt.Sprint("region=", l.region)}}
	case kind == 3 && dynamic:
		l.options = bulkload.StreamOptions{Operation: bulkload.Overwrite, Dynamic: true}
	case kind == 4 && !older:
		l.options.Operation = bulkload.Append
	default:
		l.options = bulkload.StreamOptions{Operation: bulkload.Upsert, RecordKeys: []string{"id"}, OrderBy: []string{"", "", "seq"}[random.IntN(3)]}
	}
	for range 1 + random.IntN(3) {
		id := 10*random.IntN(regionCount) + random.IntN(2)
		if l.region >= 0 {
			id = 10*l.region + id%10
		}
		switch {
		case slices.Contains(l.ids(), id):
		case l.options.Operation == bulkload.Upsert && random.IntN(3) == 0:
			l.deletes = append(l.deletes, id)
		default:
			l.puts = append(l.puts, id)
		}
	}
	return l
}

func (l smallLoad) ids() []int { return slices.Concat(l.puts, l.deletes) }

// replaces reports whether the load removes or changes the table's row with that id.
func (l smallLoad) replaces(id int) bool {
	switch {
	case l.options.Operation == bulkload.Upsert:
		return slices.Contains(l.ids(), id)
	case l.options.Dynamic:
		return slices.ContainsFunc(l.puts, func(put int) bool { return put/10 == id/10 })
	default:
		return l.options.Operation == bulkload.Overwrite && (l.region < 0 || l.region == id/10)
	}
}

// meets is false for a delete in another load's partition, whose row need not say where it lay.
func (l smallLoad) meets(other smallLoad) bool {
	return slices.ContainsFunc(other.puts, l.replaces) ||
		(l.options.Operation == bulkload.Upsert || l.region < 0 && !l.options.Dynamic) && slices.ContainsFunc(other.deletes, l.replaces)
}

func (l smallLoad) applyTo(table map[int]int) {
	loses := func(id int) bool { return l.options.OrderBy != "" && table[id] > l.seq }
	maps.DeleteFunc(table, func(id, _ int) bool { return l.replaces(id) && !loses(id) })
	for _, id := range l.puts {
		if !loses(id) {
			table[id] = l.seq
		}
	}
}

func (s *site) client() *bulkload.Client {
	client, err := bulkload.Open(s.t.Context(), s.config)
	testkit.Check(s.t, err)
	s.t.Cleanup(func() { testkit.Check(s.t, client.Close()) })
	return client
}

func (s *site) stageSmall(client *bulkload.Client, l smallLoad) *bulkload.Stream {
	ctx, options := s.t.Context(), l.options
	options.Table, options.Schema = s.table, bulkload.Schema{{Name: "id", Type: "long"}, {Name: "region", Type: "long"}, {Name: "seq", Type: "long"}}
	if s.config.Target == "" {
		options.PartitionBy = "region"
	}
	stream, err := client.CreateStream(ctx, options)
	testkit.Check(s.t, err)
	w, err := stream.OpenWriter(ctx, 0)
	testkit.Check(s.t, err)
	for _, id := range l.puts {
		testkit.Check(s.t, w.WriteRow(ctx, map[string]any{"id": id, "region": id / 10, "seq": l.seq}))
	}
	for _, id := range l.deletes {
		testkit.Check(s.t, w.DeleteRow(ctx, map[string]any{"id": id, "seq": l.seq}))
	}
	testkit.Check(s.t, w.Finish(ctx))
	return stream
}

func (s *site) wantSmall(table map[int]int) {
	s.t.Helper()
	var lines []string
	for id, seq := range table {
		lines = append(lines, fmt.Sprintf("%d, %d, %d", id, id/10, seq))
	}
	s.wantRows(lines...)
}

func onLocalPostgres(t *testing.T) *site {
	s := onLake(t)
	s.config.Target, s.reader = services.Postgres(t), nil
	return s
}

var bothTargets = siteKinds{"lake": onLake, "PostgreSQL": onLocalPostgres}

func TestALateCommitFailsExactlyIfALaterLoadIsInItsWay(t *testing.T) {
	t.Parallel()
	bothTargets.each(t, func(t *testing.T, newSite func(*testing.T) *site) {
		s, ctx, random := newSite(t), t.Context(), rand.New(rand.NewPCG(*firstSeed, 0))
		client, table, verdicts := s.client(), map[int]int{}, map[bool]int{}
		for seq := 1; seq < 100; seq += 2 {
			older, later := randomLoad(random, seq, true, s.reader != nil), randomLoad(random, seq+1, false, s.reader != nil)
			if later.options.Operation == bulkload.Append {
				later.puts = slices.DeleteFunc(later.puts, func(id int) bool { return table[id] > 0 })
			}
			late := s.stageSmall(client, older)
			testkit.Check(t, late.Seal(ctx))
			testkit.Check(t, late.Submit(ctx, bulkload.CommitOptions{}))
			_, err := s.stageSmall(client, later).Commit(ctx, bulkload.CommitOptions{})
			testkit.Check(t, err)
			later.applyTo(table)
			_, err = client.GC(ctx)
			if testkit.Check(t, err); s.reader != nil && random.IntN(4) == 0 {
				s.maintaining().succeeds()
			}

			resumed, err := client.AttachStream(ctx, late.ID())
			testkit.Check(t, err)
			_, err = resumed.Wait(ctx)
			want := (older.meets(later) || later.meets(older)) && (older.options.OrderBy == "" || len(older.deletes) > 0)
			if verdicts[want]++; want != errors.Is(err, bulkload.ErrOvertaken) || !want && err != nil {
				t.Fatalf("%+v after %+v gave %v", older, later, err)
			}
			for _, force := range []bool{false, true} {
				if err != nil && random.IntN(2) == 0 {
					resumed, err = resumed.Retry(ctx)
					testkit.Check(t, err)
					if _, err = resumed.Commit(ctx, bulkload.CommitOptions{Force: force}); force == (err != nil) {
						t.Fatalf("a retry with force=%t gave %v", force, err)
					}
				}
			}
			if err == nil {
				older.applyTo(table)
			}
			s.wantSmall(table)
		}
		if verdicts[true] < 10 || verdicts[false] < 10 {
			t.Fatalf("the loads were too much alike: %v", verdicts)
		}
	})
}

func TestWhatDoesNotOvertake(t *testing.T) {
	t.Parallel()
	overwrite := func(seq int) smallLoad {
		return smallLoad{options: bulkload.StreamOptions{Operation: bulkload.Overwrite}, seq: seq, puts: []int{1, 2}}
	}
	for name, between := range map[string]func(s *site, rival *bulkload.Stream){
		"maintenance":            func(s *site, _ *bulkload.Stream) { s.maintaining().succeeds() },
		"a load created earlier": func(s *site, rival *bulkload.Stream) { s.command("stream", "commit", rival.ID()).succeeds() },
		"a load that was rolled back": func(s *site, _ *bulkload.Stream) {
			s.command("table", "rollback", s.table, "--before", s.load(s.file("later.csv", "id", "1")).StreamID).succeeds()
		},
		"a checkpoint that was set": func(s *site, _ *bulkload.Stream) {
			s.command("checkpoint", "set", s.table, "7", "--checkpoint", "c", "--source", "elsewhere").succeeds()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := onLake(t)
			client := s.client()
			for id := range 4 {
				_, err := s.stageSmall(client, smallLoad{seq: 1, puts: []int{id}}).Commit(t.Context(), bulkload.CommitOptions{})
				testkit.Check(t, err)
			}
			rival, failed := s.stageSmall(client, overwrite(2)), s.stageSmall(client, overwrite(3))
			s.command("stream", "commit", failed.ID(), "--max-delete", "0").exits(1, "shrink")
			between(s, rival)
			s.command("stream", "retry", failed.ID(), "--max-delete", "100%").succeeds()
			s.wantSmall(map[int]int{1: 3, 2: 3})
		})
	}
	t.Run("a later load, for a first commit", func(t *testing.T) {
		t.Parallel()
		s := onLake(t)
		first := s.stageSmall(s.client(), overwrite(1))
		s.command("stream", "commit", s.stageSmall(s.client(), overwrite(2)).ID()).succeeds()
		s.command("stream", "commit", first.ID()).succeeds()
		s.wantSmall(map[int]int{1: 1, 2: 1})
	})
}

func TestKeysThatDoNotFitInMemoryAreComparedInParts(t *testing.T) {
	t.Parallel()
	const rows = 450_000
	s := onLake(t)
	s.load(s.file("first.csv", "id,op", "-1,U"))
	ids := func(name string, first int, more ...string) string {
		lines := append([]string{"id,op"}, more...)
		for id := range rows {
			lines = append(lines, fmt.Sprint(first+id, ",U"))
		}
		return s.file(name, lines...)
	}
	const upsert = "--mode upsert --key id --delete-when op=D --merge-mode merge-on-read"
	id := s.command(strings.Fields("stream create --table " + s.table + " " + upsert)...).succeeds().StreamID
	s.command("stream", "write", id, "--slot", "0", ids("old.csv", 0)).succeeds()
	stream, err := s.client().AttachStream(t.Context(), id)
	testkit.Check(t, errors.Join(err, stream.Seal(t.Context()), stream.Submit(t.Context(), bulkload.CommitOptions{})))
	s.load(upsert, ids("other.csv", rows, "-1,D"))
	sharing := s.load(upsert, ids("sharing.csv", rows-1)).StreamID
	s.command("stream", "commit", id, "--memory", "64MiB").exits(1, `"overtaken"`, sharing)
	s.command("table", "rollback", s.table, "--before", sharing).succeeds()
	testkit.Equal(t, "rows", s.command("stream", "retry", id, "--memory", "64MiB").succeeds().Rows.Inserted, rows)
}

func TestALoadThatOnlyTheTableKnowsOvertakes(t *testing.T) {
	t.Parallel()
	bothTargets.each(t, func(t *testing.T, newSite func(*testing.T) *site) {
		s := newSite(t)
		s.load(s.file("sun.csv", "id,day", "1,sun", "2,sun"))
		failed := s.loading(s.file("mon.csv", "id,day", "1,mon"), "--mode", "overwrite", "--max-delete", "0").exits(1)
		s.load(s.file("tue.csv", "id,day", "3,tue"), "--state", "other.db")
		if s.reader != nil {
			s.maintaining().succeeds()
		}
		s.command("stream", "retry", failed.StreamID, "--max-delete", "100%").exits(1, `"overtaken"`, "--force")
		s.wantRows(`1, "sun"`, `2, "sun"`, `3, "tue"`)
		s.command("stream", "retry", failed.StreamID, "--force").succeeds()
		s.wantRows(`1, "mon"`)
	})
}

func TestAnOverwriteFromElsewhereStopsTheNextIncrementalLoad(t *testing.T) {
	t.Parallel()
	bothTargets.each(t, func(t *testing.T, newSite func(*testing.T) *site) {
		s := newSite(t)
		s.load(s.file("1.csv", "id", "1"), "--incremental")
		id := s.command("stream", "create", "--table", s.table, "--mode", "overwrite").succeeds().StreamID
		s.command("stream", "write", id, "--slot", "0", s.file("2.csv", "id", "2")).succeeds()
		s.command("stream", "commit", id).succeeds()
		if refused := s.loading("1.csv 2.csv --incremental").exits(1, "overwritten", "--mode overwrite"); strings.Contains(refused.text, "reset") {
			t.Fatal(refused.text)
		}
		if s.reader != nil {
			s.command("table", "rollback", s.table, "--before", id).succeeds()
			testkit.Equal(t, "status", s.load("1.csv --incremental").Status, "no_changes")
			s.command("stream", "commit", s.command("stream", "create", "--table", s.table, "--mode", "overwrite").succeeds().StreamID, "--allow-empty").succeeds()
			s.loading("1.csv --incremental").exits(1, "overwritten")
		}
		s.load("1.csv 2.csv --incremental --mode overwrite")
		s.load("1.csv 2.csv --incremental", s.file("3.csv", "id", "3"))
		s.wantRows("1", "2", "3")
	})
}

func TestLakesThatShareAStoreHaveTheirOwnSyncs(t *testing.T) {
	t.Parallel()
	first, second := onLake(t), onLake(t)
	first.config.State = services.Postgres(t)
	second.config.State = first.config.State
	for _, s := range []*site{first, second} {
		s.file("lakeload.yaml", "syncs: {nightly: {tables: [{table: shop.orders, source: rows.csv}]}}")
	}
	first.file("rows.csv", "id", "1")
	first.command("sync", "run").succeeds()
	second.command("sync", "status").succeeds("never_run")
	second.command("sync", "run").exits(4)
	first.command("sync", "status").succeeds(`"state":"ok"`)
	testkit.Equal(t, "runs", strings.Count(second.command("sync", "runs").succeeds().text, `"trigger"`), 1)
}
