package pgclient

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/lakeload/lakeload/internal/sys/retry"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

const (
	// IdleTime is how long a pool keeps a connection that it does not use. Other loads may be waiting for its place.
	IdleTime = 3 * time.Second
	// longestWait is how long a full server is waited for.
	longestWait = 10 * time.Minute
)

// starving counts the calls of this process that have waited for a connection for longer than IdleTime.
var starving atomic.Int64

// OpenDB returns a pool for short statements.
func OpenDB(config *pgx.ConnConfig) *sql.DB {
	db := stdlib.OpenDB(*config)
	db.SetMaxOpenConns(4)
	db.SetMaxIdleConns(4)
	db.SetConnMaxIdleTime(IdleTime)
	return db
}

// Release returns a connection to its pool, but closes it if this process is waiting for room on a server. Otherwise
// loads that each keep one busy with heartbeats could fill the server, and wait for each other for ever.
func Release(conn *sql.Conn) {
	if starving.Load() > 0 {
		_ = conn.Raw(func(inner any) error { // ErrBadConn makes the pool close it.
			if _, isPostgres := inner.(*stdlib.Conn); isPostgres {
				return driver.ErrBadConn
			}
			return nil
		})
	}
	_ = conn.Close() // It fails only for one that was dropped.
}

// crowded is SQL for whether the loads on the server, if there are others, could not each get one more connection.
const crowded = `SELECT loads > 1 AND current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int - used <= loads
	FROM (SELECT count(datid) AS used, count(*) FILTER (WHERE application_name = current_setting('application_name')) AS loads FROM pg_stat_activity) AS s`

var errCrowded = errors.New("the server has too few connections left")

// Connect opens a connection that a load holds to its end, and waits for room on the server. It leaves room too, since
// loads that filled the server with these would wait for ever for their state store or target, if that is the same server.
func Connect(ctx context.Context, config *pgx.ConnConfig) (conn *pgx.Conn, err error) {
	start := time.Now()
	err = AwaitRoom(ctx, func() (err error) {
		if conn, err = pgx.ConnectConfig(ctx, config); err != nil {
			return err
		}
		var full bool
		// A user who may not ask goes ahead, and so does one who has waited long.
		if conn.QueryRow(ctx, crowded, pgx.QueryExecModeSimpleProtocol).Scan(&full) != nil || !full || time.Since(start) > longestWait/2 {
			return nil
		}
		_ = conn.Close(ctx)
		conn = nil
		return errCrowded
	})
	if errors.Is(err, errCrowded) {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return conn, err
}

// AwaitRoom calls try again for as long as it fails because the server takes no more connections.
// If ctx ends meanwhile, it returns the server's refusal.
func AwaitRoom(ctx context.Context, try func() error) (err error) {
	start, starved := time.Now(), false
	_ = retry.Policy{First: 30 * time.Millisecond, Max: 1500 * time.Millisecond, Jitter: 2.0 / 3, Limit: longestWait}.Do(ctx, func() error {
		if err = try(); !starved && isFull(err) && time.Since(start) > IdleTime {
			starved = true
			starving.Add(1)
		}
		return err
	}, isFull)
	if starved {
		starving.Add(-1)
	}
	return err
}

func isFull(err error) bool {
	refusal, connecting := errors.AsType[*pgconn.ConnectError](err)
	// PgBouncer has no code of its own for it.
	return errors.Is(err, errCrowded) || connecting && (State(refusal) == "53300" || strings.Contains(refusal.Error(), "no more connections allowed"))
}

// HasRoom is SQL for whether half of the server's connections are free. A load opens an optional connection only then,
// since a server full of those would leave no room for the connections that the loads need.
const HasRoom = `(SELECT 2 * sum(numbackends) < current_setting('max_connections')::int FROM pg_stat_database)`
