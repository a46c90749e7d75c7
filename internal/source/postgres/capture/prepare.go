package capture

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
	"github.com/lakeload/lakeload/internal/sys/retry"
)

// Preparation says how a run gets its slot.
type Preparation struct {
	Tables []*Table
	// Renew makes a new slot, even if the old one is sound.
	Renew bool
	// Wait is how long a new slot may wait for open transactions.
	Wait time.Duration
	Note func(string)
}

// Prepare publishes the tables, and makes a slot if there is none that has all changes since the last run.
func (l *Log) Prepare(ctx context.Context, p Preparation) error {
	return explain(ctx, l.prepare(ctx, p))
}

func (l *Log) prepare(ctx context.Context, p Preparation) error {
	// A pooler refuses this connection, and nothing has been made by then.
	if err := l.connectSender(ctx); err != nil {
		return pgclient.Explain(err, Setting, fault.Unavailable).WithHint("--capture log needs a replication connection to the server itself, not through a pooler")
	}
	system, err := pglogrepl.IdentifySystem(ctx, l.sender)
	if err != nil {
		return err
	}
	l.timeline = system.Timeline
	if err := l.publish(ctx, p.Tables, p.Note); err != nil {
		return err
	}
	memberships, err := l.memberships(ctx, l.conn)
	if err != nil {
		return err
	}
	// The slot comes first, since a rival moves it only after its record.
	s, err := l.readSlot(ctx)
	if err != nil {
		return err
	}
	r, err := l.readRecord(ctx)
	if err != nil {
		return err
	}
	var horizon uint64
	if l.gap = gapOf(s, r); l.gap == "" && !p.Renew {
		err = l.conn.QueryRow(ctx, `SELECT txid_current()`).Scan(&horizon)
	} else if r, err = l.renewSlot(ctx, p.Wait); err == nil {
		err = l.NoteOthers(ctx, p.Note)
	} else {
		l.abandon(ctx)
	}
	if err != nil {
		return err
	}
	l.published = map[uint32]entry{}
	joined := false
	for _, table := range p.Tables {
		e := entry{Published: publishedAs(table, memberships), Horizon: horizon}
		if before := r.Tables[table.OID]; before.Published == e.Published {
			e.Horizon = before.Horizon
		} else {
			joined = joined || e.Published != "" && horizon != 0
		}
		l.published[table.OID] = e
	}
	if joined {
		// Most transactions end at once, which saves the next run a comparison.
		_ = l.awaitSnapshot(ctx, time.Second, func(now Snapshot) bool { return now.Min > horizon })
	}
	return nil
}

// abandon removes a slot that could not be made, and the publication, which no later run may come to look after. It takes a new
// connection, since an interrupt may have closed the other.
func (l *Log) abandon(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTime)
	defer cancel()
	if again, err := OpenLog(ctx, l.config, l.name); err == nil {
		defer again.Close()
		_, _ = again.Remove(ctx, false) // The first error is the one to report.
	}
}

// gapOf says why the slot may lack changes, or nothing if it has them all.
func gapOf(s slot, r *record) string {
	switch {
	case !s.exists:
		return "there was no replication slot"
	case s.lost:
		return "the server has removed log that the replication slot needed"
	case r == nil:
		return "the publication was dropped or changed"
	case s.confirmed > r.Position:
		return "the replication slot was advanced or made again"
	default:
		return ""
	}
}

// renewSlot makes the slot, which waits for the open transactions, and starts the record afresh.
func (l *Log) renewSlot(ctx context.Context, wait time.Duration) (*record, error) {
	if err := l.dropSlot(ctx); err != nil {
		return nil, err
	}
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	made, err := pglogrepl.CreateReplicationSlot(waiting, l.sender, l.name, "pgoutput",
		pglogrepl.CreateReplicationSlotOptions{SnapshotAction: "EXPORT_SNAPSHOT", Mode: pglogrepl.LogicalReplication})
	if err != nil && waiting.Err() != nil {
		return nil, cmp.Or(context.Cause(ctx), l.errOpenTransactions(ctx, wait))
	}
	if err != nil {
		return nil, err
	}
	// The run takes its snapshot later, once it has its locks. That must see all that the slot starts after, also a commit that
	// is in the log while it still waits for a standby.
	var own Snapshot
	err = pgx.BeginTxFunc(ctx, l.conn, pgx.TxOptions{IsoLevel: pgx.RepeatableRead}, func(tx pgx.Tx) (err error) {
		if _, err = tx.Exec(ctx, "SET TRANSACTION SNAPSHOT "+pgclient.Literal(made.SnapshotName)); err == nil {
			own, err = CurrentSnapshot(ctx, l.conn)
		}
		return err
	})
	if err == nil {
		_, err = pglogrepl.IdentifySystem(ctx, l.sender) // Any command ends the export, which holds back vacuum.
	}
	if err == nil {
		_, err = l.conn.Exec(ctx, `SELECT txid_current()`) // A snapshot reaches only to the last transaction that has ended.
	}
	if err == nil {
		err = l.awaitSnapshot(ctx, wait, func(now Snapshot) bool { return now.covers(own) })
	}
	if errors.Is(err, errStillOpen) {
		err = l.errOpenTransactions(ctx, wait)
	}
	if err != nil {
		return nil, err
	}
	r := new(record)
	if r.Position, err = pglogrepl.ParseLSN(made.ConsistentPoint); err != nil {
		return nil, err
	}
	return r, l.changeRecord(ctx, func(*record) (*record, error) { return r, nil })
}

var errStillOpen = errors.New("a transaction is still open")

func (l *Log) awaitSnapshot(ctx context.Context, limit time.Duration, suits func(Snapshot) bool) error {
	return retry.Policy{First: 5 * time.Millisecond, Max: 200 * time.Millisecond, Limit: limit}.Do(ctx, func() error {
		now, err := CurrentSnapshot(ctx, l.conn)
		if err == nil && !suits(now) {
			return errStillOpen
		}
		return err
	}, func(err error) bool { return errors.Is(err, errStillOpen) })
}

// errOpenTransactions shows no statement, which could hold a secret.
func (l *Log) errOpenTransactions(ctx context.Context, wait time.Duration) error {
	found, _ := l.conn.Query(ctx, `
		SELECT what FROM (
			SELECT format('process %s of user %s in database %s', pid, usename, datname) || coalesce(', open since ' || date_trunc('second', xact_start), '') AS what,
				backend_xid AS id FROM pg_stat_activity WHERE backend_xid IS NOT NULL
			UNION ALL SELECT format('the prepared transaction %L in database %s', gid, database), transaction FROM pg_prepared_xacts) AS open
		ORDER BY age(id) DESC LIMIT 10`)
	open, err := pgx.CollectRows(found, pgx.RowTo[string])
	if err != nil {
		return err
	}
	return fault.New(fault.Unavailable, "a new replication slot must wait for the open transactions, and these have not ended in %s: %s", wait, strings.Join(open, "; ")).
		WithHint("run this again when they have, end one with SELECT pg_terminate_backend(PROCESS), or wait longer with --commit-timeout")
}
