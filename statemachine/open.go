package statemachine

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
	"github.com/lakeload/lakeload/migrations"
)

const versionTable = "lakeload_migrations"

// How long a failing database is tried: briefly at first, when a wrong address is the likely cause,
// and later for long enough to outlast a restart.
const (
	openPatience = 2 * time.Second
	patience     = 30 * time.Second
)

// Options say how to open a store.
type Options struct {
	// Create makes the store if it is missing. Otherwise that is a NotFound error.
	Create bool
}

// sqlStore keeps streams in SQLite or PostgreSQL. Store describes its methods.
type sqlStore struct {
	db       *sql.DB
	dialect  *dialect
	name     string
	patience time.Duration
}

// Open opens the store at a file path, a postgres:// address or ":memory:", and brings its tables up to date.
// A store that a newer release wrote is refused, untouched.
func Open(ctx context.Context, address string, options Options) (Store, error) {
	s := &sqlStore{name: "state store " + fault.Redact(address), patience: patience}
	var err error
	if pgclient.IsAddress(address) {
		s.patience = openPatience
		s.db, s.dialect, err = openPostgres(address)
	} else {
		s.db, s.dialect, err = openSQLite(address, options.Create)
	}
	if err != nil {
		return nil, fault.From(err).At(s.name)
	}
	if err := s.upgrade(ctx, options.Create || address == ":memory:"); err != nil {
		_ = s.db.Close()
		return nil, fault.From(err).At(s.name)
	}
	s.patience = patience
	return s, nil
}

func (s *sqlStore) Close() error { return s.db.Close() }

func (s *sqlStore) ShiftClock(ctx context.Context, by time.Duration) error {
	return s.execVolatile(ctx, `UPDATE lakeload_clock SET shift = shift + $1`, by.Microseconds())
}

func errNoStore() *fault.Error {
	return fault.New(fault.NotFound, "it does not exist").WithHint("check --lake or --state; only a command that writes creates one")
}

// upgrade takes no lock, which a transaction pooler could not keep. Instead a migration commits together with
// its row in the version table, whose versions are unique: of racing processes one wins, and the others look again.
func (s *sqlStore) upgrade(ctx context.Context, create bool) error {
	if s.dialect.adopt != "" {
		// A user who may only read cannot do this, and commits nothing that would depend on it.
		if err := s.read(ctx, func(t *tx) error { return t.exec(s.dialect.adopt) }); err != nil && !errors.Is(err, fault.Denied) {
			return err
		}
	}
	files, err := fs.Sub(migrations.Files, s.dialect.folder)
	if err != nil {
		return err
	}
	known, err := fs.ReadDir(files, ".")
	if err != nil {
		return err
	}
	var failure error
	for previous := noVersion - 1; ; {
		version, err := s.version(ctx)
		switch {
		case err != nil:
			return err
		case version == len(known):
			return nil
		case version > len(known):
			return fault.New(fault.Unsupported, "a newer release of Lakeload wrote it (version %d; this release knows %d)", version, len(known)).
				WithHint("upgrade Lakeload")
		case version == noVersion && !create:
			return errNoStore()
		case version == previous:
			return failure
		}
		previous = version
		failure = s.retry(ctx, func() error { return s.migrate(ctx, files, version) })
	}
}

const noVersion = -1

func (s *sqlStore) version(ctx context.Context) (int, error) {
	return fetch(ctx, s, func(t *tx) (int, error) {
		version, _, err := first(t, scanOne[int], `SELECT max(version_id) FROM `+versionTable)
		if err != nil && s.dialect.missingTable(err) {
			return noVersion, nil
		}
		return version, err
	})
}

func (s *sqlStore) migrate(ctx context.Context, files fs.FS, from int) error {
	if from == noVersion {
		if err := s.createVersionTable(ctx); err != nil {
			return err
		}
	}
	provider, err := goose.NewProvider(s.dialect.goose, s.db, files, goose.WithTableName(versionTable), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	_, err = provider.Up(ctx)
	if partial, ok := errors.AsType[*goose.PartialError](err); ok {
		return partial.Err
	}
	return err
}

func (s *sqlStore) createVersionTable(ctx context.Context) error {
	if s.dialect.setUp != "" {
		if _, err := s.db.ExecContext(ctx, s.dialect.setUp); err != nil {
			return err
		}
	}
	return s.execVolatile(ctx, `CREATE TABLE IF NOT EXISTS `+versionTable+` (id `+s.dialect.versionKey+`,
		version_id BIGINT NOT NULL UNIQUE, is_applied BOOLEAN NOT NULL, tstamp TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP);
		INSERT INTO `+versionTable+` (version_id, is_applied) VALUES (0, TRUE) ON CONFLICT DO NOTHING`)
}
