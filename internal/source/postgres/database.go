package postgres

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source/postgres/capture"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
	"github.com/lakeload/lakeload/internal/sys/retry"
)

// Database is the source of a mirror. Once it is frozen, any number of loads can read its tables as of one snapshot.
type Database struct {
	// ID is the same at any address of the server and on its standbys, and differs after a dump and restore.
	ID string
	// Snapshot is set by Freeze.
	Snapshot capture.Snapshot

	options Options
	maxRow  int
	// own has the leader, which holds the snapshot and the locks. exported is the name by which others join it.
	own      *snapshot
	exported string
	frozen   map[uint32]frozen

	mu   sync.Mutex
	idle []*pgx.Conn
}

// frozen is a table's size in bytes, or why it cannot be read.
type frozen struct {
	size int64
	err  error
}

// Config parses a source's address.
func Config(address string) (*pgx.ConnConfig, error) {
	return pgclient.Config(address, capture.Setting)
}

// OpenDatabase connects. Of the options it takes AllowRowSecurity, and maxRow is as for Open.
func OpenDatabase(ctx context.Context, config *pgx.ConnConfig, options Options, maxRow int64) (d *Database, err error) {
	d = &Database{options: options, maxRow: rowLimit(maxRow)}
	if d.own, err = connect(ctx, config, d.maxRow); err != nil {
		return nil, d.explain(ctx, err)
	}
	d.own.rowSecurity, d.own.inUTC = options.AllowRowSecurity, true
	if d.ID, err = identifyDatabase(ctx, d.own.leader); err != nil {
		d.Close()
		return nil, d.explain(ctx, err)
	}
	return d, nil
}

func (d *Database) explain(ctx context.Context, err error) error { return explain(ctx, err, "", false) }

// Leader returns the connection that is in the snapshot's transaction, for use before any table is read.
func (d *Database) Leader() *pgx.Conn { return d.own.leader }

// Tables lists the tables as they are now.
func (d *Database) Tables(ctx context.Context) ([]*capture.Table, error) {
	tables, err := capture.Tables(ctx, d.own.leader)
	return tables, d.explain(ctx, err)
}

var errLocked = errors.New("a table is locked or has changed")

// Freeze locks the tables that are wanted, takes the snapshot, and returns all tables as that sees them. A table that stays locked by
// another for longer than wait cannot be read.
//
// The locks come first, since a TRUNCATE or a rewrite after the snapshot would make a table look empty. They are taken without
// waiting, and tried again, since to wait while holding some could deadlock with the application, whose statement would then fail.
func (d *Database) Freeze(ctx context.Context, wanted func(*capture.Table) bool, wait time.Duration) (tables []*capture.Table, err error) {
	const triesAfterWait = 5
	deadline, late := time.Now().Add(wait), 0
	err = retry.Policy{First: 2 * time.Millisecond, Max: 250 * time.Millisecond, Jitter: 0.5}.Do(ctx, func() (err error) {
		if time.Now().After(deadline) {
			late++
		}
		if tables, err = d.tryToFreeze(ctx, wanted, late > 0); errors.Is(err, errLocked) {
			if err := d.Thaw(ctx); err != nil {
				return err
			}
		}
		return err
	}, func(err error) bool { return errors.Is(err, errLocked) && late < triesAfterWait })
	if errors.Is(err, errLocked) {
		err = fault.New(fault.Unavailable, "the source's tables kept being created, dropped or rewritten while they were being locked").WithHint("run this again")
	}
	if err == nil {
		err = d.own.leader.QueryRow(ctx, `SELECT pg_export_snapshot()`).Scan(&d.exported)
	}
	if err == nil {
		d.Snapshot, err = capture.CurrentSnapshot(ctx, d.own.leader)
	}
	return tables, d.explain(ctx, err)
}

