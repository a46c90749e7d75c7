package postgres

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
)

// bound is a cursor value as text that the server can parse. Nil means no bound.
type bound = *string

func boundOf(value json.RawMessage) bound {
	text := string(bytes.TrimSpace(value))
	if text == "" || text == "null" {
		return nil
	}
	_ = json.Unmarshal(value, &text) // A number stays as it is.
	return &text
}

func sameBound(a, b bound) bool { return a == b || a != nil && b != nil && *a == *b }

// The flags of a row. The server computes them, since only it knows how the cursor's values are ordered.
const (
	// inWindow rows will be read again by the next load.
	inWindow = 1 << iota
	// notPastCheckpoint rows may have been loaded before.
	notPastCheckpoint
	// unordered rows have a cursor that is NULL, infinite or NaN. Every load reads them.
	unordered
	// unwanted rows surely do not pass --where.
	unwanted
)

// cursor selects the rows of an incremental load.
//
// A load reads from the floor of the last load's window up to the greatest value in its snapshot. The floor of the new window is
// the horizon minus the lookback. It is never below low, since this load cannot list rows that it does not read.
type cursor struct {
	index int
	// name is the column's, and column the SQL for it.
	name, column string
	from         tableColumn
	// cast is the type of the values that the column is compared with.
	cast                 string
	numeric, hasLookback bool
	// finite is the SQL condition that excludes infinity and NaN. back is the format of SQL that subtracts the lookback from a
	// value. clock is the format of SQL for the least value that a writer could get at a given time. Each is empty for a type
	// that does not need it.
	finite, back, clock string

	// last is the checkpoint's value. The load reads from low to high, and its window starts at floor.
	last, low, high, floor bound
	next                   position
	// whole says that the load also reads the rows below low, since a migration has changed them.
	whole bool
}

func newCursor(r relation, options Options) (*cursor, error) {
	index, err := schema.Naming{Keep: true}.Matcher(r.schema()).Find(options.Cursor)
	if err != nil {
		return nil, err
	}
	if index < 0 {
		return nil, fault.New(fault.SchemaMismatch, "--cursor names column %q, which the source does not have", options.Cursor).
			WithHint("its columns are %s", strings.Join(r.schema().Names(), ", "))
	}
	column := r.columns[index]
	c := &cursor{
		index: index, name: column.Name, column: r.column(index), from: r.origins[index], cast: column.Type.Name, hasLookback: options.Lookback != "",
		next: position{Table: r.name, Cursor: column.Name},
	}
	span, err := parseLookback(options.Lookback)
	if err != nil {
		return nil, err
	}
	suits := span.amount == 0
	switch column.Type.Base {
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID:
		c.cast, c.numeric, suits = "bigint", true, suits || !span.isTime
		c.back = fmt.Sprintf("greatest(%%s::numeric - %d, -9223372036854775808)::bigint", span.amount)
	case pgtype.NumericOID:
		c.finite, c.numeric, suits = c.column+" - "+c.column+" = 0", true, suits || !span.isTime
		c.back = fmt.Sprintf("(%%s - %d)", span.amount)
	case pgtype.DateOID, pgtype.TimestampOID, pgtype.TimestamptzOID:
		c.finite, suits = "isfinite("+c.column+")", suits || span.isTime
		c.back = fmt.Sprintf("(%%s - interval '%d.%06d seconds')::%s", span.amount/1e6, span.amount%1e6, c.cast)
		// A time without a zone goes back when the session's zone does, so the clock looks some hours ahead.
		c.clock = "least((%s)::" + c.cast + ", ((%[1]s + interval '3 hours')::" + c.cast + " - interval '3 hours')::" + c.cast + ")"
		if column.Type.Base == pgtype.DateOID {
			c.clock = "(%s)::date"
		}
	case pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID, pgtype.UUIDOID:
	default:
		return nil, fault.New(fault.Usage, "column %q is %s, which cannot be a cursor", column.Name, column.Type.Declared).
			WithHint("use a time, a date, a whole or decimal number, text or a UUID")
	}
	if !suits {
		return nil, fault.New(fault.Usage, "--lookback %s does not suit column %q, which is %s", options.Lookback, column.Name, column.Type.Declared).
			WithHint("give a duration, like 10m, for times, and a whole number for numbers")
	}
	return c, nil
}

