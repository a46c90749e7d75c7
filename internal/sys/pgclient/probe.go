package pgclient

import (
	"context"
	"errors"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// backend is the server's end of a link.
type backend struct {
	pid string
	// server tells apart the servers behind one address. connectedAt is the server's time when the link was made, which
	// tells this backend from a later one with the same pid. Both are empty until the first answer.
	server, connectedAt string
	// pooled says that a pooler lends the link any backend for a transaction, or has it queue for one.
	pooled bool
}

const (
	// A pooler gives a random number for a pid, and no system counts this far.
	greatestPID = 1 << 22
	// poolerWait outlasts PgBouncer's queue, which ends in an answer after two minutes.
	poolerWait = 150 * time.Second

	serverName = `concat(inet_server_addr(), ':', inet_server_port())`
)

func newBackend(conn *pgconn.PgConn) *backend {
	return &backend{pid: strconv.FormatUint(uint64(conn.PID()), 10), pooled: conn.PID() > greatestPID}
}

func identify(ctx context.Context, conn *pgconn.PgConn) (*backend, error) {
	b := newBackend(conn)
	row, err := queryRow(ctx, conn, `SELECT pg_backend_pid(), `+serverName+`, extract(epoch FROM now())`)
	if err == nil {
		b.pooled, b.server, b.connectedAt = row[0] != b.pid, row[1], row[2]
	}
	return b, err
}

// activity is what a probe has found.
type activity struct {
	state state
	// progress changes while a backend that waits for us still gets something, as over a slow link.
	progress string
}

type state int

const (
	unanswered state = iota
	// stuck is a backend that waits for the client, is gone, or cannot be reached.
	stuck
	working
	// unknown is a server that answers, but is full or is another one.
	unknown
)

// rows is the SQL for the backend in pg_stat_activity or, behind a pooler, for those that may be it.
func (b *backend) rows() (condition string, args []string) {
	switch {
	case b.pooled:
		return `usename = session_user AND datname = current_database() AND application_name = current_setting('application_name')
			AND state = 'active' AND query_start < now() - interval '1 second'`, nil
	case b.connectedAt == "":
		return `pid = $1`, []string{b.pid}
	default:
		return `pid = $1 AND (extract(epoch FROM backend_start) <= $2) IS NOT FALSE`, []string{b.pid, b.connectedAt}
	}
}

func (b *backend) probe(ctx context.Context, config *pgconn.Config, at net.Addr) activity {
	row, err := b.ask(ctx, config, at, func(conn *pgconn.PgConn, condition string) string {
		copied := "0"
		major, _, _ := strings.Cut(conn.ParameterStatus("server_version"), ".")
		if version, _ := strconv.Atoi(major); version >= 14 {
			copied = `(SELECT bytes_processed FROM pg_stat_progress_copy c WHERE c.pid = a.pid)`
		}
		return `SELECT ` + serverName + `, bool_or(wait_event_type IS DISTINCT FROM 'Client'), string_agg(concat(state_change, ` + copied + `), ',' ORDER BY pid)
			FROM pg_stat_activity a WHERE ` + condition
	})
	switch {
	case err == nil && b.server != "" && row[0] != b.server, State(err) != "":
		return activity{state: unknown}
	case errors.Is(err, context.DeadlineExceeded), pgconn.Timeout(err):
		return activity{state: unanswered}
	case err != nil:
		return activity{state: stuck}
	case row[1] == "t":
		return activity{state: working}
	default:
		return activity{state: stuck, progress: row[2]}
	}
}

// end terminates the backend, which would otherwise hold its locks for as long as a proxy holds its connection.
func (b *backend) end(ctx context.Context, config *pgconn.Config, at net.Addr) {
	if !b.pooled && b.connectedAt != "" {
		_, _ = b.ask(ctx, config, at, func(_ *pgconn.PgConn, condition string) string { // The link is cut either way.
			return `SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE usename = session_user AND ` + condition
		})
	}
}

// ask runs a query on a new connection to the very address of the link.
func (b *backend) ask(ctx context.Context, config *pgconn.Config, at net.Addr, query func(conn *pgconn.PgConn, condition string) string) ([]string, error) {
	direct := config.Copy()
	direct.ValidateConnect = nil
	direct.LookupFunc = func(context.Context, string) ([]string, error) { return []string{"::"}, nil }
	direct.DialFunc = func(ctx context.Context, _, _ string) (net.Conn, error) {
		return config.DialFunc(ctx, at.Network(), at.String())
	}
	bounded, cancel := context.WithTimeout(ctx, config.ConnectTimeout)
	defer cancel()
	conn, err := pgconn.ConnectConfig(bounded, direct)
	if err != nil {
		return nil, err
	}
	if b.pooled {
		bounded, cancel = context.WithTimeout(ctx, poolerWait)
		defer cancel()
	}
	defer conn.Close(bounded)
	condition, args := b.rows()
	return queryRow(bounded, conn, query(conn, condition), args...)
}

func queryRow(ctx context.Context, conn *pgconn.PgConn, query string, args ...string) (row []string, err error) {
	values := make([][]byte, len(args))
	for i, arg := range args {
		values[i] = []byte(arg)
	}
	result := new(pgconn.Result)
	if len(args) > 0 {
		result = conn.ExecParams(ctx, query, values, nil, nil, nil).Read()
	} else if all, err := conn.Exec(ctx, query).ReadAll(); err != nil { // A replication connection knows only this protocol.
		return nil, err
	} else if len(all) == 1 {
		result = all[0]
	}
	if result.Err != nil {
		return nil, result.Err
	}
	if len(result.Rows) != 1 {
		return nil, errors.New("the server does not answer as PostgreSQL does")
	}
	for _, value := range result.Rows[0] {
		row = append(row, string(value))
	}
	return row, nil
}