// Thaw gives the snapshot and the locks up, so that Freeze can be called again.
func (d *Database) Thaw(ctx context.Context) error {
	_, err := d.own.leader.Exec(ctx, "ROLLBACK")
	return d.explain(ctx, err)
}

func (d *Database) tryToFreeze(ctx context.Context, wanted func(*capture.Table) bool, lastChance bool) ([]*capture.Table, error) {
	conn, unwanted := d.own.leader, func(t *capture.Table) bool { return !wanted(t) }
	before, err := capture.Tables(ctx, conn)
	if err == nil {
		_, err = conn.Exec(ctx, d.own.begin()+"SET LOCAL lock_timeout = 1")
	}
	if err != nil {
		return nil, err
	}
	before, d.frozen = slices.DeleteFunc(before, unwanted), map[uint32]frozen{}
	// Only a query can lock a table of which the user may read some columns, and it takes the snapshot. So those come last.
	for _, granted := range []bool{true, false} {
		for _, table := range before {
			if table.Granted != granted {
				continue
			}
			if err := d.lock(ctx, table, lastChance); err != nil {
				return nil, err
			}
		}
	}
	tables, err := capture.Tables(ctx, conn)
	if err != nil {
		return nil, err
	}
	now := slices.DeleteFunc(slices.Clone(tables), unwanted)
	if !slices.EqualFunc(before, now, (*capture.Table).IsStill) {
		return nil, errLocked
	}
	if err := d.measure(ctx, now); err != nil {
		return nil, err
	}
	_, err = conn.Exec(ctx, "SET LOCAL lock_timeout TO DEFAULT")
	return tables, err
}

// lock keeps to the table what the server has against it.
func (d *Database) lock(ctx context.Context, table *capture.Table, lastChance bool) error {
	conn, statement := d.own.leader, "LOCK TABLE "+ownRows(table)+" IN ACCESS SHARE MODE NOWAIT"
	if !table.Granted {
		statement = "SELECT FROM " + ownRows(table) + " LIMIT 0"
	}
	_, refusal := conn.Exec(ctx, "SAVEPOINT one; "+statement+"; RELEASE one")
	var explained *fault.Error
	switch state := pgclient.State(refusal); {
	case state == "":
		return refusal
	case state == "42P01", state == "3F000", state == "55P03" && !lastChance:
		return errLocked
	case state == "55P03":
		explained = fault.New(fault.Unavailable, "another transaction has kept it locked against readers").
			WithHint("run this again when that has ended, or wait longer with --commit-timeout")
	case !table.Readable:
		explained = fault.New(fault.Denied, "the user may not read it").
			WithHint("leave it out with --skip-table, or have the owner run: %s", table.GrantTo(pgx.Identifier{conn.Config().User}.Sanitize()))
	default:
		explained = fault.From(d.explain(ctx, refusal))
	}
	d.frozen[table.OID] = frozen{err: explained.At(table.SQL)}
	_, err := conn.Exec(ctx, "ROLLBACK TO one; RELEASE one")
	return err
}

// measure also makes sure that the snapshot has each table's present file, since the server's own look-up does not go by the snapshot.
func (d *Database) measure(ctx context.Context, tables []*capture.Table) error {
	var roots, leaves, files []uint32
	for _, table := range tables {
		for _, leaf := range table.Leaves {
			if d.frozen[table.OID].err == nil {
				roots, leaves, files = append(roots, table.OID), append(leaves, leaf.OID), append(files, leaf.File)
			}
		}
	}
	var oid uint32
	var size int64
	var same bool
	found, _ := d.own.leader.Query(ctx, `
		SELECT root, coalesce(sum(pg_relation_size(leaf)), 0)::bigint, bool_and(file = coalesce(pg_relation_filenode(leaf), 0))
		FROM unnest($1::oid[], $2::oid[], $3::oid[]) AS leaves (root, leaf, file) GROUP BY root`, roots, leaves, files)
	_, err := pgx.ForEachRow(found, []any{&oid, &size, &same}, func() error {
		if d.frozen[oid] = (frozen{size: size}); !same {
			return errLocked
		}
		return nil
	})
	if pgclient.State(err) == "55P03" {
		return errLocked
	}
	return err
}

