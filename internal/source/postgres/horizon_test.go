package postgres_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/resource"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

// made has each kind of value that a database makes. The time that lies in the past leaves no room for luck: it is
// below any margin around the clock.
const made = `CREATE SEQUENCE versions;
	CREATE TABLE t (id serial PRIMARY KEY, n bigint GENERATED ALWAYS AS IDENTITY, version numeric, code text COLLATE "en-x-icu",
		at timestamptz DEFAULT now(), past timestamptz DEFAULT now() - interval '1 hour', tick timestamptz DEFAULT clock_timestamp(),
		local timestamp DEFAULT now(), day date DEFAULT current_date);
	CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		NEW.version := nextval('versions');
		NEW.code := CASE NEW.version % 2 WHEN 0 THEN upper(chr(97 + NEW.version::int % 26)) ELSE chr(97 + NEW.version::int % 26) END;
		RETURN NEW; END $$;
	CREATE TRIGGER stamp BEFORE INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION stamp();
	CREATE VIEW v AS SELECT id, past FROM t;`

const (
	insert  = `INSERT INTO t DEFAULT VALUES;`
	byID    = "--source-table t --cursor id"
	byPast  = "--source-table t --cursor past"
	replace = " --mode overwrite"
)

// hasIDs checks the table's first column against the source's ids.
func (r *rig) hasIDs() {
	r.t.Helper()
	var want []string
	r.ok(r.db.QueryRow(r.t.Context(), `SELECT array(SELECT id::text COLLATE "C" FROM t ORDER BY 1)`).Scan(&want))
	r.holds(want...)
}

// together runs cases at once, however few the cores, since they mostly wait.
func together[C any](t *testing.T, cases map[string]C, run func(*testing.T, C)) {
	t.Parallel()
	var group errgroup.Group
	group.SetLimit(8)
	for name, c := range cases {
		group.Go(func() error {
			t.Run(name, func(t *testing.T) { run(t, c) })
			return nil
		})
	}
	_ = group.Wait()
}

func TestALateCommitIsLoadedOnce(t *testing.T) {
	together(t, map[string]string{
		"serial": byID, "identity": "--source-table t --cursor n", "trigger": "--source-table t --cursor version" + upsert,
		"text": "--source-table t --cursor code", "now": "--source-table t --cursor at", "shifted now": byPast, "upsert": byPast + upsert,
		"clock": "--source-table t --cursor tick", "no zone": "--source-table t --cursor local", "lookback 0": byID + " --lookback 0",
		"view": "--source-table v --cursor id --key id", "view by time": "--source-table v --cursor past --key id",
		"query": "--query SELECT id, id * 2 AS twice FROM t --cursor twice --key id",
	}, func(t *testing.T, flags string) {
		r := newRigAt(t, services.Postgres(t), made)
		r.readAsGuest("t, v")
		first := r.session(`BEGIN;` + insert)
		r.exec(insert)
		r.loads(flags, 1)
		second := r.session(`BEGIN; SAVEPOINT s;` + insert)
		r.exec(insert)
		r.loads(flags, 1)
		first(`COMMIT`)
		r.loads(flags, 1)
		r.exec(insert)
		r.loads(flags, 1)
		r.loads(flags, 0)
		second(`COMMIT`)
		r.loads(flags, 1)
		r.loads(flags, 0)
		r.hasIDs()
	})
}

func TestATransactionThatHasNotWrittenHoldsTheWindowOpen(t *testing.T) {
	type setting struct{ guest, first bool }
	together(t, map[string]setting{
		"unseen, at the first load": {true, true}, "unseen": {true, false}, "seen, at the first load": {false, true}, "seen": {},
	}, func(t *testing.T, c setting) {
		r := newRigAt(t, services.Postgres(t), made+insert)
		if c.guest {
			r.readAsGuest("t")
		}
		if !c.first {
			r.loads(byPast, 1)
		}
		late := r.session(`BEGIN`)
		for range 2 {
			r.exec(insert)
			r.ok(r.load(byPast).Err())
		}
		late(insert + `COMMIT`)
		r.loads(byPast, 1)
		r.hasIDs()
	})
}

