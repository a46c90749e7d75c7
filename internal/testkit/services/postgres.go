package services

import (
	"context"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lakeload/lakeload/internal/testkit"
)

// PostgresPassword is the password of the superuser "test". Tests look for it where no secret may appear.
const PostgresPassword = "pg-s3cret"

// PostgresServer is one PostgreSQL cluster.
type PostgresServer struct {
	// URL names the database "postgres".
	URL string

	program program
	running *process
}

// Nothing that the shared server holds has to outlive it, and no test may depend on when it is vacuumed.
var sharedPostgres = shared("postgres", func() (*PostgresServer, error) {
	return StartPostgres("fsync=off", "full_page_writes=off", "autovacuum=off", "max_connections=600")
})

// Postgres returns the URL of a new, empty database on the server that all tests share.
func Postgres(t testing.TB) string {
	t.Helper()
	server, err := sharedPostgres()
	check(t, err)
	return server.Database(t)
}

// Database returns the URL of a new, empty database.
func (s *PostgresServer) Database(t testing.TB) string {
	t.Helper()
	name := uniqueName()
	address, err := s.createDatabase(name)
	check(t, err)
	if hostURL != "" && s.running == nil {
		// All packages' databases together would take gigabytes. One that stays is removed with the host's server.
		onStop(func() { _ = execute(s.URL, "drop database "+name+" with (force)") })
	}
	return address
}

// Logical are the settings of a server that a mirror can follow. A test that leaves a transaction open there holds up each new slot.
var Logical = []string{"wal_level=logical", "max_replication_slots=50", "max_wal_senders=50", "fsync=off", "full_page_writes=off"}

// Postgres18 starts a server of that release, for this test alone.
func Postgres18(t testing.TB, settings ...string) *PostgresServer {
	t.Helper()
	initdb, err := Tool("postgres18/bin/initdb")
	check(t, err)
	// The user that it runs as may not be able to reach the link.
	initdb, err = filepath.EvalSymlinks(initdb)
	check(t, err)
	server, err := startPostgres(initdb, settings)
	check(t, err)
	t.Cleanup(server.Kill)
	return server
}

// PrivatePostgres starts a server for this test alone, which may stop and start it.
func PrivatePostgres(t testing.TB, settings ...string) *PostgresServer {
	t.Helper()
	server, err := StartPostgres(append([]string{"fsync=off"}, settings...)...)
	check(t, err)
	t.Cleanup(server.Kill)
	return server
}

// StartPostgres starts a server outside a test, with settings such as "fsync=off". Stop ends it.
func StartPostgres(settings ...string) (*PostgresServer, error) {
	initdb, err := PostgresProgram("initdb")
	if err != nil {
		return nil, err
	}
	return startPostgres(initdb, settings)
}

func startPostgres(initdb string, settings []string) (*PostgresServer, error) {
	folder, err := ScratchFolder("postgres")
	if err != nil {
		return nil, err
	}
	if err := writeFiles(folder, map[string]string{"password": PostgresPassword}); err != nil {
		return nil, err
	}
	create := program{folder: folder, path: initdb, unprivileged: true, args: []string{
		"-D", "data", "-U", "test", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--locale=C.UTF-8", "--no-sync",
	}}
	if err := create.run(); err != nil {
		return nil, err
	}
	s := &PostgresServer{program: program{
		folder: folder, path: filepath.Join(filepath.Dir(initdb), "postgres"), unprivileged: true, stopSignal: syscall.SIGQUIT,
		args: []string{"-D", "data", "-h", "127.0.0.1", "-k", "", "-N", "300"}, listening: "database system is ready to accept",
	}}
	for _, setting := range settings {
		s.program.args = append(s.program.args, "-c", setting)
	}
	return s, onFreePorts(func() error {
		port := freePort()
		s.program.env = []string{"PGPORT=" + strconv.Itoa(port)}
		s.URL = fmt.Sprintf("postgres://test:%s@%s/postgres?sslmode=disable", PostgresPassword, loopback(port))
		return s.serve()
	})
}

// PostgresProgram finds one of PostgreSQL's programs, which Debian keeps off the PATH.
func PostgresProgram(name string) (string, error) {
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name); len(found) > 0 {
		return found[len(found)-1], nil
	}
	return systemProgram(name)
}

func systemProgram(name string) (string, error) {
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s %w", name, errNotInstalled)
}

func (s *PostgresServer) serve() (err error) {
	s.running, err = s.program.serve(func() error { return execute(s.URL, "select") })
	return err
}

// Kill ends the server without a checkpoint, as a crash would.
func (s *PostgresServer) Kill() { s.running.stop() }

// Restart kills the server if it runs, and starts it on the same port and data.
func (s *PostgresServer) Restart(t testing.TB) {
	t.Helper()
	s.Kill()
	check(t, s.serve())
}

// NewTimeline restarts the server as a standby and promotes it, as a failover does.
func (s *PostgresServer) NewTimeline(t testing.TB) {
	t.Helper()
	check(t, writeFiles(s.program.folder, map[string]string{"data/standby.signal": ""}))
	s.Restart(t)
	check(t, execute(s.URL, "select pg_promote()"))
}

func (s *PostgresServer) createDatabase(name string) (string, error) {
	return strings.Replace(s.URL, "/postgres?", "/"+name+"?", 1), execute(s.URL, "create database "+name+" template template0")
}

func execute(address, sql string) error {
	ctx, cancel := context.WithTimeout(context.Background(), testkit.Patience)
	defer cancel()
	connection, err := pgconn.Connect(ctx, address)
	if err != nil {
		return err
	}
	defer connection.Close(ctx)
	return connection.Exec(ctx, sql).Close()
}

// PgBouncer puts a pooler in transaction mode before a database of this package, and returns the URL through it.
// It uses its server connections in turn, so that anything left in a session is missed at once.
func PgBouncer(t testing.TB, databaseURL string) string {
	t.Helper()
	path, err := systemProgram("pgbouncer")
	check(t, err)
	database, err := url.Parse(databaseURL)
	check(t, err)
	folder, err := ScratchFolder("pgbouncer")
	check(t, err)
	pooler := program{folder: folder, path: path, args: []string{"pgbouncer.ini"}, unprivileged: true, listening: "process up"}
	var running *process
	databasePort := database.Port()
	check(t, onFreePorts(func() error {
		port := freePort()
		database.Host = loopback(port)
		check(t, writeFiles(folder, map[string]string{
			"users":         fmt.Sprintf("%q %q\n", "test", PostgresPassword),
			"pgbouncer.ini": fmt.Sprintf(pgBouncerConfig, databasePort, port),
		}))
		running, err = pooler.serve(func() error { return execute(database.String(), "select") })
		return err
	}))
	t.Cleanup(running.stop)
	return database.String()
}

const pgBouncerConfig = `[databases]
* = host=127.0.0.1 port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
default_pool_size = 4
max_client_conn = 300
server_round_robin = 1
`
