package postgres_test

import (
	"testing"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
)

const copyAll = "--source-table t" + replace

func TestAnOverwriteLeavesATruePosition(t *testing.T) {
	for name, c := range map[string]struct{ incremental, overwrite string }{
		"with its cursor": {byID, byID + replace}, "without": {byID, copyAll}, "into PostgreSQL": {byPast, copyAll},
		"a view": {"--source-table v --cursor past --key id", "--source-table v" + replace},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, made+insert)
			if name == "into PostgreSQL" {
				r.exec(`CREATE SCHEMA shop`)
				r.open(engine.Config{Lake: r.lake, Database: r.url})
			}
			r.loads(c.incremental, 1)
			late := r.session(`BEGIN;` + insert)
			r.exec(insert)
			r.loads(c.overwrite, 2)
			r.loads(c.incremental, 0)
			late(`COMMIT;` + insert)
			r.loads(c.incremental, 2)
			r.hasIDs()
		})
	}
}

func TestAnOverwriteKeepsTheLookback(t *testing.T) {
	const flags = byID + " --lookback 5"
	r := newRig(t, orders+`INSERT INTO t VALUES (10)`)
	r.loads(flags, 1)
	r.exec(`INSERT INTO t VALUES (20)`)
	r.loads(copyAll, 2)
	r.exec(`INSERT INTO t VALUES (16)`)
	r.loads(flags, 1)
	r.hasIDs()
}

func TestAfterACopyWithoutACursor(t *testing.T) {
	r := newRig(t, numbered+two)
	r.loads(copyAll, 2)
	r.exec(insert)
	r.fails(byID, fault.CheckpointMoved, "without a cursor")
	r.loads(byID+upsert, 3)
	r.loads(byID, 0)
	r.hasIDs()
}

func TestAfterAnEmptyCopyAllRowsAreNew(t *testing.T) {
	r := newRig(t, numbered)
	for range 2 {
		testkit.Check(r.t, r.load(copyAll+" --allow-empty true").Err())
		r.exec(two)
		r.loads(byID, 2)
		r.hasIDs()
		r.exec(`TRUNCATE t RESTART IDENTITY`)
	}
}

func TestAnOverwriteWithoutACursorNeverFailsForOne(t *testing.T) {
	for name, c := range map[string]struct {
		change string
		known  bool
	}{
		"NULL":        {`UPDATE t SET n = NULL WHERE id = 1`, true},
		"restarted":   {`TRUNCATE t RESTART IDENTITY;` + two, true},
		"cached":      {`ALTER SEQUENCE t_n_seq CACHE 5`, false},
		"no such key": {`ALTER TABLE t DROP id; ALTER TABLE t ADD id2 serial`, false},
		"retyped":     {`ALTER TABLE t DROP n; ALTER TABLE t ADD m serial`, false},
	} {
		t.Run(name, func(t *testing.T) {
			const flags = "--source-table t --cursor n"
			r := newRig(t, `CREATE TABLE t (id serial PRIMARY KEY, n serial); ALTER TABLE t ALTER n DROP NOT NULL;`+two)
			r.loads(flags, 2)
			r.exec(c.change)
			if report := r.loads(copyAll+" --evolve true", 2); (len(report.Notes) == 0) != c.known {
				t.Errorf("the notes are %q", report.Notes)
			}
			r.exec(insert)
			if c.known {
				r.loads(flags, 1)
				r.hasIDs()
			} else if r.load(flags+" --lookback 0").Err() == nil {
				t.Error("an append went on from an unknown position")
			}
		})
	}
}

func TestRowLevelSecurityIsRefused(t *testing.T) {
	r := newRig(t, numbered+three+`ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON t USING (id < 2);
		ALTER VIEW v SET (security_invoker)`)
	r.loads(copyAll, 3)
	role := r.readAsGuest("t, v")
	for _, flags := range []string{copyAll, "--source-table t", byID + upsert, "--source-table v" + replace, "--query TABLE t" + replace} {
		r.fails(flags, fault.Denied, "row-level security")
	}
	r.hasIDs()
	r.loads(byID+replace+" --allow-row-security true --label once", 1)
	r.holds("1")
	testkit.Check(r.t, r.load(byID+replace+" --label once").Err())
	r.exec(`ALTER ROLE ` + role + ` BYPASSRLS`)
	r.loads(copyAll, 3)
}

// PostgreSQL 18 has NOT NULL … NOT VALID. In any release a domain can hold such a NULL.
func TestANullUnderNotNullIsABadRow(t *testing.T) {
	r := newRig(t, `CREATE DOMAIN whole AS int NOT NULL; CREATE TABLE t (id int PRIMARY KEY, n whole);
		INSERT INTO t VALUES (1, 1), (2, (SELECT n FROM t WHERE false))`)
	r.fails("--source-table t --cursor n", fault.BadRow, "id=2")
}
