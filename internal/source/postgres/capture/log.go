package capture

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
	"github.com/lakeload/lakeload/internal/sys/retry"
	"github.com/lakeload/lakeload/internal/sys/spill"
)

// Setting is how errors name the address.
const Setting = "the source"

// SlotPrefix starts the name of each mirror's slot.
const SlotPrefix = "lakeload_"

const (
	// senderTimeout is when the server frees the slot of a run that has died without a word.
	senderTimeout = 20 * time.Second
	closeTime     = 2 * time.Second
)

// Log is a mirror's slot and its publication, which have one name. A run calls Prepare, takes its snapshot, calls Read, commits
// its tables and calls Finish. It is not safe for concurrent use.
type Log struct {
	config *pgx.ConnConfig
	name   string
	conn   *pgx.Conn
	// sender is the connection that speaks the replication protocol.
	sender *pgconn.PgConn

	// These are set by Prepare. published has the entries of the tables in the publication, without Run and Failures.
	timeline  int32
	published map[uint32]entry
	// gap says why the slot was made again, if it was.
	gap string

	// These are set by Read. end is the start of the first transaction in the log that the snapshot does not see.
	run    string
	record *record
	end    pglogrepl.LSN
	keys   *spill.Sorter
}

// OpenLog connects, and changes nothing. The name is of lower-case letters, digits and underscores.
func OpenLog(ctx context.Context, config *pgx.ConnConfig, name string) (*Log, error) {
	config = config.Copy()
	// The run's mark must be flushed for the log to have it, but need not reach a standby.
	config.RuntimeParams["synchronous_commit"] = "local"
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, explain(ctx, err)
	}
	l := &Log{config: config, name: name, conn: conn}
	// It waits while the tables are loaded.
	if _, err := conn.Exec(ctx, `SELECT set_config(name, '0', false) FROM pg_settings WHERE name = 'idle_session_timeout'`); err != nil {
		l.Close()
		return nil, explain(ctx, err)
	}
	return l, nil
}

func (l *Log) identifier() string { return pgx.Identifier{l.name}.Sanitize() }

// Close frees the connections and the keys.
func (l *Log) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTime)
	defer cancel()
	l.closeSender(ctx)
	_ = l.conn.Close(ctx) // It has no transaction.
	if l.keys != nil {
		l.keys.Close()
	}
}

func (l *Log) connectSender(ctx context.Context) (err error) {
	config := l.config.Config.Copy()
	config.RuntimeParams["replication"], config.RuntimeParams["wal_sender_timeout"] = "database", senderTimeout.String()
	config.RuntimeParams["statement_timeout"], config.RuntimeParams["idle_in_transaction_session_timeout"] = "0", "0"
	pgclient.BufferReads(config, 0)
	l.sender, err = pgconn.ConnectConfig(ctx, config)
	return err
}

func (l *Log) closeSender(ctx context.Context) {
	if l.sender != nil {
		_ = l.sender.Close(ctx) // It has confirmed nothing.
		l.sender = nil
	}
}

// slot is a row of pg_replication_slots.
type slot struct {
	exists, lost bool
	confirmed    pglogrepl.LSN
	held         int64
}

func (l *Log) readSlot(ctx context.Context) (s slot, err error) {
	var confirmed string
	err = l.conn.QueryRow(ctx, `
		SELECT to_jsonb(s) ->> 'wal_status' IS NOT DISTINCT FROM 'lost' OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL, coalesce(confirmed_flush_lsn, '0/0')::text,
			coalesce(CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END - restart_lsn, 0)::bigint
		FROM pg_replication_slots s WHERE slot_name = $1 AND database = current_database()`, l.name).Scan(&s.lost, &confirmed, &s.held)
	if errors.Is(err, pgx.ErrNoRows) {
		return s, nil
	}
	if s.exists = err == nil; s.exists {
		s.confirmed, err = pglogrepl.ParseLSN(confirmed)
	}
	return s, err
}

// Held returns the bytes of log that the slot keeps on the server, and whether there is a slot.
func (l *Log) Held(ctx context.Context) (bytes int64, exists bool, err error) {
	s, err := l.readSlot(ctx)
	return max(s.held, 0), s.exists, explain(ctx, err)
}

// whenFree repeats a call for as long as a dead run may still hold the slot.
func (l *Log) whenFree(ctx context.Context, call func() error) error {
	inUse := func(err error) bool { return pgclient.State(err) == "55006" }
	err := retry.Policy{First: 5 * time.Millisecond, Max: time.Second, Limit: senderTimeout + 5*time.Second}.Do(ctx, call, inUse)
	if inUse(err) {
		return fault.New(fault.Busy, "another process is reading replication slot %s", l.name).WithHint("run this one again when it has ended")
	}
	return err
}

func (l *Log) dropSlot(ctx context.Context) error {
	// The server goes on making a slot for a run that has gone, for as long as that must wait. If we may not end that, we wait too.
	_, _ = l.conn.Exec(ctx, `SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots
		WHERE slot_name = $1 AND database = current_database() AND confirmed_flush_lsn IS NULL`, l.name)
	return l.whenFree(ctx, func() error {
		_, err := l.conn.Exec(ctx, `SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1 AND database = current_database()`, l.name)
		return err
	})
}

// Remove drops the slot and the publication, and names those that there were. A dry run only names them.
func (l *Log) Remove(ctx context.Context, dryRun bool) (removed []string, err error) {
	s, err := l.readSlot(ctx)
	if s.exists && !dryRun {
		err = l.dropSlot(ctx)
	}
	if err != nil {
		return nil, explain(ctx, err)
	} else if s.exists {
		removed = append(removed, "replication slot "+l.name)
	}
	p, err := l.readPublication(ctx)
	if p.exists && !dryRun {
		_, err = l.conn.Exec(ctx, "DROP PUBLICATION IF EXISTS "+l.identifier())
	}
	if p.exists && err == nil {
		removed = append(removed, "publication "+l.name)
	}
	return removed, explain(ctx, err)
}

// NoteOthers tells of the database's other slots that mirrors have made, since one that was left behind fills the server's disk.
func (l *Log) NoteOthers(ctx context.Context, note func(string)) error {
	var name string
	found, _ := l.conn.Query(ctx, `SELECT slot_name::text FROM pg_replication_slots WHERE database = current_database() AND starts_with(slot_name, $1) AND slot_name <> $2`,
		SlotPrefix, l.name)
	_, err := pgx.ForEachRow(found, []any{&name}, func() error {
		note(fmt.Sprintf("replication slot %s belongs to another lake or namespace; if that mirror no longer runs, use --stop there, or run: "+
			"SELECT pg_drop_replication_slot('%[1]s'); DROP PUBLICATION %[1]s;", name))
		return nil
	})
	return explain(ctx, err)
}

func explain(ctx context.Context, err error) error {
	switch _, explained := errors.AsType[*fault.Error](err); {
	case err == nil, explained:
		return err
	case ctx.Err() != nil:
		return context.Cause(ctx)
	default:
		return pgclient.Explain(err, Setting, fault.Unavailable)
	}
}
