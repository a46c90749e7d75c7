package postgres

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format/pgcopy"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// valueCheck finds the values that the server would refuse while their rows still have a place in the input.
// Whatever it misses fails the commit.
type valueCheck struct {
	*database
	spec *commit.Spec

	// mu guards reading the table, on first use. The rest then stays as it is.
	mu      sync.Mutex
	columns []*columnCheck
	indexes []index
}

type columnCheck struct {
	*binding
	// local is nil if every value fits.
	local *pgcopy.Check

	// accepted has some values that the server took, which spares most questions about an enum.
	mu       sync.Mutex
	accepted map[string]bool
}

const maxAccepted, longestAccepted = 1024, 64

// CheckValues implements commit.ValueChecker.
func (d *database) CheckValues(spec *commit.Spec) commit.ValueCheck {
	return (&valueCheck{database: d, spec: spec}).run
}

func (v *valueCheck) prepare(ctx context.Context) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.columns != nil {
		return nil
	}
	return v.inspect(ctx, func(ctx context.Context, tx pgx.Tx) error {
		found, err := resolveLayout(ctx, tx, v.spec)
		if err != nil {
			return err
		}
		if v.indexes, err = found.limitedIndexes(ctx, tx); err != nil {
			return err
		}
		v.columns = nil
		for _, b := range found.bindings {
			from := b.field.Type
			if b.column.Type.Element != nil {
				from = from.Fields[0].Type
			}
			local := pgcopy.NewCheck(from, b.stores().Scalar(), tx.Conn().PgConn().ParameterStatus("server_encoding"))
			v.columns = append(v.columns, &columnCheck{binding: b, local: local, accepted: map[string]bool{}})
		}
		return nil
	})
}

func (v *valueCheck) run(ctx context.Context, batch *rows.Batch, thorough bool) (bad []rows.BadRow, err error) {
	if err := v.prepare(ctx); err != nil {
		return nil, err
	}
	for i, c := range v.columns {
		column, values := batch.Columns[i], batch.Columns[i]
		if c.local == nil || column == nil {
			continue
		}
		first := 0
		if c.column.Type.Element != nil {
			first = int(column.Offsets[0])
			values = column.Children[0].Slice(first, int(column.Offsets[column.Len]))
		}
		refused, err := v.checkColumn(ctx, c, values, thorough)
		if err != nil {
			return nil, err
		}
		for at := range refused {
			refused[at].Row, refused[at].Column = refused[at].Row+first, c.field.Name
			refused[at].Hint = v.hintAtWider(c, refused[at].Reason)
		}
		if values != column {
			refused = convert.Lift(column, refused)
		}
		bad = append(bad, refused...)
	}
	tooLong, err := v.checkIndexes(ctx, batch)
	return append(bad, tooLong...), err
}

// hintAtWider names the plain type for a value that only a column's narrower one refuses.
func (v *valueCheck) hintAtWider(c *columnCheck, reason string) string {
	t := c.column.Type
	narrower := t.Base == pgtype.Int2OID || strings.HasSuffix(reason, pgcopy.ErrNotJSON.Error()) ||
		(t.Base == pgtype.VarcharOID || t.Base == pgtype.BPCharOID) && strings.HasSuffix(reason, " characters")
	if !narrower || t.OID != t.Base || t.Element != nil || v.spec.Create || c.added {
		return ""
	}
	return "widen the column with " + schema.RetypeFlags(c.field.Name, c.field.Type.String()) + ", or with: " +
		shell.Join("loader", "table", "alter", v.spec.Table.Name, "--retype", c.field.Name+"="+c.field.Type.String())
}

func (v *valueCheck) checkColumn(ctx context.Context, c *columnCheck, values *rows.Column, thorough bool) ([]rows.BadRow, error) {
	var asked []int
	var texts [][]byte
	bad := c.local.Run(values, func(row int, text []byte) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if thorough && !c.accepted[string(text)] {
			asked, texts = append(asked, row), append(texts, append([]byte{}, text...))
		}
	})
	if len(asked) == 0 {
		return bad, nil
	}
	t := c.column.Type.Scalar()
	causes, err := v.ask(ctx, t, texts)
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, text := range texts {
		if cause, refused := causes[i]; refused {
			bad = append(bad, rows.BadRow{Row: asked[i], Reason: pgcopy.Misfit(text, t, cause)})
		} else if err == nil && len(c.accepted) < maxAccepted && len(text) <= longestAccepted {
			c.accepted[string(text)] = true
		}
	}
	return bad, err
}

// tryEach is the body of a DO, which has no parameters and no result, so settings carry both.
// An error that is not about the value ends it.
const tryEach = `DECLARE bytes bytea; v text; n int := 0; refused text[] := '{}'; BEGIN
	FOREACH bytes IN ARRAY current_setting('lakeload.values')::bytea[] LOOP
		BEGIN
			v := convert_from(bytes, 'UTF8');
			IF %s THEN refused := refused || ARRAY[n::text, 'it would be rounded or cut']; END IF;
		EXCEPTION WHEN OTHERS THEN
			IF left(SQLSTATE, 2) IN ('25', '40', '53', '55', '58') OR SQLSTATE = '42501' THEN RAISE; END IF;
			refused := refused || ARRAY[n::text, left(SQLERRM, 300)];
		END;
		n := n + 1;
	END LOOP;
	PERFORM set_config('lakeload.refused', refused::text, true); END`

// ask has the server read some texts as a type, and returns why it refuses some, by position.
// They go as bytes, since the database's encoding may lack a character of theirs.
func (v *valueCheck) ask(ctx context.Context, t pgcopy.Type, texts [][]byte) (map[int]string, error) {
	misfit := "num_nulls(v::" + t.Declared + ") > 0"
	if t.Base == pgtype.BitOID && t.Modifier >= 0 {
		misfit += fmt.Sprintf(" OR length(v::varbit) <> %d", t.Modifier)
	} else if rounded := roundedBy(t, "v"); rounded != "" && !t.Binary() {
		misfit += " OR " + rounded
	}
	var refused []string
	err := v.inspect(ctx, func(ctx context.Context, tx pgx.Tx) error {
		var some bool
		refusal, err := attempt(ctx, tx, func() error {
			return tx.QueryRow(ctx, "SELECT EXISTS (SELECT FROM unnest($1::bytea[]) AS bytes, convert_from(bytes, 'UTF8') AS v WHERE "+misfit+")", texts).Scan(&some)
		})
		if err != nil || refusal == nil && !some {
			return err
		}
		// If the server cannot say which, as without PL/pgSQL, the commit will.
		_, err = attempt(ctx, tx, func() error {
			if _, err := tx.Exec(ctx, "SELECT length(set_config('lakeload.values', $1::bytea[]::text, true))", texts); err != nil {
				return err
			}
			if _, err := tx.Exec(ctx, "DO "+pgclient.Literal(fmt.Sprintf(tryEach, misfit))); err != nil {
				return err
			}
			return tx.QueryRow(ctx, "SELECT current_setting('lakeload.refused')::text[]").Scan(&refused)
		})
		return err
	})
	causes := map[int]string{}
	for i := 0; i+1 < len(refused); i += 2 {
		position, _ := strconv.Atoi(refused[i])
		causes[position] = refused[i+1]
	}
	return causes, err
}
