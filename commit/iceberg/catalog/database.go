package catalog

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/disk"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
	"github.com/lakeload/lakeload/internal/sys/retry"
	"github.com/lakeload/lakeload/internal/sys/sqliteclient"
)

const statementTimeout = 20 * time.Second

// database is a connection pool, and all that differs between SQLite and PostgreSQL.
type database struct {
	*sql.DB
	identity string
	// adopt, if set, runs first. It makes durable what a process had written when it was killed in mid-commit.
	// SQLite shows that to the next one as committed, who would record a success that a power loss could still undo.
	adopt string
	// setUp runs before the catalog's tables are created.
	setUp string
	// isReadOnly, if set, is a query for whether every write would be refused.
	isReadOnly string
	// durably ends a statement that writes, so that its success outlasts a crash whatever the server's default is.
	durably string
	// repeat says whether to run a failed statement again. One that writes is repeated only if it surely did nothing.
	repeat       func(err error, writes bool) bool
	tries        uint
	missingTable func(error) bool
	explain      func(error) *fault.Error
}

func (d *database) run(ctx context.Context, writes bool, statement func(context.Context) error) error {
	var timedOut bool
	err := retry.Policy{First: 10 * time.Millisecond, Max: LongestPause, Jitter: 0.5, Tries: d.tries}.Do(ctx, func() error {
		return pgclient.AwaitRoom(ctx, func() error {
			bounded, cancel := context.WithTimeout(ctx, statementTimeout)
			defer cancel()
			err := statement(bounded)
			timedOut = bounded.Err() != nil
			return err
		})
	}, func(err error) bool { return !timedOut && d.repeat(err, writes) })
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return d.explain(err)
}

// checkWritable spares a load from announcing a commit that could then be neither made nor fenced.
func (d *database) checkWritable(ctx context.Context) error {
	if d.isReadOnly == "" {
		return nil
	}
	answer, err := d.texts(ctx, d.isReadOnly)
	if err == nil && answer[0] == "true" {
		return pgclient.ErrReadOnly("--catalog")
	}
	return err
}

// write returns the number of rows that a statement changed.
func (d *database) write(ctx context.Context, statement string, args ...any) (changed int64, err error) {
	err = d.run(ctx, true, func(ctx context.Context) error {
		result, err := d.ExecContext(ctx, statement+d.durably, args...)
		if err == nil {
			changed, err = result.RowsAffected()
		}
		return err
	})
	return changed, err
}

// texts returns the values of a query of one column, without NULLs.
func (d *database) texts(ctx context.Context, query string, args ...any) (values []string, err error) {
	err = d.run(ctx, false, func(ctx context.Context) error {
		found, err := d.QueryContext(ctx, query, args...)
		if err != nil {
			return err
		}
		defer found.Close()
		for values = nil; found.Next(); {
			var value sql.NullString
			if err := found.Scan(&value); err != nil {
				return err
			}
			if value.Valid {
				values = append(values, value.String)
			}
		}
		return found.Err()
	})
	return values, err
}

func (d *database) columnsOf(ctx context.Context, table string) (names []string, err error) {
	err = d.run(ctx, false, func(ctx context.Context) error {
		found, err := d.QueryContext(ctx, "SELECT * FROM "+table+" WHERE 1 = 0")
		if err != nil {
			return err
		}
		defer found.Close()
		if names, err = found.Columns(); err != nil {
			return err
		}
		found.Next()
		return found.Err()
	})
	return names, err
}

func openSQLite(config Config) (*database, error) {
	path, err := sqlitePath(config)
	if err != nil {
		return nil, err
	}
	explain := func(err error) *fault.Error { return explainSQLite(err).At(path) }
	db, err := sql.Open("sqlite", sqliteclient.Source(path, config.Create, "FULL"))
	if err != nil {
		return nil, explain(err)
	}
	db.SetMaxOpenConns(1)
	return &database{
		DB: db, identity: path, adopt: "PRAGMA wal_checkpoint(PASSIVE)", setUp: "PRAGMA journal_mode = WAL", explain: explain,
		repeat:       func(err error, _ bool) bool { return sqliteclient.IsTransient(err) },
		tries:        31,
		missingTable: sqliteclient.IsMissingTable,
	}, nil
}

// sqlitePath resolves links to the file's folder, so that every process knows the catalog by the same name.
func sqlitePath(config Config) (string, error) {
	path, err := filepath.Abs(config.Address)
	if err == nil && config.Create {
		err = disk.MakeFolder(disk.OrOS(config.Disk), filepath.Dir(path))
	} else if err == nil {
		if _, err = os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			return "", noCatalog().At(path)
		}
	}
	folder := filepath.Dir(path)
	if err == nil {
		folder, err = filepath.EvalSymlinks(folder)
	}
	if err != nil {
		return "", explainSQLite(err).At(config.Address)
	}
	return filepath.Join(folder, filepath.Base(path)), nil
}

func noCatalog() *fault.Error {
	return fault.New(fault.NotFound, "there is no Iceberg catalog here").WithHint("check --lake or --catalog; the first load creates one")
}

func explainSQLite(err error) *fault.Error {
	switch code := sqliteclient.Code(err); {
	case code == sqlite3.SQLITE_NOTADB, code == sqlite3.SQLITE_CORRUPT, code == sqlite3.SQLITE_ERROR:
		return fault.New(fault.Unsupported, "the file is damaged or is no Iceberg catalog: %w", err).WithHint("check --lake or --catalog")
	case code == sqlite3.SQLITE_READONLY, code == sqlite3.SQLITE_PERM, errors.Is(err, fs.ErrPermission):
		return fault.New(fault.Denied, "cannot use the catalog: %w", err).WithHint("check the permissions of the file and its folder")
	default:
		return fault.New(fault.Unavailable, "cannot use the catalog: %w", err)
	}
}

func openPostgres(config Config) (*database, error) {
	const setting = "--catalog"
	settings, err := pgclient.Config(config.Address, setting)
	if err != nil {
		return nil, err
	}
	db := pgclient.OpenDB(settings)
	identity := pgclient.Identity(settings)
	return &database{
		DB: db, identity: identity, isReadOnly: pgclient.IsReadOnly,
		durably: ` RETURNING CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END`,
		repeat: func(err error, writes bool) bool {
			// Of two CREATE TABLE IF NOT EXISTS at once, one can fail on the other's table or row type.
			state := pgclient.State(err)
			lostRace := state == "23505" || state == "42P07" || state == "42710"
			return lostRace || !writes && pgclient.Transient(err) && !errors.Is(err, context.DeadlineExceeded)
		},
		tries:        5,
		missingTable: pgclient.IsMissingTable,
		explain:      func(err error) *fault.Error { return pgclient.Explain(err, setting, fault.Refused) },
	}, nil
}
