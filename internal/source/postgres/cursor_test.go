package postgres_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/testkit"
)

const (
	orders = `CREATE TABLE t (id int PRIMARY KEY, at timestamp, note text);`
	byTime = "--source-table public.t --cursor at"
	upsert = " --mode upsert --key id"
)

func TestRowsAtTheSavedValueAreLoadedOnce(t *testing.T) {
	for name, flags := range map[string]string{
		"append": byTime, "upsert": byTime + upsert, "lookback": byTime + " --lookback 10m",
		"query": `--query SELECT id AS "Order ID", at FROM t --cursor at --key order_id`, "into PostgreSQL": byTime,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, orders+`INSERT INTO t VALUES (1, '2026-05-04 09:00:00.250400')`)
			if name == "into PostgreSQL" {
				r.exec(`CREATE SCHEMA shop`)
				r.open(engine.Config{Lake: r.lake, Database: r.url})
			}
			r.loads(flags, 1)
			r.exec(`INSERT INTO t VALUES (2, '2026-05-04 09:00:00.250400'), (3, '2026-05-04 09:00:00.250401')`)
			r.loads(flags, 2)
			r.loads(flags, 0)
			r.holds("1", "2", "3")
		})
	}
}

func TestARunThatFindsNothingKeepsTheCheckpoint(t *testing.T) {
	const flags = "--source-table t --cursor id"
	r := newRig(t, orders)
	if report := r.load(flags); report.Status != load.Committed {
		t.Fatalf("an empty source made no table: %+v", report)
	}
	r.loads(flags, 0)
	r.exec(`INSERT INTO t VALUES (1), (2)`)
	r.loads(flags, 2)
	if kept := r.loads(flags, 0).Checkpoint; kept.Name != "public.t" || !strings.HasSuffix(string(kept.Value), `"value":2}`) {
		t.Errorf("the checkpoint is %s: %s", kept.Name, kept.Value)
	}
	r.exec(`INSERT INTO t VALUES (3)`)
	r.open(engine.Config{Lake: r.lake, State: r.lake + "/new.db"})
	r.loads(`--source-table "public".T --cursor id`, 1)
	r.exec(`DELETE FROM t`)
	r.loads(flags, 0)
	r.holds("1", "2", "3")
	r.fails(byTime, fault.Usage, `it follows column "id"`)
}