func (c *cursor) value(b bound) string {
	if b == nil {
		return "NULL::" + c.cast
	}
	return pgclient.Literal(*b) + "::" + c.cast
}

func (c *cursor) ordered() string {
	if c.finite == "" {
		return c.column + " IS NOT NULL"
	}
	return c.column + " IS NOT NULL AND " + c.finite
}

// lookBack returns the least of the values minus the lookback, but no less than low.
func (c *cursor) lookBack(ctx context.Context, conn *pgx.Conn, r relation, values []string) (below bound, err error) {
	least := "least(" + strings.Join(values, ", ") + ")"
	if c.back != "" {
		least = fmt.Sprintf(c.back, least)
	} else {
		// This NULL brings the column's collation.
		least = "least((SELECT " + c.column + r.clause("false") + "), " + strings.Join(values, ", ") + ")"
	}
	err = conn.QueryRow(ctx, "SELECT to_jsonb(greatest("+least+", "+c.value(c.low)+")) #>> '{}'").Scan(&below)
	return below, err
}

// findHigh raises high to the greatest value in the snapshot.
func (c *cursor) findHigh(ctx context.Context, conn *pgx.Conn, r relation) error {
	conditions := []string{c.ordered()}
	if known := boundOf(c.next.Value); known != nil {
		conditions = append(conditions, c.column+" > "+c.value(known))
	}
	var greatest string
	err := conn.QueryRow(ctx, "SELECT to_jsonb(v)::text FROM (SELECT "+c.column+r.clause(conditions...)+" ORDER BY 1 DESC LIMIT 1) top (v)").Scan(&greatest)
	switch {
	case err == nil:
		c.next.Value = json.RawMessage(greatest)
	case !errors.Is(err, pgx.ErrNoRows):
		return err
	case c.next.Value == nil:
		c.next.Value = json.RawMessage("null")
	}
	c.high = boundOf(c.next.Value)
	return c.checkHigh(ctx, conn)
}

// checkHigh refuses a greatest value that later rows will not pass.
func (c *cursor) checkHigh(ctx context.Context, conn *pgx.Conn) error {
	if c.high != nil && c.cast == "uuid" {
		if id, err := uuid.Parse(*c.high); err == nil && id.Version() == 4 {
			return fault.New(fault.BadInput, "the cursor %s holds random UUIDs, which do not grow", c.name).WithHint("use another column, such as a time")
		}
	}
	if c.clock == "" {
		return nil
	}
	var wrong bool
	if err := conn.QueryRow(ctx, "SELECT coalesce("+c.value(c.high)+" > now() + interval '48 hours', false)").Scan(&wrong); err != nil || !wrong {
		return err
	}
	hint := "mend the rows with such times in the source"
	if sameBound(c.high, c.last) {
		hint += ", and since the checkpoint has that value, " + startAgain
	}
	return fault.New(fault.BadInput, "the cursor %s reaches %s, which is over 48 hours past the server's clock", c.name, *c.high).WithHint("%s", hint)
}

// condition selects the rows to read. The upper bound matters for a view whose rows can change under a snapshot, such as a view
// of a foreign table. Each part of the condition can use an index.
func (c *cursor) condition() string {
	parts := []string{c.column + " <= " + c.value(c.high)}
	if c.low != nil && !c.whole {
		parts[0] += " AND " + c.column + " >= " + c.value(c.low)
	}
	// NOT NULL proves nothing: it may be NOT VALID, or a domain's behind an outer join.
	parts = append(parts, c.column+" IS NULL")
	switch {
	case c.cast == "numeric":
		// Infinity is a numeric only in newer releases. It lies between the greatest number and NaN.
		parts = append(parts, c.column+" = 'NaN'", c.column+" > "+c.value(c.high)+" AND NOT ("+c.finite+")")
	case c.finite != "":
		parts = append(parts, c.column+" IN ('infinity', '-infinity')")
	}
	return "(" + strings.Join(parts, " OR ") + ")"
}

// flags is the SQL that computes a row's flags.
func (c *cursor) flags() string {
	return fmt.Sprintf("CASE WHEN %s THEN CASE WHEN %s < %s THEN 0 ELSE %d END + CASE WHEN %[2]s <= %[5]s THEN %d ELSE 0 END ELSE %d END",
		c.ordered(), c.column, c.value(c.floor), inWindow, c.value(c.last), notPastCheckpoint, unordered|inWindow)
}
