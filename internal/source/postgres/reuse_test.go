package postgres_test

import (
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
)

const (
	flush    = `;SELECT pg_stat_force_next_flush()`
	twoAsOne = `INSERT INTO t (note) VALUES ('x'), ('y');`
	byView   = "--source-table v --cursor id --key id"
	byQuery  = "--query SELECT * FROM t --cursor id --key id"
)

func TestValuesThatAreGivenAgainStopTheLoad(t *testing.T) {
	const lastAgain = `DELETE FROM t WHERE id = 3; SELECT setval('t_id_seq', 2);`
	eachReader(t, map[string]string{
		"all":                 `DELETE FROM t; SELECT setval('t_id_seq', 1, false);` + three + two,
		"the newest":          lastAgain + two,
		"beside an update":    `UPDATE t SET note = 'changed' WHERE id < 3;` + lastAgain + two,
		"beside many updates": strings.Repeat(`UPDATE t SET note = 'changed' WHERE id < 3;`, 2) + lastAgain + twoAsOne,
		"one below":           `DELETE FROM t WHERE id > 1; SELECT setval('t_id_seq', 1);` + insert,
	}, func(r *rig, change string) {
		r.loads(byID, 3)
		r.exec(change + flush)
		r.fails(byID, fault.BadInput, "below the checkpoint's id 3")
		testkit.Check(r.t, r.load(byID+replace).Err())
		r.exec(insert)
		r.loads(byID, 1)
		r.hasIDs()
	})
}

func TestUpdatesBesideDeletesDoNotStopTheLoad(t *testing.T) {
	r := newRig(t, numbered+three+three)
	r.readAsGuest("t")
	r.loads(byID, 6)
	const newest = `UPDATE t SET note = 'changed' WHERE id = (SELECT max(id) FROM t)`
	for _, steps := range [][]string{
		{newest},
		{newest + flush, `VACUUM t`},
		{newest + flush, `VACUUM FULL t`},
		{`INSERT INTO t (id) SELECT max(id) FROM t ON CONFLICT (id) DO UPDATE SET note = 'again'` + flush, `VACUUM t`},
	} {
		r.exec(`DELETE FROM t WHERE id = (SELECT min(id) FROM t)` + flush)
		for _, step := range steps {
			r.exec(step)
		}
		r.exec(insert + flush)
		r.loads(byID, 1)
	}
}

func TestASequenceThatWrapsStopsTheLoad(t *testing.T) {
	r := newRig(t, `CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY (MAXVALUE 4 CYCLE) PRIMARY KEY, note text);`+three)
	r.readAsGuest("t")
	r.loads(byID, 3)
	r.exec(`DELETE FROM t WHERE id = 1;` + twoAsOne)
	r.fails(byID, fault.BadInput, "given out its values again")
}

func TestARowAheadOfAHiddenSequence(t *testing.T) {
	r := newRig(t, numbered+three)
	r.readAsGuest("t")
	r.loads(byID, 3)
	for _, ahead := range []string{"9999", "10000"} {
		r.exec(`INSERT INTO t VALUES (` + ahead + `)`)
		r.loads(byID, 1)
	}
	r.exec(insert)
	r.fails(byID, fault.BadInput, "has id 4")
	_, grant, _ := strings.Cut(r.load(byID).Error.Hint, "GRANT")
	grant, _, _ = strings.Cut(grant, ";")
	r.exec("GRANT" + grant)
	r.loads(byID+replace, 6)
	r.exec(insert)
	r.loads(byID, 1)
	r.hasIDs()
}

func TestAnotherRoadToTheSameRowsDoublesNothing(t *testing.T) {
	for name, c := range map[string][2]string{
		"table to query": {byID, byQuery}, "view to table": {byView, byID}, "query to view": {byQuery, byView},
		"copy to view": {copyAll, byView}, "copied view to table": {"--source-table v" + replace, byID},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, numbered+two)
			r.loads(c[0], 2)
			r.fails(c[1], fault.CheckpointMoved, "rows of public.t already")
			r.loads(strings.TrimSuffix(c[1], " --key id")+" --key id"+replace, 2)
			r.exec(insert)
			r.loads(c[1], 1)
			r.hasIDs()
			r.loads("--query SELECT -id AS id FROM t WHERE id = 1 --cursor id --key id --checkpoint other", 1)
		})
	}
}

func TestAViewThatShowsOtherRowsStopsTheLoad(t *testing.T) {
	const view = `CREATE OR REPLACE VIEW v AS SELECT id, note`
	r := newRig(t, numbered+three+view+` FROM t WHERE id > 1`)
	r.readAsGuest("v")
	r.loads(byView, 2)
	for _, change := range []string{`ALTER TABLE t ADD more int`, view + `, more FROM t WHERE id > 1`, `ALTER TABLE t RENAME TO u`} {
		r.exec(insert + change)
		r.loads(byView+" --evolve true", 1)
	}
	r.exec(view + `, more FROM u`)
	r.fails(byView, fault.BadInput, "redefined")
	r.loads(byView+replace, 6)
	r.loads(byView, 0)
}

func TestAPolicyThatShowsOtherRowsStopsTheLoad(t *testing.T) {
	const flags = byID + " --allow-row-security true"
	r := newRig(t, numbered+three+`ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON t USING (id > 2)`)
	r.readAsGuest("t")
	r.loads(flags, 1)
	r.exec(insert)
	r.loads(flags, 1)
	r.exec(`ALTER POLICY few ON t USING (id > 1)`)
	r.fails(flags, fault.BadInput, "policies have changed")
	r.loads(flags+replace, 3)
	r.url = r.admin
	r.fails(byID, fault.BadInput, "policies have changed")
}

func TestAHintSparesTheRowsOfAnotherSource(t *testing.T) {
	r := newRig(t, numbered+two+`CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (7)`)
	r.loads(byID, 2)
	r.loads("--source-table u --cursor id", 1)
	r.exec(`TRUNCATE t RESTART IDENTITY;` + insert)
	r.fails(byID, fault.BadInput, `loader checkpoint set shop.t --checkpoint public.t '{"value": VALUE}'`)
	r.setCheckpoint("public.t", "", `{"value": 0}`)
	r.loads(byID, 1)
	r.holds("1", "1", "2", "7")
}