func TestEachTypeOfCursor(t *testing.T) {
	for _, c := range []struct{ kind, first, second, lookback string }{
		{"int2", "-32768", "-32767", "9223372036854775807"},
		{"numeric", "9.5", "10.25", "1"},
		{"date", "2026-01-01", "2026-01-02", "36h"},
		{"timestamptz", "2026-10-25 02:30+02", "2026-10-25 02:10+01", "1d"},
		{`text COLLATE "C"`, `B''\`, "a", "0"},
		{"uuid", "00000000-0000-7000-8000-000000000001", "f0000000-0000-7000-8000-000000000000", "0"},
	} {
		t.Run(c.kind, func(t *testing.T) {
			flags := "--source-table t --cursor c --lookback " + c.lookback
			r := newRig(t, fmt.Sprintf(`CREATE TABLE t (id int PRIMARY KEY, c %s); INSERT INTO t VALUES (1, '%s')`, c.kind, c.first))
			r.loads(flags, 1)
			r.exec(fmt.Sprintf(`INSERT INTO t VALUES (2, '%s'), (3, '%s')`, c.first, c.second))
			r.loads(flags, 2)
			r.exec(fmt.Sprintf(`INSERT INTO t VALUES (4, '%s')`, c.second))
			r.loads(flags, 1)
			r.holds("1", "2", "3", "4")
		})
	}
}

func TestACursorWithoutAPlaceIsABadRow(t *testing.T) {
	for _, c := range []struct{ kind, good, bad string }{
		{"date", "'2026-01-01'", "NULL"}, {"timestamp", "'2026-01-01'", "'infinity'"}, {"numeric", "1", "'NaN'"},
	} {
		t.Run(c.kind, func(t *testing.T) {
			const flags = "--source-table t --cursor c"
			r := newRig(t, fmt.Sprintf(`CREATE TABLE t (id int PRIMARY KEY, c %s); INSERT INTO t VALUES (1, %s)`, c.kind, c.good))
			r.loads(flags, 1)
			r.exec(`INSERT INTO t VALUES (2, ` + c.bad + `)`)
			r.fails(flags, fault.BadRow, "id=2")
			if report := r.loads(flags+" --max-bad-rows 1", 1); report.Rows.Rejected != 1 {
				t.Errorf("got %+v", report.Rows)
			}
			r.loads(flags, 0)
			r.exec(`UPDATE t SET c = ` + c.good)
			r.loads(flags, 1)
			r.holds("1", "2")
		})
	}
}

func TestAnUpsertSeesAChangeUnderTheSameValue(t *testing.T) {
	r := newRig(t, orders+`INSERT INTO t VALUES (1, '2026-01-01', 'a'), (2, '2026-01-01', 'b')`)
	r.loads(byTime+upsert, 2)
	r.exec(`UPDATE t SET note = 'c' WHERE id = 2`)
	r.loads(byTime+upsert, 1)
	r.holds(`1,"2026-01-01T00:00:00","a"`, `2,"2026-01-01T00:00:00","c"`)
}

func TestChangedOptionsAndColumnsDoubleNothing(t *testing.T) {
	r := newRig(t, orders+`INSERT INTO t VALUES (1, '2026-01-01 08:00'), (2, '2026-01-01 09:00')`)
	r.loads(byTime+upsert, 2)
	r.exec(`ALTER TABLE t ALTER id TYPE bigint, ADD extra int; INSERT INTO t VALUES (3, '2026-01-01 09:00')`)
	r.loads(byTime+" --lookback 1d --evolve true", 1)
	r.exec(`UPDATE t SET note = 'changed'; INSERT INTO t VALUES (4, '2026-01-01 09:30')`)
	r.loads(byTime+" --lookback 1d", 1)
	r.holds("1", "2", "3", "4")
}

func TestASetCheckpointGoesOnAfterItsValue(t *testing.T) {
	const flags = "--source-table t --cursor id --lookback 5"
	r := newRig(t, orders+`INSERT INTO t VALUES (1), (2), (3)`)
	set := func(value string) {
		_, err := r.client.MoveCheckpoint(t.Context(), table, "public.t", "", json.RawMessage(`{"value":`+value+`}`))
		testkit.Check(r.t, err)
	}
	r.loads(flags, 3)
	set("2")
	r.loads(flags, 1)
	set("9")
	r.exec(`INSERT INTO t VALUES (9), (10)`)
	r.loads(flags, 1)
	r.loads(flags, 0)
	r.holds("1", "10", "2", "3", "3")
}

func TestAKeyThatDoesNotIdentifyARowIsRefused(t *testing.T) {
	r := newRig(t, orders+`INSERT INTO t VALUES (1, '2026-01-01', 'a'), (2, '2026-01-01', 'a')`)
	r.loads(byTime+" --key note", 2)
	r.loads(byTime+" --key note", 0)
	r.exec(`INSERT INTO t VALUES (3, '2026-01-01', 'a')`)
	r.fails(byTime+" --key note", fault.BadInput, "cannot be told")
}

func TestAnUpsertReloadsAWindowPastTheMemoryLimit(t *testing.T) {
	const count = resource.MinMemory/256 + 1
	r := newRig(t, fmt.Sprintf(`CREATE TABLE t AS SELECT i AS id, 1 AS at FROM generate_series(1, %d) i`, count))
	r.open(engine.Config{Lake: r.lake, Memory: resource.MinMemory})
	r.loads(byTime+upsert, count)
	r.fails(byTime+" --key id", fault.Usage, "an upsert's")
	r.exec(`DELETE FROM t WHERE id > 1; INSERT INTO t VALUES (0, 1)`)
	r.loads(byTime+upsert, 2)
}

// Transactions take rising times, with many ties, and commit in any order while loads run.
func TestASourceBeingWrittenToLosesNoRow(t *testing.T) {
	for name, flags := range map[string]string{"append": byTime, "upsert": byTime + upsert} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, `CREATE TABLE t (id serial PRIMARY KEY, at int NOT NULL); INSERT INTO t (at) SELECT 0 FROM generate_series(1, 2000)`)
			random, writers := rand.New(rand.NewPCG(8, 8)), []*pgx.Conn{r.connect(), r.connect(), r.connect()}
			now, began := 0, make([]int, len(writers))
			write := func() {
				now += random.IntN(2)
				for i, writer := range writers {
					statements := fmt.Sprintf(`INSERT INTO t (at) VALUES (%d), (%[1]d)`, now)
					if random.IntN(4) == 0 || now-began[i] >= 4 || writer.PgConn().TxStatus() == 'I' {
						statements, began[i] = `COMMIT; BEGIN;`+statements, now
					}
					_, err := writer.Exec(t.Context(), statements)
					testkit.Check(r.t, err)
				}
			}
			r.onStep = func(string) { write() }
			for range 10 {
				write()
				testkit.Check(r.t, r.load(flags+" --lookback 5").Err())
			}
			for _, writer := range writers {
				_, err := writer.Exec(t.Context(), `COMMIT`)
				testkit.Check(r.t, err)
			}
			r.onStep = nil
			testkit.Check(r.t, r.load(flags+" --lookback 5").Err())
			r.mirrors(`SELECT id || ',' || at FROM t`)
		})
	}
}
