package postgres_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

func (s *stream) filter(terms string) *stream {
	var err error
	s.spec.Filter, err = partition.ParseFilter([]string{terms}, s.spec.Schema)
	testkit.Check(s, err)
	return s
}

func TestUpsert(t *testing.T) {
	h := newHarness(t, `CREATE TABLE t (id int PRIMARY KEY, seq float8, v text NOT NULL);
		INSERT INTO t VALUES (1, 5, 'old'), (2, 5, 'old'), (3, 5, 'old'), (4, 9, 'old'), (5, 'NaN', 'old'), (6, 9, 'old');
		CREATE TABLE child (id int REFERENCES t ON DELETE CASCADE); INSERT INTO child VALUES (1)`)
	s := h.begin(commit.Upsert, "public.t", "").key("id")
	s.spec.OrderBy = s.column("seq")
	s.write("1|5|tie", "2|4|stale", "3|7|put", "del 3|7|~", "4|99|voided", "tomb 4|~|~", "5|1|new", "del 6|1|~", "7|2|first").
		write("4|1|reborn", "7|2|last", "7|1|early", "del 8|1|~").
		commits(commit.Counts{Inserted: 1, Updated: 3, Deletes: 2, Superseded: 7, Deleted: 1})
	h.holds("t", "(1,5,tie)", "(2,5,old)", "(4,1,reborn)", "(5,1,new)", "(6,9,old)", "(7,2,last)")
	h.holds("child", "(1)")
}

func TestUpsertRefusesAKeyThatTheTableHasTwice(t *testing.T) {
	h := newHarness(t, `CREATE TABLE t (id text, v int); INSERT INTO t VALUES ('a', 1), ('a', 2), ('b', 3)`)
	h.begin(commit.Upsert, "public.t", "").key("id").write("a|9").fails(fault.Refused, `id="a"`)
	h.begin(commit.Upsert, "public.t", "").key("id").write("b|9").commits(commit.Counts{Updated: 1})
}

func TestRandomLoadsAgreeWithIceberg(t *testing.T) {
	sides := []*harness{newHarness(t, ""), icebergHarness(t)}
	for step := range 80 {
		var outcomes []string
		for _, h := range sides {
			s := randomLoad(h, rand.New(rand.NewPCG(7, uint64(step))))
			counts, failure := h.run(s.submit())
			if failure != nil && failure.Code != fault.Refused {
				t.Fatalf("step %d: %v", step, failure)
			}
			outcomes = append(outcomes, fmt.Sprintf("%+v, refused: %v", counts, failure != nil))
		}
		if outcomes[0] != outcomes[1] {
			t.Fatalf("step %d: PostgreSQL gives %s, and Iceberg %s", step, outcomes[0], outcomes[1])
		}
		if diff := randomrows.Diff(sides[0].scan("shop.t"), sides[1].scan("shop.t")); diff != "" {
			t.Fatalf("step %d: %s", step, diff)
		}
	}
}