// ownRows leaves out the tables that inherit from one, which are mirrored by themselves.
func ownRows(table *capture.Table) string {
	if table.Partitioned {
		return table.SQL
	}
	return "ONLY " + table.SQL
}

// Ranges returns about how many connections could share the reading of a table, or why it cannot be read.
func (d *Database) Ranges(table *capture.Table) (int, error) {
	const pageSize = 8 << 10
	f := d.frozen[table.OID]
	return int(min(f.size/pageSize/minRangePages+1, maxConnections)), f.err
}

// CountRows counts a table's in the snapshot, up to a limit.
func (d *Database) CountRows(ctx context.Context, table *capture.Table, limit int64) (count int64, err error) {
	s, err := d.borrow(ctx, table)
	if err == nil {
		defer s.close()
		err = s.leader.QueryRow(ctx, "SELECT count(*) FROM (SELECT FROM "+ownRows(table)+" WHERE "+stillNames(table.SQL, table.OID)+" LIMIT $1) AS some_rows", limit).Scan(&count)
	}
	return count, d.explain(ctx, err)
}

// borrow returns the snapshot with one connection, for a table. That is the leader if no other can read the table: the server has no
// room, or a statement has queued for the table behind the leader's lock, and would keep all others waiting for ever.
func (d *Database) borrow(ctx context.Context, table *capture.Table) (*snapshot, error) {
	conn, err := d.join(ctx, table)
	release := d.putBack
	if err != nil {
		select {
		case conn = <-d.own.idle:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		release = func(c *pgx.Conn) {
			if c != conn {
				d.putBack(c)
				return
			}
			endBorrowed(c, "ROLLBACK TO borrowed; RELEASE borrowed")
			d.own.idle <- c
		}
		if _, err = conn.Exec(ctx, "SAVEPOINT borrowed"); err != nil {
			d.own.idle <- conn
			return nil, err
		}
	}
	s := newSnapshot(d.own.config, conn)
	s.release = release
	return s, nil
}

// join returns a connection that is in the snapshot, and has the table's lock.
func (d *Database) join(ctx context.Context, table *capture.Table) (conn *pgx.Conn, err error) {
	d.mu.Lock()
	if last := len(d.idle) - 1; last >= 0 {
		conn, d.idle = d.idle[last], d.idle[:last]
	}
	d.mu.Unlock()
	if conn == nil {
		if conn, err = pgx.ConnectConfig(ctx, d.own.config); err != nil {
			return nil, err
		}
	}
	_, err = conn.Exec(ctx, d.own.begin()+"SET TRANSACTION SNAPSHOT "+pgclient.Literal(d.exported)+
		"; SET LOCAL lock_timeout = 1; SELECT FROM "+ownRows(table)+" LIMIT 0; SET LOCAL lock_timeout TO DEFAULT")
	if err != nil {
		d.putBack(conn)
		return nil, err
	}
	return conn, nil
}

func (d *Database) putBack(conn *pgx.Conn) {
	if endBorrowed(conn, "ROLLBACK") {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.idle = append(d.idle, conn)
	}
}

// endBorrowed closes a connection that cannot run the statement.
func endBorrowed(conn *pgx.Conn, statement string) (usable bool) {
	ctx, cancel := context.WithTimeout(context.Background(), closeTime)
	defer cancel()
	if _, err := conn.Exec(ctx, statement); err != nil {
		closeConnection(ctx, conn)
		return false
	}
	return true
}

// Close ends the snapshot, and frees the locks. It may be repeated.
func (d *Database) Close() {
	d.own.all, d.idle = append(d.own.all, d.idle...), nil
	d.own.close()
}