func TestAPreparedTransactionHoldsTheWindowOpenThroughARestart(t *testing.T) {
	t.Parallel()
	server, err := services.StartPostgres("fsync=off", "max_prepared_transactions=2")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Kill)
	r := newRigAt(t, server.URL, made+insert)
	r.readAsGuest("t")
	both := func(read int64) {
		t.Helper()
		r.loads(byID+" --table shop.by_id", read)
		r.loads(byPast, read)
	}
	both(1)
	late := r.session(`BEGIN;` + insert)
	r.exec(insert)
	both(1)
	late(`PREPARE TRANSACTION 'late'`)
	server.Restart(t)
	r.db = r.connect()
	for range 2 {
		r.exec(insert)
		both(1)
	}
	r.exec(`COMMIT PREPARED 'late'`)
	both(1)
	r.hasIDs()
}

func TestWritersThatRunBesideTheLoadsLoseNoRow(t *testing.T) {
	together(t, map[string]string{"id": byID, "time": byPast, "upsert": "--source-table t --cursor version" + upsert}, func(t *testing.T, flags string) {
		r := newRigAt(t, services.Postgres(t), made+insert)
		r.readAsGuest("t")
		stopped, stop := context.WithCancel(t.Context())
		defer stop()
		var writers errgroup.Group
		for i := range 4 {
			conn, random := r.connect(), rand.New(rand.NewPCG(6, uint64(i)))
			writers.Go(func() error {
				// One writer's transactions outlast a load, and the others' end while it plans.
				longest := map[bool]int{true: 400, false: 8}[i == 0]
				for stopped.Err() == nil {
					for _, statement := range []string{`BEGIN`, insert, []string{`COMMIT`, `COMMIT`, `ROLLBACK`}[random.IntN(3)]} {
						if _, err := conn.Exec(t.Context(), statement); err != nil {
							return err
						}
						if statement == `BEGIN` || statement == insert {
							time.Sleep(time.Duration(random.IntN(longest)) * time.Millisecond)
						}
					}
				}
				return nil
			})
		}
		for i := range 12 {
			if i == 6 {
				r.ok(r.load("--source-table t" + replace).Err())
			}
			r.ok(r.load(flags).Err())
		}
		stop()
		r.ok(writers.Wait())
		r.ok(r.load(flags).Err())
		r.hasIDs()
	})
}

func TestTheWindowClosesWhenItsTransactionEnds(t *testing.T) {
	r := newRig(t, `CREATE TABLE t (id serial PRIMARY KEY);`+insert)
	floor := func(want string) {
		t.Helper()
		all, err := r.client.Checkpoints(t.Context(), table)
		r.ok(err)
		if entry := string(all[0].Log[len(all[0].Log)-1]); !strings.Contains(entry, `"floor":"`+want+`"`) {
			t.Fatalf("the window does not start at %s: %q", want, entry)
		}
	}
	r.session(`BEGIN; TABLE t`)
	r.loads(byID, 1)
	late := r.session(`BEGIN;` + insert)
	r.exec(insert)
	r.loads(byID, 1)
	floor("1")
	late(`ROLLBACK`)
	r.exec(insert)
	r.loads(byID, 1)
	floor("4")
}

func TestALargeWindowIsPackedAndGrowsByItsChanges(t *testing.T) {
	const count = resource.MinMemory/256 + 1
	for name, c := range map[string]struct {
		columns, flags string
		bytes          int
	}{
		"ids":       {`id serial PRIMARY KEY`, byID, 1000},
		"UUID keys": {`id serial, u uuid PRIMARY KEY DEFAULT gen_random_uuid()`, byID, 13 * count},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, `CREATE UNLOGGED TABLE t (`+c.columns+`)`)
			r.open(engine.Config{Lake: r.lake, Memory: resource.MinMemory})
			late := r.session(`BEGIN;` + insert)
			r.exec(fmt.Sprintf(`INSERT INTO t SELECT FROM generate_series(1, %d)`, count))
			r.loads(c.flags, count)
			r.exec(insert + `DELETE FROM t WHERE id = 7`)
			r.loads(c.flags, 1)
			all, err := r.client.Checkpoints(t.Context(), table)
			r.ok(err)
			if log := all[0].Log; len(log[0]) > c.bytes || len(log[len(log)-1]) > 1000 {
				t.Errorf("the window took %d bytes, and then %d", len(log[0]), len(log[len(log)-1]))
			}
			late(`COMMIT`)
			r.loads(c.flags, 1)
		})
	}
}

