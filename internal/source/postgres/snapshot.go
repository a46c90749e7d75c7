package postgres

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/pgcopy"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
)

// begin fixes the text forms that depend on settings. It also turns off the idle timeout, which would end a connection that waits
// for the others. The session's time zone stays, since a query may rely on it.
const begin = `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
	SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres; SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex;
	SET LOCAL synchronize_seqscans = off; SET LOCAL idle_in_transaction_session_timeout = 0;`

const closeTime = 2 * time.Second

// snapshot is connections that all see the database as it was at one moment.
type snapshot struct {
	config *pgx.ConnConfig
	// rowSecurity lets row-level security hide rows. Otherwise the server refuses a statement that it would affect.
	rowSecurity bool
	// inUTC keeps the text of a range of times from depending on the user's settings.
	inUTC bool
	// release, if set, takes the connections back in place of closing them.
	release func(*pgx.Conn)
	// leader took the snapshot, and runs the queries that plan the load.
	leader *pgx.Conn
	all    []*pgx.Conn
	idle   chan *pgx.Conn
}

func connect(ctx context.Context, config *pgx.ConnConfig, maxRow int) (*snapshot, error) {
	config = config.Copy()
	pgclient.BufferReads(&config.Config, maxRow)
	conn, err := pgclient.Connect(ctx, config)
	if err != nil {
		return nil, err
	}
	return newSnapshot(config, conn), nil
}

func newSnapshot(config *pgx.ConnConfig, leader *pgx.Conn) *snapshot {
	s := &snapshot{config: config, leader: leader, idle: make(chan *pgx.Conn, maxConnections)}
	s.add(leader)
	return s
}

func (s *snapshot) add(conn *pgx.Conn) {
	s.all = append(s.all, conn)
	s.idle <- conn
}

func (s *snapshot) begin() string {
	statements := begin + "SET LOCAL row_security = " + strconv.FormatBool(s.rowSecurity) + ";"
	if s.inUTC {
		statements += "SET LOCAL TimeZone = 'UTC';"
	}
	return statements
}

// identify returns an id that another snapshot shares only if no transaction has ended between them, and the id of
// the first transaction that is too new for it.
func (s *snapshot) identify(ctx context.Context) (id string, next uint32, err error) {
	err = s.leader.QueryRow(ctx, `SELECT s::text, txid_snapshot_xmax(s) % 4294967296 FROM txid_current_snapshot() s`).Scan(&id, &next)
	return id, next, err
}

// take locks the table, if one is named, before the snapshot exists. The other way round, a TRUNCATE or a rewriting
// ALTER that committed in between would make the table look empty.
func (s *snapshot) take(ctx context.Context, table string) error {
	statements := s.begin()
	if table != "" {
		statements += "LOCK TABLE " + table + " IN ACCESS SHARE MODE"
	}
	_, err := s.leader.Exec(ctx, statements)
	return err
}

// addConnections adds connections, up to count in all, and makes do with fewer if the server refuses more.
//
// They do not wait for the table's lock: an ALTER that has queued behind the leader would keep them waiting for ever, in a
// deadlock that the server cannot see.
func (s *snapshot) addConnections(ctx context.Context, table string, count int) error {
	if count <= 1 {
		return nil
	}
	var id string
	var room bool
	if err := s.leader.QueryRow(ctx, `SELECT pg_export_snapshot(), `+pgclient.HasRoom).Scan(&id, &room); err != nil || !room {
		return err
	}
	join := s.begin() + "SET TRANSACTION SNAPSHOT " + pgclient.Literal(id) + "; LOCK TABLE " + table + " IN ACCESS SHARE MODE NOWAIT"
	for len(s.all) < count {
		conn, err := pgx.ConnectConfig(ctx, s.config)
		if err != nil {
			break
		}
		if _, err := conn.Exec(ctx, join); err != nil {
			_ = conn.Close(ctx)
			break
		}
		s.add(conn)
	}
	return ctx.Err()
}

