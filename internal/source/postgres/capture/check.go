package capture

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/internal/fault"
)

// firstVersion is the first release whose pgoutput sends messages and binary values.
const firstVersion = 14

// Check lists all that keeps the log from being captured, each with the SQL that mends it. It changes nothing. Once the slot exists
// it passes any table, since one table must not stop the others.
func (l *Log) Check(ctx context.Context, tables []*Table) error {
	s, err := l.readSlot(ctx)
	if err != nil {
		return explain(ctx, err)
	}
	var version, slots, senders int
	var level, user, database string
	var standby, readOnly, slotFree, senderFree, replicates, onRDS, publishes bool
	err = l.conn.QueryRow(ctx, `
		WITH limits AS (SELECT current_setting('max_replication_slots')::int AS slots, current_setting('max_wal_senders')::int AS senders)
		SELECT current_setting('server_version_num')::int / 10000, slots, senders, current_setting('wal_level'), quote_ident(current_user),
			quote_ident(current_database()), pg_is_in_recovery(), current_setting('default_transaction_read_only')::boolean,
			slots > (SELECT count(*) FROM pg_replication_slots), senders > (SELECT count(*) FROM pg_stat_replication),
			rolsuper OR rolreplication OR pg_has_role(to_regrole('rds_replication'), 'MEMBER') IS TRUE, to_regrole('rds_replication') IS NOT NULL,
			coalesce((SELECT pg_has_role(pubowner, 'USAGE') FROM pg_publication WHERE pubname = $1), has_database_privilege(current_database(), 'CREATE'))
		FROM pg_roles, limits WHERE rolname = current_user`, l.name).
		Scan(&version, &slots, &senders, &level, &user, &database, &standby, &readOnly, &slotFree, &senderFree, &replicates, &onRDS, &publishes)
	if err != nil {
		return explain(ctx, err)
	}
	p, err := l.readPublication(ctx)
	if err != nil {
		return explain(ctx, err)
	}
	var missing []string
	need := func(met bool, format string, args ...any) {
		if !met {
			missing = append(missing, fmt.Sprintf(format, args...))
		}
	}
	const restart = " -- and restart the server"
	need(version >= firstVersion, "the server is PostgreSQL %d, and must be %d or later", version, firstVersion)
	need(!standby, "the server is a standby; name the primary")
	need(!readOnly, "the user's transactions are read-only: ALTER ROLE %s SET default_transaction_read_only = off;", user)
	need(level == "logical", "wal_level is %s: ALTER SYSTEM SET wal_level = logical;"+restart, level)
	need(slotFree || s.exists, "no replication slot is free: ALTER SYSTEM SET max_replication_slots = %d;"+restart, slots+10)
	need(senderFree, "no WAL sender is free: ALTER SYSTEM SET max_wal_senders = %d;"+restart, senders+10)
	need(replicates || onRDS, "the user may not replicate: ALTER ROLE %s REPLICATION;", user)
	need(replicates || !onRDS, "the user may not replicate: GRANT rds_replication TO %s;", user)
	need(publishes || p.exists, "the user may not create a publication: GRANT CREATE ON DATABASE %s TO %s;", database, user)
	need(publishes || !p.exists, "the user does not own the publication: ALTER PUBLICATION %s OWNER TO %s;", l.identifier(), user)
	for _, table := range tables {
		need(s.exists || table.Readable, "the user may not read %s: %s", table, table.GrantTo(user))
		for _, leaf := range table.Leaves {
			need(s.exists || leaf.Owned || !table.logged() || p.members[leaf.OID],
				"only its owner may publish %s: ALTER TABLE %s OWNER TO %s; -- or grant the owner's role to the user", leaf.SQL, leaf.SQL, user)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return fault.New(fault.Denied, "the source is not ready for --capture log, so nothing was changed on it:\n  %s", strings.Join(missing, "\n  ")).
		WithHint("mend these, running any SQL as a superuser; or use --capture scan, which needs only SELECT")
}

// GrantTo returns the SQL that lets a user, whose name is quoted, read the table.
func (t *Table) GrantTo(user string) string {
	return fmt.Sprintf("GRANT USAGE ON SCHEMA %s TO %s; GRANT SELECT ON %s TO %[2]s;", pgx.Identifier{t.Schema}.Sanitize(), user, t.SQL)
}
