package postgres_test

import (
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

func TestARowAheadOfItsSourceHidesNoLaterOne(t *testing.T) {
	for name, c := range map[string]struct{ ahead, flags string }{
		"clock":    {`INSERT INTO t (at) VALUES (now() + interval '47 hours')`, "--source-table t --cursor at"},
		"sequence": {`INSERT INTO t (id) VALUES (1000)`, byID},
		"zone":     {`SET TimeZone = 'Pacific/Kiritimati';` + insert + `RESET TimeZone`, "--source-table t --cursor local"},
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

// The zone's summer time ends in an hour, so a time without a zone will go back.
func TestTheEndOfSummerTimeHidesNoRow(t *testing.T) {
	const flags = "--source-table t --cursor at"
	end := time.Now().UTC().Add(2 * time.Hour)
	zone := fmt.Sprintf("STD0DST,%d,%d/%s", (end.YearDay()+180)%365, end.YearDay()-1, end.Format(time.TimeOnly))
	r := newRig(t, orders+`SET TimeZone = '`+zone+`'; INSERT INTO t VALUES (1, localtimestamp - interval '1 minute')`)
	r.url += "&timezone=" + url.QueryEscape(zone)
	r.loads(flags, 1)
	r.exec(`INSERT INTO t VALUES (2, localtimestamp - interval '50 minutes')`)
	r.loads(flags, 1)
}

func TestARandomUUIDIsNoCursor(t *testing.T) {
	r := newRig(t, `CREATE TABLE t (id uuid PRIMARY KEY DEFAULT gen_random_uuid());`+insert)
	r.fails(byID, fault.BadInput, "random")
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

func TestAStandbyNeedsALookback(t *testing.T) {
	t.Parallel()
	server := services.PrivatePostgres(t)
	r := newRigAt(t, server.URL, numbered+two)
	r.loads(byID, 2)
	r.exec(insert + `DO $$ BEGIN EXECUTE format('COPY (SELECT) TO %L', current_setting('data_directory') || '/standby.signal'); END $$`)
	r.exec(`CHECKPOINT`)
	server.Restart(t)
	r.fails(byID, fault.Unsupported, "standby")
	r.loads(byID+" --lookback 0", 1)
	r.loads(copyAll, 3)
	r.loads(byID+" --lookback 0", 0)
}