func TestARowAheadOfItsSourceHidesNoLaterOne(t *testing.T) {
	for name, c := range map[string]struct{ ahead, flags string }{
		"clock":    {`INSERT INTO t (at) VALUES (now() + interval '47 hours')`, "--source-table t --cursor at"},
		"sequence": {`INSERT INTO t (id) VALUES (1000)`, byID},
		"zone":     {`SET TimeZone = 'Pacific/Kiritimati';` + insert + `SET TimeZone = 'Pacific/Pago_Pago'`, "--source-table t --cursor local"},
		"day":      {`INSERT INTO t (day) VALUES (current_date + 1)`, "--source-table t --cursor day"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, made+insert+c.ahead)
			r.loads(c.flags, 2)
			for range 2 {
				r.exec(insert)
				r.loads(c.flags, 1)
			}
			r.hasIDs()
		})
	}
}

func TestATimeFarPastTheClockStopsTheLoad(t *testing.T) {
	const flags = "--source-table t --cursor at"
	r := newRig(t, made+insert)
	r.loads(flags, 1)
	r.exec(`INSERT INTO t (at) VALUES (now() + interval '49 hours');` + insert)
	r.fails(flags, fault.BadInput, "48 hours")
	r.fails(flags+" --lookback 1h"+replace, fault.BadInput, "48 hours")
	r.exec(`UPDATE t SET at = now() WHERE id = 2`)
	r.loads(flags, 2)
	r.setCheckpoint("public.t", "", `{"value": "2962-01-01T00:00:00Z"}`)
	r.fails(flags, fault.BadInput, "48 hours")
	r.loads(flags+replace, 3)
	r.exec(insert)
	r.loads(flags, 1)
	r.hasIDs()
}

func TestWhatTheServerCannotTellNeedsALookback(t *testing.T) {
	const cached = `ALTER SEQUENCE t_id_seq CACHE 20`
	for name, c := range map[string]struct{ setUp, flags, text string }{
		"serial":   {cached, byID, "t_id_seq has CACHE 20"},
		"identity": {`ALTER TABLE t ALTER n SET CACHE 2`, "--source-table t --cursor n", "CACHE 2"},
		"trigger":  {`ALTER SEQUENCE versions CACHE 3`, "--source-table t --cursor version", "versions has CACHE 3"},
		"domain": {`CREATE SEQUENCE s CACHE 4; CREATE DOMAIN d AS int DEFAULT nextval('s'); ALTER TABLE t ADD x d`,
			"--source-table t --cursor x", "CACHE 4"},
		"view":              {cached, "--source-table v --cursor id --key id", "CACHE"},
		"expression":        {cached, "--query SELECT id, id + 1 AS next FROM v --cursor next --key id", "CACHE"},
		"materialized view": {`CREATE MATERIALIZED VIEW m AS TABLE t; GRANT SELECT ON m TO public`, "--source-table m --cursor id --key id", "materialized"},
		"no pg_locks":       {`REVOKE SELECT ON pg_locks FROM public`, byID, "pg_locks"},
		"no activity":       {`REVOKE SELECT ON pg_stat_activity FROM public`, byID, "pg_stat_activity"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, made+insert+c.setUp)
			r.readAsGuest("t, v")
			r.fails(c.flags, fault.Unsupported, c.text)
			r.loads(c.flags+" --lookback 0", 1)
		})
	}
	t.Run("another column's sequence", func(t *testing.T) {
		r := newRig(t, made+insert+cached)
		r.loads("--source-table t --cursor n", 1)
	})
}
