package postgres

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/schema"
	"github.com/lakeload/lakeload/internal/target"
)

// position is a checkpoint's Value.
type position struct {
	Table  string `json:"table,omitempty"`
	Cursor string `json:"cursor"`
	// Value is the greatest cursor value that was read, as PostgreSQL writes it in JSON.
	Value json.RawMessage `json:"value"`
}

// bound is a cursor value in text that the server reads back. Nil is none.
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

// A row's standing, which the server works out, since only it knows how the cursor's values are ordered.
const (
	// inWindow rows will be read again by the next load.
	inWindow = 1 << iota
	// notPast rows are not past the checkpoint, so they may have been loaded.
	notPast
	// unplaced rows have a cursor that is NULL, infinite or NaN. Every load reads them.
	unplaced
)

// cursor selects the rows of an incremental load.
//
// A load reads from the floor of the last load's window up to the greatest value in its snapshot. The new window
// starts the lookback below that, but never below what this load reads: of the rows down there it knows nothing.
type cursor struct {
	index    int
	column   string
	nullable bool
	// cast is the type of the values that the column is compared with.
	cast string
	// finite is the condition for a value that has a place in the order, and back goes the lookback down from one.
	// Each is empty for a type that has no need of it.
	finite, back string

	// last is the checkpoint's value. The load reads from low to high, and its window starts at floor.
	last, low, high, floor bound
	next                   position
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
		index: index, column: r.column(index), nullable: !column.NotNull, cast: column.Type.Name,
		next: position{Table: r.name, Cursor: column.Name},
	}
	span, err := parseLookback(options.Lookback)
	if err != nil {
		return nil, err
	}
	suits := span.amount == 0
	switch column.Type.Base {
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID:
		c.cast, suits = "bigint", suits || !span.isTime
		c.back = fmt.Sprintf("greatest(%%s::numeric - %d, -9223372036854775808)::bigint", span.amount)
	case pgtype.NumericOID:
		c.finite, suits = c.column+" - "+c.column+" = 0", suits || !span.isTime
		c.back = fmt.Sprintf("(%%s - %d)", span.amount)
	case pgtype.DateOID, pgtype.TimestampOID, pgtype.TimestamptzOID:
		c.finite, suits = "isfinite("+c.column+")", suits || span.isTime
		c.back = fmt.Sprintf("(%%s - interval '%d.%06d seconds')::%s", span.amount/1e6, span.amount%1e6, c.cast)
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

// resume takes up a checkpoint.
func (c *cursor) resume(from *target.Checkpoint) error {
	var stored position
	place, mend := "checkpoint "+from.Name, "use another --checkpoint, which starts from the beginning, or say where to go on with `loader checkpoint set`"
	switch err := json.Unmarshal(from.Value, &stored); {
	case err != nil || stored.Value == nil:
		return fault.New(fault.BadInput, "its value is not that of a cursor").At(place).WithHint(`set it like {"cursor": %q, "value": …}`, c.next.Cursor)
	case stored.Cursor != "" && stored.Cursor != c.next.Cursor:
		return fault.New(fault.Usage, "it follows column %q, and not %q", stored.Cursor, c.next.Cursor).At(place).WithHint("%s", mend)
	case stored.Table != "" && stored.Table != c.next.Table:
		return fault.New(fault.Usage, "it follows table %s, and not %s", stored.Table, c.next.Table).At(place).WithHint("%s", mend)
	}
	c.last, c.next.Value = boundOf(stored.Value), stored.Value
	return nil
}

func (c *cursor) value(b bound) string {
	if b == nil {
		return "NULL::" + c.cast
	}
	return literal(*b) + "::" + c.cast
}

func (c *cursor) placed() string {
	if c.finite == "" {
		return c.column + " IS NOT NULL"
	}
	return c.column + " IS NOT NULL AND " + c.finite
}

// lookBack returns the value that lies the lookback below another, but not below a limit.
func (c *cursor) lookBack(ctx context.Context, conn *pgx.Conn, from, limit bound) (below bound, err error) {
	if from == nil || c.back == "" {
		return from, nil
	}
	query := "SELECT to_jsonb(greatest(" + fmt.Sprintf(c.back, c.value(from)) + ", " + c.value(limit) + ")) #>> '{}'"
	err = conn.QueryRow(ctx, query).Scan(&below)
	return below, err
}

// survey fixes high and floor, once low is set. It reports whether the greatest value lies in the future.
func (c *cursor) survey(ctx context.Context, conn *pgx.Conn, r relation) (future bool, err error) {
	conditions := []string{c.placed()}
	if c.last != nil {
		conditions = append(conditions, c.column+" > "+c.value(c.last))
	}
	isFuture := "false"
	if strings.HasPrefix(c.finite, "isfinite") {
		isFuture = "v > now() + interval '2 days'"
	}
	var greatest string
	err = conn.QueryRow(ctx, "SELECT to_jsonb(v)::text, "+isFuture+" FROM (SELECT "+c.column+r.clause(conditions...)+" ORDER BY 1 DESC LIMIT 1) top (v)").
		Scan(&greatest, &future)
	if err == nil {
		c.next.Value = json.RawMessage(greatest)
	} else if !errors.Is(err, pgx.ErrNoRows) {
		return false, err
	}
	c.high = boundOf(c.next.Value)
	c.floor, err = c.lookBack(ctx, conn, c.high, c.low)
	return future, err
}

// condition selects the rows to read. Its upper end matters for a view that no snapshot holds still, such as one of
// another server, and each of its parts can use an index.
func (c *cursor) condition() string {
	parts := []string{c.column + " <= " + c.value(c.high)}
	if c.low != nil {
		parts[0] += " AND " + c.column + " >= " + c.value(c.low)
	}
	if c.nullable {
		parts = append(parts, c.column+" IS NULL")
	}
	switch {
	case c.cast == "numeric":
		// Infinity is a numeric only in newer releases. It lies between the greatest number and NaN.
		parts = append(parts, c.column+" = 'NaN'", c.column+" > "+c.value(c.high)+" AND NOT ("+c.finite+")")
	case c.finite != "":
		parts = append(parts, c.column+" IN ('infinity', '-infinity')")
	}
	return "(" + strings.Join(parts, " OR ") + ")"
}

// standing is the SQL for a row's standing.
func (c *cursor) standing() string {
	return fmt.Sprintf("CASE WHEN %s THEN CASE WHEN %s >= %s THEN %d ELSE 0 END + CASE WHEN %[2]s <= %[5]s THEN %d ELSE 0 END ELSE %d END",
		c.placed(), c.column, c.value(c.floor), inWindow, c.value(c.last), notPast, unplaced|inWindow)
}
