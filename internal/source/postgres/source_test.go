package postgres_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/proxy"
	"github.com/lakeload/lakeload/internal/testkit/pyiceberg"
)

func TestTypesArriveExactly(t *testing.T) {
	const setUp = `CREATE TYPE mood AS ENUM ('calm'); CREATE DOMAIN price AS numeric(9,2);
		CREATE TABLE t (b bool, s int2, l int8, f float4, d float8, p price, wide numeric(38,10), free numeric, day date, clock time,
			ts timestamp, tz timestamptz, u uuid, raw bytea, v varchar(9), j jsonb, m mood, span interval, list int[], moods mood[]);
		INSERT INTO t VALUES (true, -32768, 9223372036854775807, 0.5, 'NaN', -3.20, 9999999999999999999999999999.9999999999, 1e40 + 0.10,
			'0001-01-01', '23:59:59.999999', '9999-12-31 23:59:59.999999', '1969-12-31 23:00+02', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11',
			'\x00ff', 'größe', '{"a": 1.10}', 'calm', '1 mon 2 days', '{1,NULL}', '{calm}');
		INSERT INTO t DEFAULT VALUES`
	const types = "boolean int long float double decimal(9,2) decimal(38,10) string date time timestamp timestamptz uuid binary string string string string list<int> list<string>"
	const want = `True|-32768|9223372036854775807|0.5|nan|-3.20|9999999999999999999999999999.9999999999|10000000000000000000000000000000000000000.10|` +
		`0001-01-01|23:59:59.999999|9999-12-31 23:59:59.999999|1969-12-31 21:00:00+00:00|a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11|` +
		`b'\x00\xff'|größe|{"a": 1.10}|calm|1 mon 2 days|[1, None]|['calm']`
	for name, flags := range map[string]string{"table": "--source-table t", "query": "--query SELECT * FROM t; "} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, setUp)
			r.loads(flags, 2)
			created, err := r.client.Table(t.Context(), table)
			testkit.Check(r.t, err)
			var got []string
			for _, field := range created.Schema {
				got = append(got, field.Type.String())
			}
			if strings.Join(got, " ") != types {
				t.Errorf("the types are %s", got)
			}
			read := pyiceberg.Lake(r.lake).Run(t, `
				for row in catalog.load_table("shop.t").scan().to_arrow().to_pylist():
					print("|".join(map(str, row.values())))`)
			if read != want+"\n"+strings.Repeat("None|", 19)+"None" {
				t.Errorf("PyIceberg reads\n%s", read)
			}
		})
	}
}

func TestValuesThatDoNotFitAreBadRows(t *testing.T) {
	r := newRig(t, `CREATE TABLE t (id int PRIMARY KEY, at timestamptz, day date, amount numeric(5,2), clock time, list int[], free numeric);
		INSERT INTO t (id, at) VALUES (1, 'infinity'); INSERT INTO t (id, day) VALUES (2, '-infinity');
		INSERT INTO t (id, amount) VALUES (3, 'NaN'); INSERT INTO t (id, clock) VALUES (4, '24:00');
		INSERT INTO t (id, list) VALUES (5, '{{1},{2}}'); INSERT INTO t (id, free) VALUES (6, 1.005), (7, 1.5)`)
	r.fails("--source-table t", fault.BadRow, "public.t, row with id=1")
	rejects := filepath.Join(t.TempDir(), "bad.jsonl")
	if report := r.loads("--source-table t --type free=decimal(5,2) --max-bad-rows 6 --rejects "+rejects, 7); report.Rows.Rejected != 6 {
		t.Errorf("%d rows were rejected", report.Rows.Rejected)
	}
	r.holds("7,null,null,null,null,null,1.50")
	if text, _ := os.ReadFile(rejects); !strings.Contains(string(text), "id=6") || !strings.Contains(string(text), "1.005") {
		t.Errorf("the rejects are %s", text)
	}
}

func TestRangesCoverEveryKindOfTable(t *testing.T) {
	r := newRig(t, `CREATE TABLE plain AS SELECT i FROM generate_series(1, 5000) i;
		CREATE TABLE parts (i int) PARTITION BY RANGE (i); CREATE TABLE small PARTITION OF parts FOR VALUES FROM (1) TO (300);
		CREATE TABLE rest PARTITION OF parts DEFAULT PARTITION BY HASH (i);
		CREATE TABLE even PARTITION OF rest FOR VALUES WITH (MODULUS 2, REMAINDER 0);
		CREATE TABLE odd PARTITION OF rest FOR VALUES WITH (MODULUS 2, REMAINDER 1);
		INSERT INTO parts TABLE plain;
		CREATE TABLE parent (i int); CREATE TABLE child (extra text) INHERITS (parent); INSERT INTO child TABLE plain;
		CREATE VIEW seen AS TABLE plain; CREATE MATERIALIZED VIEW kept AS TABLE plain;
		CREATE SCHEMA "Odd.One"; CREATE TABLE "Odd.One"."a""; b" ("I") AS TABLE plain`)
	for name, divided := range map[string]bool{
		"PLAIN": true, "public.parts": true, "parent": true, "seen": false, "kept": false, `"Odd.One"."a""; b"`: true,
	} {
		if report := r.loads("--mode overwrite --source-table "+name, 5000); report.Files > 1 != divided {
			t.Errorf("%s gave %d files", name, report.Files)
		}
		r.mirrors(`SELECT i::text FROM plain`)
	}
}

