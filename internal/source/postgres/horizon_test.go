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
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/testkit"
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
	testkit.Check(r.t, r.db.QueryRow(r.t.Context(), `SELECT array(SELECT id::text COLLATE "C" FROM t ORDER BY 1)`).Scan(&want))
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
			testkit.Check(r.t, r.load(byPast).Err())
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
				longest := map[bool]int{true: 600, false: 8}[i == 0]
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
		for i := range 10 {
			if i == 5 {
				testkit.Check(r.t, r.load("--source-table t"+replace).Err())
			}
			testkit.Check(r.t, r.load(flags).Err())
		}
		stop()
		testkit.Check(r.t, writers.Wait())
		testkit.Check(r.t, r.load(flags).Err())
		r.hasIDs()
	})
}

func TestTheWindowClosesWhenItsTransactionEnds(t *testing.T) {
	r := newRig(t, `CREATE TABLE t (id serial PRIMARY KEY);`+insert)
	floor := func(want string) {
		t.Helper()
		all, err := r.client.Checkpoints(t.Context(), table)
		testkit.Check(r.t, err)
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

func TestAStartThatTheServerTellsBoundsTheWindow(t *testing.T) {
	together(t, map[string]string{
		"now": "now()", "cut": "date_trunc('hour', now())", "shifted": "now() - interval '3 days'", "no zone": "localtimestamp", "day": "current_date",
	}, func(t *testing.T, value string) {
		const flags = "--source-table t --cursor at --key id"
		r := newRigAt(t, services.Postgres(t), fmt.Sprintf(`CREATE TABLE t AS SELECT 0 AS id, %s AS at;
			UPDATE t SET at = at - interval '9 days'; INSERT INTO t SELECT 1, at + interval '1 day' FROM t`, value))
		late := r.session(`BEGIN`)
		r.exec(`INSERT INTO t SELECT 2, ` + value)
		r.loads(flags, 3)
		// A row from before the window shows where that starts.
		late(`INSERT INTO t SELECT 3, ` + value + `; INSERT INTO t SELECT 4, min(at) FROM t; COMMIT`)
		r.loads(flags, 1)
		r.holds("0", "1", "2", "3")
	})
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
			testkit.Check(r.t, err)
			if log := all[0].Log; len(log[0]) > c.bytes || len(log[len(log)-1]) > 1200 {
				t.Errorf("the window took %d bytes, and then %d", len(log[0]), len(log[len(log)-1]))
			}
			late(`COMMIT`)
			r.loads(c.flags, 1)
		})
	}
}