// read runs a query on a connection that is free, and decodes all of its rows.
func (s *snapshot) read(ctx context.Context, to *pgcopy.Decoder, query string, with pushed) error {
	var conn *pgx.Conn
	select {
	case conn = <-s.idle:
		defer func() { s.idle <- conn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if len(with.values) == 0 {
		if _, err := conn.PgConn().CopyTo(ctx, to, "COPY ("+query+") TO STDOUT (FORMAT binary)"); err != nil {
			return err
		}
		return to.Close()
	}
	// COPY takes no parameters.
	binary := []int16{pgx.BinaryFormatCode}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	result := conn.PgConn().ExecParams(ctx, query, with.values, with.types, slices.Repeat(binary, len(with.values)), binary)
	for result.NextRow() {
		if err := to.Row(result.Values()); err != nil {
			cancel() // Close would otherwise read all the other rows.
			_, _ = result.Close()
			return err
		}
	}
	if _, err := result.Close(); err != nil {
		return err
	}
	return to.Flush()
}

func (s *snapshot) close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTime)
	defer cancel()
	for _, conn := range s.all {
		if s.release != nil {
			s.release(conn)
		} else {
			closeConnection(ctx, conn)
		}
	}
	s.all = nil
}

// closeConnection waits for the driver to cancel any interrupted statement, which would otherwise keep running after our exit.
func closeConnection(ctx context.Context, conn *pgx.Conn) {
	_ = conn.Close(ctx) // It has only read.
	select {
	case <-conn.PgConn().CleanupDone():
	case <-ctx.Done():
	}
}

// mayQuote reports whether a server's message could show a value, as that of a cast in a view does. Those about the connection, the
// server's state, privileges or a statement's own text cannot, unless a function has raised them.
func mayQuote(err *pgconn.PgError) bool {
	harmless := []string{"08", "25", "28", "3D", "40", "53", "55", "57", "42501"}
	return err.Where != "" || err.Position == 0 && !slices.ContainsFunc(harmless, func(class string) bool { return strings.HasPrefix(err.Code, class) })
}

func (s *Source) explain(ctx context.Context, err error) error {
	return explain(ctx, err, s.place(), s.env.Private)
}

// explain turns an error of the driver or the server into a fault that names the place.
func explain(ctx context.Context, err error, place string, private bool) error {
	tooLong, isTooLong := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err)
	server, fromServer := errors.AsType[*pgconn.PgError](err)
	_, explained := errors.AsType[*fault.Error](err)
	switch state := pgclient.State(err); {
	case err == nil, explained:
		return err
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case isTooLong:
		return fault.New(fault.Limit, "a row of %d bytes is above the limit of %d", tooLong.ActualBodyLen, tooLong.MaxExpectedBodyLen).
			At(place).WithHint("raise --max-record-size")
	case fromServer && server.Routine == "check_enable_rls":
		return fault.New(fault.Denied, "row-level security may hide rows from this user (PostgreSQL: %s)", server.Message).At(place).
			WithHint("read as a role with BYPASSRLS, or load only the visible rows with --allow-row-security")
	case state == "22P02" && strings.Contains(server.Message, nameTaken):
		return fault.New(fault.Unavailable, "its schema was renamed while it was read, and another table has its name now").At(place).WithHint("run this again")
	case state == "25006":
		return fault.New(fault.BadInput, "it would write to the database, and a source is only read").At(place)
	case fromServer && private && mayQuote(server):
		code := pgclient.Explain(err, setting, fault.BadInput).Code
		return fault.New(code, "PostgreSQL failed with SQLSTATE %s, and its message could show a value that is left out or hashed", state).
			At(place).WithHint("read the message in the server's log, or run the query in psql")
	case state == "57014", strings.HasPrefix(state, "53"):
		return pgclient.Explain(err, setting, fault.Unavailable).At(place)
	default:
		return pgclient.Explain(err, setting, fault.BadInput).At(place)
	}
}