func randomLoad(h *harness, random *rand.Rand) *stream {
	one := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	s := h.begin(commit.Operation(one("UPSERT", "UPSERT", "UPSERT", "UPSERT", "UPSERT", "OVERWRITE", "OVERWRITE", "APPEND")), "shop.t",
		"id int, region string, version string, v int, file string, gone boolean")
	upsert := s.spec.Operation == commit.Upsert
	if s.spec.Operation != commit.Append {
		s.key("id").key("region")
		if random.IntN(3) > 0 {
			s.spec.OrderBy = s.column("version")
		}
	}
	if upsert && random.IntN(3) == 0 {
		s.spec.SoftDelete = s.column("gone")
	}
	if upsert && random.IntN(3) == 0 {
		s.spec.UpdateColumns = slices.DeleteFunc([]int{s.column("v"), s.spec.OrderBy}, func(id int) bool { return id == 0 })
	}
	if upsert && random.IntN(2) == 0 {
		s.spec.Kept = slices.DeleteFunc([]int{s.column("v"), s.column("file")}, func(id int) bool { return !s.spec.Updates(id) })
	}
	s.spec.OnlyTombstones = s.spec.SoftDelete != 0 && s.spec.OrderBy != 0 && random.IntN(2) == 0
	if s.spec.Operation != commit.Overwrite && random.IntN(4) == 0 {
		s.spec.Replace = &commit.Replace{Column: s.column("file"), Values: []string{one("x", `it's\`)}}
	}
	if random.IntN(4) == 0 {
		s.options.MaxDelete = new(0.2)
	}
	for range 1 + random.IntN(2) {
		lines := make([]string, 1+random.IntN(10))
		for i := range lines {
			lines[i] = strings.Join([]string{one("1", "2", "3", "4", "5"), one("eu", "us"), one("a", "B", "é"), one("~", "_", "1", "2"), one("~", "_", "x", `it's\`), one("~", "true")}, "|")
			if upsert {
				lines[i] = one("", "", "", "", "del ", "tomb ") + lines[i]
			}
		}
		s.write(lines...)
	}
	return s
}

func TestOverwriteWithFilters(t *testing.T) {
	h := newHarness(t, `SET timezone = 'UTC'; CREATE TABLE t (n int, ts timestamptz, d date, s text, p numeric(5,2), b bytea);
		CREATE TABLE seed AS SELECT * FROM (VALUES (1, timestamptz '1969-12-31 23:40Z', date '2026-12-24', 'it''s\', 1.25, bytea '\x00ff'),
			(12, '1970-01-01 00:00Z', '2027-01-01', 'other', 1.50, ''), (NULL, NULL, NULL, NULL, NULL, NULL)) AS v;
		DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET timezone = ''Asia/Tokyo''', current_database()); END $$`)
	for terms, left := range map[string][]string{
		`s="it's\"`: {"(12)", "()"}, "s=null": {"(1)", "(12)"}, "day(ts)=1969-12-31": {"(12)", "()"}, "hour(ts)=1970-01-01T00": {"(1)", "()"},
		"year(d)=2026": {"(12)", "()"}, "month(d)=2027-01,n=12": {"(1)", "()"}, "d=2026-12-24": {"(12)", "()"}, "ts=1970-01-01T00:00:00Z": {"(1)", "()"},
		"truncate(10,n)=10": {"(1)", "()"}, "truncate(2,s)=ot": {"(1)", "()"}, "truncate(50,p)=1.00": {"(12)", "()"}, "b=AP8=": {"(12)", "()"},
	} {
		t.Log(terms)
		h.exec("DELETE FROM t; INSERT INTO t TABLE seed")
		s := h.begin(commit.Overwrite, "public.t", "").filter(terms)
		s.options.AllowEmpty = true
		s.commits(commit.Counts{Deleted: 1})
		h.holds("(SELECT n FROM t)", left...)
	}
	s := h.begin(commit.Overwrite, "public.t", "").filter("bucket(4,n)=1")
	if err := h.target.Check(t.Context(), &s.spec, s.options); !errors.Is(err, fault.Usage) {
		t.Fatalf("a bucket: got %v", err)
	}
}

func TestOverwriteGuards(t *testing.T) {
	h := newHarness(t, `CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3), (4)`)
	h.begin(commit.Overwrite, "public.t", "").fails(fault.Refused, "--allow-empty")
	s := h.begin(commit.Overwrite, "public.t", "").write("1", "9")
	s.options.MaxDelete = new(0.49)
	s.fails(fault.Refused, "from 4 rows to 2")
	h.exec("CREATE TABLE child (id int REFERENCES t ON DELETE SET NULL)")
	h.begin(commit.Overwrite, "public.t", "").write("1").fails(fault.Refused, "cascade to child")
	h.holds("t", "(1)", "(2)", "(3)", "(4)")

	h.exec("DROP TABLE child; CREATE TABLE child (id int REFERENCES t DEFERRABLE); INSERT INTO child VALUES (1)")
	h.begin(commit.Overwrite, "public.t", "").write("9").fails(fault.Refused, "still referenced")
	h.begin(commit.Overwrite, "public.t", "").write("1", "9").commits(commit.Counts{Inserted: 2, Deleted: 4})
	h.holds("t", "(1)", "(9)")
}

func TestPartitionedTables(t *testing.T) {
	h := newHarness(t, `CREATE TABLE t (id int, "Region" text, n int) PARTITION BY LIST (lower("Region"));
		CREATE TABLE eu PARTITION OF t FOR VALUES IN ('eu') PARTITION BY RANGE (n);
		CREATE TABLE eu_low PARTITION OF eu FOR VALUES FROM (0) TO (10); CREATE TABLE eu_high PARTITION OF eu FOR VALUES FROM (10) TO (99);
		CREATE TABLE us PARTITION OF t FOR VALUES IN ('us') PARTITION BY HASH (id);
		CREATE TABLE us_all PARTITION OF us FOR VALUES WITH (MODULUS 1, REMAINDER 0); CREATE TABLE rest PARTITION OF t DEFAULT`)
	h.begin(commit.Append, "public.t", "").write("1|eu|1", "2|eu|11", "3|us|1", "4|~|1").commits(commit.Counts{Inserted: 4})
	dynamic := func() *stream {
		s := h.begin(commit.Overwrite, "public.t", "")
		s.spec.Dynamic = true
		return s
	}
	dynamic().commits(commit.Counts{})
	dynamic().write("5|EU|2", "6|mars|1").commits(commit.Counts{Inserted: 2, Deleted: 2})
	dynamic().key("id").write("7|eu|12", "7|us|5").commits(commit.Counts{Inserted: 1, Superseded: 1, Deleted: 1})
	h.begin(commit.Upsert, "public.t", "").key("id").write("2|us|0").commits(commit.Counts{Updated: 1})
	h.holds("t", "(5,EU,2)", "(6,mars,1)", "(7,us,5)", "(2,us,0)")
	h.begin(commit.Append, "public.t", "").write("8|eu|100").fails(fault.Refused, "no partition", "n=100")
	if names, err := h.target.Tables(t.Context()); err != nil || !slices.Equal(names, []string{"public.t"}) {
		t.Fatalf("the tables are %q, %v", names, err)
	}
}

func TestDefaultsIdentityAndGeneratedColumns(t *testing.T) {
	const name = `"we.ird".Or"der; --`
	h := newHarness(t, `CREATE SCHEMA "we.ird"; CREATE TABLE "we.ird"."Or""der; --" (id int GENERATED ALWAYS AS IDENTITY, dropped int,
		twice int GENERATED ALWAYS AS (id * 2) STORED, "mark" text DEFAULT 'none', "a ""b"" %s" text DEFAULT 'd');
		ALTER TABLE "we.ird"."Or""der; --" DROP dropped; CREATE VIEW v AS TABLE "we.ird"."Or""der; --"`)
	h.begin(commit.Append, name, "").write("?|a|?").write("50|b|~").write("?|?|?").commits(commit.Counts{Inserted: 3})
	h.holds("v", "(1,2,a,d)", "(50,100,b,)", "(2,4,none,d)")
	h.begin(commit.Upsert, name, "").key("mark").write("?|z|x", "?|a|x", "?|c|x").write("50|b|y", "60|e|y").commits(commit.Counts{Inserted: 3, Updated: 2})
	h.holds("v", "(1,2,a,x)", "(50,100,b,y)", "(2,4,none,d)", "(51,102,z,x)", "(52,104,c,x)", "(60,120,e,y)")
	h.begin(commit.Upsert, name, "").key("mark").write("7|a|x").fails(fault.Refused, "GENERATED ALWAYS")
	if names, err := h.target.Tables(t.Context()); err != nil || !slices.Equal(names, []string{name}) {
		t.Fatalf("the tables are %q, %v", names, err)
	}
	if _, err := h.target.Describe(t.Context(), "public.v"); !errors.Is(err, fault.Unsupported) {
		t.Fatalf("a view: got %v", err)
	}
	if _, err := h.target.PlanTable(t.Context(), "public.t", randomrows.MustSchema(strings.Repeat("x", 64)+" int"), ""); !errors.Is(err, fault.Limit) {
		t.Fatalf("a long name: got %v", err)
	}
}

func TestTheTableEvolvesWithTheCommit(t *testing.T) {
	h := newHarness(t, `CREATE TABLE t (id int CHECK (id > 0), p numeric(3,1), l int[]); INSERT INTO t VALUES (1, 1.5, '{1}')`)
	const wider = "id long, p decimal(9,1), l list<long>, note string"
	h.begin(commit.Append, "public.t", wider).write("-1|1|[]|x").fails(fault.Refused, "t_id_check")
	h.holds("t", "(1,1.5,{1})")
	first := h.begin(commit.Upsert, "public.t", wider).key("id").write("5000000000|12345.5|[5000000000]|x")
	second := h.begin(commit.Append, "public.t", "other int, note string").write("2|2|[]|7|y")
	first.commits(commit.Counts{Inserted: 1})
	second.commits(commit.Counts{Inserted: 1})
	h.holds("t", "(1,1.5,{1},,)", "(5000000000,12345.5,{5000000000},x,)", "(2,2.0,{},y,7)")
}

func TestTheTableChangesUnderAStream(t *testing.T) {
	h := newHarness(t, "")
	for _, c := range []struct {
		change string
		code   fault.Code
		want   string
	}{
		{change: "ALTER TABLE t RENAME hue TO tint; ALTER TABLE t DROP spare, ADD more int DEFAULT 3", want: "(1,red,3)"},
		{change: "ALTER TABLE t DROP hue, ADD hue text", code: fault.SchemaMismatch},
		{change: "ALTER TABLE t ALTER id TYPE text", code: fault.SchemaMismatch},
		{change: "DROP TABLE t; CREATE TABLE t (id int, hue text)", code: fault.Refused},
	} {
		h.exec("DROP TABLE IF EXISTS t; CREATE TABLE t (spare int GENERATED ALWAYS AS (1) STORED, id int, hue text)")
		s := h.begin(commit.Append, "public.t", "").write("1|red")
		if h.exec(c.change); c.code != "" {
			s.fails(c.code)
			h.holds("t")
			continue
		}
		s.commits(commit.Counts{Inserted: 1})
		h.holds("t", c.want)
	}
}

func TestATriggerCannotSwallowRows(t *testing.T) {
	h := newHarness(t, `CREATE TABLE t (id int); CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
		CREATE TRIGGER skip BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.id = 2) EXECUTE FUNCTION skip()`)
	h.begin(commit.Append, "public.t", "").write("1", "2").fails(fault.Refused, "trigger")
	h.begin(commit.Upsert, "public.t", "").key("id").write("1", "2").fails(fault.Refused, "trigger")
	h.holds("t")
}

func TestATriggerOrARuleCannotKeepOldRows(t *testing.T) {
	h := newHarness(t, `CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
		CREATE TABLE t (id int, v text, gone boolean) PARTITION BY LIST (id); CREATE TABLE part PARTITION OF t DEFAULT;
		INSERT INTO t VALUES (1, 'old', false), (2, 'old', false);
		CREATE TRIGGER skip BEFORE UPDATE OR DELETE ON part FOR EACH ROW WHEN (OLD.id = 2) EXECUTE FUNCTION skip();
		CREATE TABLE ruled AS TABLE t; CREATE RULE no_delete AS ON DELETE TO ruled WHERE OLD.id = 2 DO INSTEAD NOTHING;
		CREATE RULE no_update AS ON UPDATE TO ruled WHERE OLD.id = 2 DO INSTEAD NOTHING`)
	for _, table := range []string{"public.t", "public.ruled"} {
		h.begin(commit.Overwrite, table, "").write("2|new|false").fails(fault.Refused, "1 rows that were to be deleted", "trigger")
		h.begin(commit.Upsert, table, "").key("id").write("1|new|false", "2|new|false").fails(fault.Refused, "to be updated", "trigger")
		s := h.begin(commit.Upsert, table, "").key("id")
		s.spec.SoftDelete = s.column("gone")
		s.write("del 2|~|~").fails(fault.Refused, "to be updated")
		h.holds(table, "(1,old,f)", "(2,old,f)")
	}
}

func TestATriggerMaySkipAnUpdateThatChangesNothing(t *testing.T) {
	h := newHarness(t, `CREATE TABLE t (id int, v text, j json, n numeric(50,2)); INSERT INTO t VALUES (1, 'same', '{}', 1.5), (2, 'old', '{}', 1);
		CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.v = upper(NEW.v); RETURN NEW; END';
		CREATE TRIGGER a BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
		CREATE TRIGGER b BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION shout()`)
	h.begin(commit.Upsert, "public.t", "").key("id").write("1|same|{}|1.5", "2|new|{}|1").commits(commit.Counts{Updated: 2})
	h.holds("t", "(1,same,{},1.50)", "(2,NEW,{},1.00)")
	h.begin(commit.Overwrite, "public.t", "").write("3|x|{}|1").commits(commit.Counts{Inserted: 1, Deleted: 2})
}
