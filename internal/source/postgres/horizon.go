package postgres

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lakeload/lakeload/internal/sys/pgclient"
	"github.com/lakeload/lakeload/internal/sys/retry"

	"github.com/jackc/pgx/v5"
)

// horizon bounds from below the cursor values that may still be committed.
//
// A load reads the greatest committed value, then lists the open transactions, and only then takes its snapshot. A transaction
// that is not listed has either ended, so that the snapshot has its rows, or begins later and gets no value below the one that
// was read. That value is therefore the bound of every transaction that the next load sees for the first time, and such a
// transaction keeps its bound until it ends. The method needs no privilege, and need not know when a transaction began.
//
// A nil bound is unknown: the transaction was already open at the first load.
type horizon struct {
	// Later is the bound of all transactions that Open does not list.
	Later bound `json:"later,omitempty"`
	// Open has the bounds of open transactions, by virtual transaction id. If a restarted server reuses an id, the window only
	// gets wider.
	Open map[string]bound `json:"open,omitempty"`
}

// transaction is an open one that may write to the source.
type transaction struct {
	ID string
	// Prepared transactions may have had another id.
	Prepared bool
	// Began is nil if the server does not tell this user.
	Began *time.Time
}

// openTransactions reads pg_locks, where every transaction holds a lock from its start, and a prepared transaction keeps its
// locks. It leaves out sessions of other databases and the server's own processes. If only lists relations, it also leaves out
// the transactions that have not begun to write to one of them.
func openTransactions(ctx context.Context, conn *pgx.Conn, only []uint32) ([]transaction, error) {
	found, _ := conn.Query(ctx, `
		SELECT virtualtransaction, bool_and(l.pid IS NULL), min(xact_start)
		FROM pg_locks l LEFT JOIN pg_stat_activity a USING (pid), (SELECT oid FROM pg_database WHERE datname = current_database()) here
		WHERE l.pid IS DISTINCT FROM pg_backend_pid() AND mode <> 'SIReadLock'
			AND (a.pid IS NULL OR datid = here.oid AND usesysid IS NOT NULL)
			AND CASE WHEN $1::oid[] IS NULL THEN database = here.oid OR locktype = 'virtualxid' AND l.pid IS NOT NULL
				ELSE database = here.oid AND relation = ANY ($1) AND mode = 'RowExclusiveLock' END
		GROUP BY 1`, only)
	return pgx.CollectRows(found, pgx.RowToStructByPos[transaction])
}

// Most transactions end within moments, and waiting for them is cheaper than a window that reaches back to the last
// load, or over the whole source.
const (
	briefWait = 250 * time.Millisecond
	firstWait = time.Second
	pollEvery = 50 * time.Millisecond
)

// advance returns the horizon for a snapshot that is taken after the call, and the transactions that are open in it. later must
// have been read before the call.
func (h horizon) advance(ctx context.Context, conn *pgx.Conn, later bound, only []uint32) (horizon, []transaction, error) {
	wait := briefWait
	if h.Later == nil {
		wait = firstWait
	}
	first, err := openTransactions(ctx, conn, only)
	older := map[string]bool{}
	for _, t := range first {
		older[t.ID] = true
	}
	mayEndSoon := func(t transaction) bool {
		_, known := h.Open[t.ID]
		return older[t.ID] && !known
	}
	open := first
	for deadline := time.Now().Add(wait); err == nil && slices.ContainsFunc(open, mayEndSoon) && time.Now().Before(deadline); {
		if err = retry.Sleep(ctx, pollEvery); err == nil {
			open, err = openTransactions(ctx, conn, only)
		}
	}
	next := horizon{Later: later, Open: map[string]bound{}}
	for _, t := range open {
		switch floor, known := h.Open[t.ID]; {
		case known:
			next.Open[t.ID] = floor
		case t.Prepared && len(h.Open) > 0:
			next.Open[t.ID] = nil
		case older[t.ID] || t.Prepared:
			next.Open[t.ID] = h.Later
		default:
			next.Open[t.ID] = later
		}
	}
	return next, open, err
}

// lowest returns SQL expressions whose minimum bounds all values that may still be committed, or false if a bound is unknown.
func (h horizon) lowest(c *cursor, r relation, open []transaction) (values []string, known bool) {
	values = []string{c.value(h.Later)}
	var oldest *time.Time
	for _, t := range open {
		switch floor := h.Open[t.ID]; {
		case t.Began != nil && c.clock != "":
			if oldest == nil || t.Began.Before(*oldest) {
				oldest = t.Began
			}
		case floor == nil:
			return nil, false
		default:
			values = append(values, c.value(floor))
		}
	}
	if oldest != nil {
		// For a cursor of times, the start of the oldest transaction gives a closer bound. Its age is subtracted from Later, in
		// case the column runs behind the clock. The result is lowered to a value that a row has, in case the column is truncated
		// to minutes or days.
		began := pgclient.Literal(oldest.UTC().Format(time.RFC3339Nano)) + "::timestamptz"
		limit := fmt.Sprintf("least(%s - (now() AT TIME ZONE 'UTC' - %s AT TIME ZONE 'UTC'), %s)", c.value(h.Later), began, fmt.Sprintf(c.clock, began))
		values = append(values, fmt.Sprintf("coalesce((SELECT max(%s)%s), '-infinity')", c.column, r.clause(c.column+" <= "+limit)))
	}
	slices.Sort(values)
	return slices.Compact(values), h.Later != nil
}