func TestRangesShareOneSnapshot(t *testing.T) {
	r := newRig(t, `CREATE TABLE t AS SELECT i, 0 AS version FROM generate_series(1, 5000) i; CREATE TABLE before AS TABLE t`)
	readers := 0
	r.onStep = func(step string) {
		if step == "" {
			r.exec(`UPDATE t SET version = 1 WHERE i % 3 = 0; DELETE FROM t WHERE i % 3 = 1; INSERT INTO t VALUES (0, 1)`)
			testkit.Check(r.t, r.db.QueryRow(t.Context(), `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'lakeload'`).Scan(&readers))
		}
	}
	r.loads("--source-table t", 5000)
	r.mirrors(`SELECT i || ',' || version FROM before`)
	if readers != 3 {
		t.Errorf("%d connections read", readers)
	}
}

func TestSwappedSchemasNeverLoadTheOtherTable(t *testing.T) {
	r := newRig(t, `CREATE SCHEMA live; CREATE SCHEMA next; CREATE TABLE live.t AS SELECT i FROM generate_series(1, 5000) i; CREATE TABLE next.t AS SELECT -1 AS i`)
	r.onStep = func(step string) {
		if step == "" {
			r.exec(`ALTER SCHEMA live RENAME TO old; ALTER SCHEMA next RENAME TO live`)
		}
	}
	r.fails("--source-table live.t", fault.Unavailable, "its schema was renamed")
	r.onStep = func(string) {}
	r.loads("--source-table live.t", 1)
}

func TestABrokenConnectionLoadsNothing(t *testing.T) {
	r := newRig(t, `CREATE TABLE t AS SELECT i FROM generate_series(1, 5000) i`)
	r.url = proxy.NewTCP(t, r.url, proxy.At("COPY (", 4, proxy.CutAfter)).URL
	r.fails("--source-table t --label once", fault.Unavailable, "public.t")
	r.loads("--source-table t --label once", 5000)
	r.mirrors(`SELECT i::text FROM t`)
}

func TestRefusals(t *testing.T) {
	r := newRig(t, `CREATE TABLE t (id int PRIMARY KEY, at timestamp, f float8, body text); INSERT INTO t VALUES (1, now(), 0, repeat('x', 9000));
		CREATE TABLE loose (id int); CREATE SEQUENCE counter`)
	for _, c := range []struct {
		flags string
		code  fault.Code
		text  string
	}{
		{"", fault.Usage, "either --source-table or --query"},
		{"--source-table t --query SELECT 1", fault.Usage, "either"},
		{"--source-table a.b.c", fault.Usage, "not a table's name"},
		{"--source-table missing", fault.NotFound, "no table or view missing"},
		{"--source-table t --delimiter ;", fault.Usage, "--delimiter is for files"},
		{"--source-table t --incremental true", fault.Usage, "--cursor"},
		{"--source-table t --lookback 1h", fault.Usage, "goes with --cursor"},
		{"--source-table t --cursor at --mode overwrite --dynamic true", fault.Usage, "whole table"},
		{"--source-table t --checkpoint c", fault.Usage, "goes with --cursor"},
		{"--source-table t --cursor at --lookback 10", fault.Usage, "does not suit"},
		{"--source-table t --cursor id --lookback 10m", fault.Usage, "does not suit"},
		{"--source-table t --cursor at --lookback -1h", fault.Usage, "takes a duration"},
		{"--source-table t --cursor f", fault.Usage, "cannot be a cursor"},
		{"--source-table t --cursor when", fault.SchemaMismatch, "its columns are id, at"},
		{"--source-table t --cursor at --key code", fault.SchemaMismatch, `"code"`},
		{"--source-table t --max-record-size 8KiB", fault.Limit, "--max-record-size"},
		{"--source-table loose --cursor id", fault.Usage, "--key"},
		{"--query TABLE t --cursor id", fault.Usage, "--key"},
		{"--query SELEC 1", fault.BadInput, "syntax error"},
		{"--query SELECT 1 AS a, 2 AS a", fault.SchemaMismatch, "two columns"},
		{"--query SELECT nextval('counter')", fault.BadInput, "only read"},
		{"--query DELETE FROM t RETURNING id", fault.BadInput, "--query"},
		{"--query SELECT 1; COMMIT; DELETE FROM t", fault.BadInput, "multiple commands"},
	} {
		r.fails(c.flags, c.code, c.text)
	}
	if tables, _ := r.client.Tables(t.Context()); slices.Contains(tables, table) {
		t.Error("a refused load left its table")
	}
	r.loads("--query SELECT id FROM t\n-- still there", 1)
	r.url = strings.Replace(r.url, "@", "x@", 1)
	r.fails("--source-table t", fault.Denied, "password")
	r.url = "orders.csv"
	r.fails("--cursor id", fault.Usage, "--cursor is for database sources")
}
