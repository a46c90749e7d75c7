package statemachine

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
	"github.com/lakeload/lakeload/internal/sys/retry"
)

// mode is a kind of transaction.
type mode int

const (
	// durable survives a power loss.
	durable mode = iota
	// volatile need not. It is for leases, claims and heartbeats, whose owners die with a store that is a local file.
	volatile
	// paging only reads, and follows an index whatever the planner believes of the table's size.
	paging
)

// tx is a connection for the length of one try of one call.
type tx struct {
	ctx     context.Context
	conn    *sql.Conn
	dialect *dialect
}

// read runs queries outside a transaction. Like transact, it may run them more than once.
func (s *sqlStore) read(ctx context.Context, work func(*tx) error) error {
	return s.retry(ctx, func() error {
		conn, err := s.connect(ctx)
		if err != nil {
			return err
		}
		defer pgclient.Release(conn)
		return work(&tx{ctx: ctx, conn: conn, dialect: s.dialect})
	})
}

// fetch is read for work that has a result.
func fetch[T any](ctx context.Context, s *sqlStore, work func(*tx) (T, error)) (result T, err error) {
	err = s.read(ctx, func(t *tx) (err error) {
		result, err = work(t)
		return err
	})
	return result, err
}

func (s *sqlStore) connect(ctx context.Context) (*sql.Conn, error) {
	if s.dialect.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.dialect.timeout)
		defer cancel()
	}
	return s.db.Conn(ctx)
}

// transact runs work in a transaction, and again after a lost connection, when the first try may have committed.
func (s *sqlStore) transact(ctx context.Context, level mode, work func(*tx) error) error {
	return s.read(ctx, func(t *tx) error {
		committed := false
		defer func() {
			if !committed {
				t.rollBack()
			}
		}()
		err := t.exec(s.dialect.begin[level])
		if err == nil {
			err = work(t)
		}
		if err == nil {
			err = t.exec(`COMMIT`)
		}
		committed = err == nil
		return err
	})
}

// execVolatile is transact for one statement.
func (s *sqlStore) execVolatile(ctx context.Context, statement string, args ...any) error {
	return s.transact(ctx, volatile, func(t *tx) error { return t.exec(statement, args...) })
}

// change is transact for a call about one stream, which it locks first.
func (s *sqlStore) change(ctx context.Context, level mode, id string, work func(*tx, *Stream) error) error {
	return s.transact(ctx, level, func(t *tx) error {
		stream, err := t.lock(id)
		if err != nil {
			return err
		}
		return work(t, &stream)
	})
}

// rollBack drops a connection that it cannot clean, so that no later call finds a transaction open.
func (t *tx) rollBack() {
	if t.exec(`ROLLBACK`) != nil {
		_ = t.conn.Raw(func(any) error { return driver.ErrBadConn })
	}
}

func (s *sqlStore) retry(ctx context.Context, try func() error) (err error) {
	// The patience counts from the start of the first try that failed, and leaves out the wait for a connection before it.
	var began, giveUp time.Time
	var explained bool
	_ = retry.Policy{First: 3 * time.Millisecond, Max: 750 * time.Millisecond, Jitter: 2.0 / 3}.Do(ctx, func() error {
		err = pgclient.AwaitRoom(ctx, func() error {
			began = time.Now()
			return try()
		})
		_, explained = errors.AsType[*fault.Error](err)
		return err
	}, func(err error) bool {
		giveUp = cmp.Or(giveUp, began.Add(s.patience))
		return !explained && s.dialect.transient(err) && time.Now().Before(giveUp)
	})
	switch {
	case err == nil || explained:
		return err
	case ctx.Err() != nil:
		return fault.New(fault.Interrupted, "stopped waiting for the state store: %w", context.Cause(ctx))
	}
	return s.dialect.explain(err).At(s.name)
}

func (t *tx) statementContext() (context.Context, context.CancelFunc) {
	if t.dialect.timeout == 0 {
		return context.WithoutCancel(t.ctx), func() {}
	}
	return context.WithTimeout(t.ctx, t.dialect.timeout)
}

func (t *tx) exec(statement string, args ...any) error {
	ctx, cancel := t.statementContext()
	defer cancel()
	_, err := t.conn.ExecContext(ctx, statement, args...)
	return err
}

func all[T any](t *tx, scan func(*sql.Rows) (T, error), query string, args ...any) ([]T, error) {
	ctx, cancel := t.statementContext()
	defer cancel()
	rows, err := t.conn.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var values []T
	for rows.Next() {
		value, err := scan(rows)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, rows.Err()
}

func first[T any](t *tx, scan func(*sql.Rows) (T, error), query string, args ...any) (value T, found bool, err error) {
	values, err := all(t, scan, query, args...)
	if err != nil || len(values) == 0 {
		return value, false, err
	}
	return values[0], true, nil
}

func scanOne[T any](row *sql.Rows) (value T, err error) {
	err = row.Scan(&value)
	return value, err
}

// arguments collects the values of a statement that is put together piece by piece.
type arguments []any

// add returns the value's placeholder.
func (a *arguments) add(value any) string {
	*a = append(*a, value)
	return "$" + strconv.Itoa(len(*a))
}

// list returns placeholders for the right side of IN.
func list[T ~string](a *arguments, values []T) string {
	placeholders := make([]string, len(values))
	for i, value := range values {
		placeholders[i] = a.add(storable(string(value)))
	}
	return "(" + strings.Join(placeholders, ", ") + ")"
}

// storable replaces what PostgreSQL's text type cannot hold.
func storable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}
