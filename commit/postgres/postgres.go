// Package postgres commits streams to the tables of a PostgreSQL database.
//
// A commit is one transaction. It first takes the stream's row in the ledger, so that of two processes only one gets
// further, and a fence needs only to take that row first. Then it locks the table, creates or widens it, and streams
// the staged files through binary COPY: straight into the table where it can, and otherwise into a temporary one
// from which SQL statements apply them. The checkpoint and the result are written last.
package postgres

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/sys/disk"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/sys/retry"
	"github.com/lakeload/lakeload/staging"
)

const (
	setting = "--target"
	// shortTimeout bounds a transaction that touches only the catalog or the ledger.
	shortTimeout = 30 * time.Second
	closeTime    = 2 * time.Second
	readTries    = 5
)

// Capabilities are those of every PostgreSQL target. The same database may be a state store or a SQL catalog too.
var Capabilities = commit.Capabilities{
	Kind:          option.PostgreSQL,
	NativeTypes:   true,
	ReservedNames: []string{"lakeload", "lakeload_*", "pg_catalog", "iceberg_tables", "iceberg_namespace_properties"},
}

// Config says where the database and the staged files are.
type Config struct {
	Address string
	// Staging is a folder or an s3:// URL. Only loads need it.
	Staging string
	Limits  *resource.Limits
	// Disk is nil except in tests.
	Disk disk.FS
}

type database struct {
	pool     *pgxpool.Pool
	identity string
	staging  string
	storage  staging.Storage
	limits   *resource.Limits
}

// Open returns the target. It connects on first use.
func Open(ctx context.Context, config Config) (commit.Target, error) {
	connection, err := pgclient.Config(config.Address, setting)
	if err != nil {
		return nil, err
	}
	d := &database{staging: strings.TrimSuffix(config.Staging, "/"), storage: staging.New(staging.Options{Disk: config.Disk}), limits: config.Limits}
	d.identity = pgclient.Identity(connection)
	if d.staging != "" && !strings.Contains(d.staging, "://") {
		if d.staging, err = filepath.Abs(d.staging); err != nil {
			return nil, fault.New(fault.Usage, "--staging: %w", err)
		}
	}
	pooling, err := pgxpool.ParseConfig(config.Address)
	if err != nil {
		return nil, fault.New(fault.Usage, "%s has a pool_ parameter that is not valid", setting)
	}
	pooling.ConnConfig, pooling.MaxConns = connection, max(pooling.MaxConns, 16)
	pooling.MaxConnIdleTime, pooling.HealthCheckPeriod = pgclient.IdleTime, pgclient.IdleTime/3
	if d.pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), pooling); err != nil {
		return nil, explain(ctx, err)
	}
	return d, nil
}

func (d *database) Identity() string { return d.identity }

func (d *database) Storage(context.Context, *commit.Table) (staging.Storage, error) {
	return d.storage, nil
}

// Close waits for the driver to cancel statements that were cut short, but not for long: the link may be silent.
func (d *database) Close() error {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		d.pool.Close()
	}()
	select {
	case <-closed:
	case <-time.After(closeTime):
	}
	return nil
}

func (d *database) Rollback(context.Context, string, commit.Rollback) (commit.RolledBack, error) {
	return commit.RolledBack{}, errors.ErrUnsupported
}

func (d *database) Maintain(context.Context, string, commit.Maintenance) (commit.Maintained, error) {
	return commit.Maintained{}, errors.ErrUnsupported
}

// Sweep empties the stream's folder, since a table never refers to a staged file.
func (d *database) Sweep(ctx context.Context, leftovers commit.Leftovers) (commit.Swept, error) {
	var swept commit.Swept
	var locations []string
	folder := leftovers.Spec.Folder
	if folder == "" {
		return swept, fault.New(fault.Internal, "stream %s has no folder", leftovers.StreamID)
	}
	err := d.storage.List(ctx, folder, func(file staging.Info) error {
		locations = append(locations, file.Location)
		swept.Files++
		swept.Bytes += file.Size
		return nil
	})
	if err == nil {
		err = d.storage.Delete(ctx, locations...)
	}
	if err != nil {
		return commit.Swept{}, err
	}
	return swept, d.storage.Tidy(ctx, folder, time.Now())
}

// A write waits only so long for a lock, so that others do not queue behind it, and a process that stalls between
// statements loses its locks, as does one whose machine is cut off.
// With row_security off, a policy that would hide rows is an error instead.
const (
	beginWrite = `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '10s';
		SET LOCAL idle_in_transaction_session_timeout = '60s'; SET LOCAL row_security = off; SET CONSTRAINTS ALL DEFERRED;
		SET LOCAL tcp_keepalives_idle = 30; SET LOCAL tcp_keepalives_interval = 10; SET LOCAL tcp_keepalives_count = 3;
		SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`
	beginRead = `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY`
)

func (d *database) transact(ctx context.Context, begin string, work func(pgx.Tx) error) error {
	return explain(ctx, pgclient.AwaitRoom(ctx, func() error { return pgx.BeginTxFunc(ctx, d.pool, pgx.TxOptions{BeginQuery: begin}, work) }))
}

// inspect runs short queries on one snapshot, and again if the connection was lost.
func (d *database) inspect(ctx context.Context, work func(context.Context, pgx.Tx) error) error {
	return explain(ctx, retry.Policy{First: 50 * time.Millisecond, Max: 200 * time.Millisecond, Tries: readTries}.Do(ctx, func() error {
		return pgclient.AwaitRoom(ctx, func() error {
			bounded, cancel := context.WithTimeout(ctx, shortTimeout)
			defer cancel()
			return pgx.BeginTxFunc(bounded, d.pool, pgx.TxOptions{BeginQuery: beginRead}, func(tx pgx.Tx) error { return work(bounded, tx) })
		})
	}, func(err error) bool { return pgclient.Transient(err) && !errors.Is(err, context.DeadlineExceeded) }))
}

func explain(ctx context.Context, err error) error {
	if _, explained := errors.AsType[*fault.Error](err); err == nil || explained {
		return err
	}
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return fault.New(fault.Interrupted, "stopped waiting for PostgreSQL: %w", context.Cause(ctx))
	case pgclient.State(err) == "":
		return pgclient.Explain(err, setting, fault.Internal)
	default:
		return pgclient.Explain(err, setting, fault.Refused)
	}
}

// errChanged sends the job round again, to plan against the database as it is now.
func errChanged(what string) error {
	return fault.New(fault.Unavailable, "%s since the commit was planned", what)
}

// lockName takes a lock, until the transaction ends, on something that may have no row yet.
func lockName(ctx context.Context, tx pgx.Tx, name string) error {
	_, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtextextended($1, 0))`, "lakeload "+name)
	return err
}

func ignoreNoRows(err error) error {
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	return err
}
