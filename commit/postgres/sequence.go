package postgres

import (
	"context"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// maxSteps is how far a sequence is moved by nextval, which can never move it back. Beyond that setval is used,
// which moves it back only if other sessions draw as many values during that one statement.
const maxSteps = 100_000

// sequence is one that a loaded column owns, as an identity or serial column does.
type sequence struct {
	column *binding
	oid    uint32
	// name and user are quoted for SQL.
	name, user                 string
	step, min, max, cache      int64
	maySelect, mayUse, mayMove bool
	// within is the constraint of the partition that owns the sequence, if only some of the table's rows fall into that.
	within string

	// furthest is the loaded id that lies furthest in the sequence's direction, if loaded is set.
	furthest int64
	loaded   bool
}

// findSequences also finds those of the table's ancestors, on which the defaults of a partition draw, and of its descendants.
func (l *load) findSequences(ctx context.Context) error {
	if l.job.Options.KeepSequences || l.staged == 0 || l.missing {
		return nil
	}
	found, _ := l.tx.Query(ctx, `
		WITH RECURSIVE line (oid) AS (SELECT $1::oid UNION SELECT inhparent FROM pg_inherits JOIN line ON inhrelid = line.oid),
			below (oid) AS (SELECT inhrelid FROM pg_inherits WHERE inhparent = $1 UNION SELECT inhrelid FROM pg_inherits JOIN below ON inhparent = below.oid)
		SELECT attname::text, seqrelid, format('%s.%I', relnamespace::regnamespace, relname), quote_ident(current_user), seqincrement, seqmin, seqmax, seqcache,
			has_schema_privilege(relnamespace, 'USAGE') AND has_sequence_privilege(seqrelid, 'SELECT'),
			has_sequence_privilege(seqrelid, 'SELECT, USAGE'), has_sequence_privilege(seqrelid, 'UPDATE'),
			coalesce(CASE WHEN refobjid IN (TABLE below) THEN pg_get_partition_constraintdef(refobjid) END, '')
		FROM pg_depend JOIN pg_sequence ON seqrelid = objid JOIN pg_class c ON c.oid = seqrelid
		JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
		WHERE classid = 'pg_class'::regclass AND refclassid = 'pg_class'::regclass AND refobjid IN (TABLE line UNION TABLE below) AND deptype IN ('a', 'i')
		ORDER BY seqrelid`, l.table.oid)
	var column string
	var s sequence
	_, err := pgx.ForEachRow(found, []any{&column, &s.oid, &s.name, &s.user, &s.step, &s.min, &s.max, &s.cache, &s.maySelect, &s.mayUse, &s.mayMove, &s.within}, func() error {
		at := slices.IndexFunc(l.bindings, func(b *binding) bool { return b.column.Name == column })
		if at < 0 {
			return nil
		}
		if most, isNumber := greatestID[l.bindings[at].column.Type.Base]; isNumber {
			s.column, s.min, s.max = l.bindings[at], max(s.min, -most-1), min(s.max, most)
			l.sequences = append(l.sequences, new(s))
		}
		return nil
	})
	return err
}

var greatestID = map[uint32]int64{
	pgtype.Int2OID: math.MaxInt16, pgtype.Int4OID: math.MaxInt32, pgtype.Int8OID: math.MaxInt64, pgtype.NumericOID: math.MaxInt64,
}

// needsSQL reports whether only the server can tell the ids, from a temporary table.
func (s *sequence) needsSQL() bool {
	return s.within != "" || s.column.field.Type.Kind != schema.Int && s.column.field.Type.Kind != schema.Long
}

// noteIDs looks at rows that go straight into the table.
func (t *transfer) noteIDs(batch *rows.Batch) {
	for _, s := range t.sequences {
		switch at := t.columns.IndexOfID(s.column.field.ID); {
		case at < 0 || t.source != "":
		case s.column.field.Type.Kind == schema.Int:
			noteColumn[int32](s, batch.Columns[at])
		default:
			noteColumn[int64](s, batch.Columns[at])
		}
	}
}

func noteColumn[T int32 | int64](s *sequence, column *rows.Column) {
	for row, id := range rows.Values[T](column) {
		if !column.IsNull(row) && (!s.loaded || s.isBeyond(int64(id), s.furthest)) {
			s.furthest, s.loaded = int64(id), true
		}
	}
}

func (s *sequence) isBeyond(a, b int64) bool { return a != b && a > b == (s.step > 0) }

// noteUnsentIDs reads the ids that a preview does not copy.
func (l *load) noteUnsentIDs(ctx context.Context, s *sequence) error {
	for _, run := range l.runs {
		t := l.newTransfer(run, []*binding{s.column})
		for _, file := range run.files {
			if err := t.read(ctx, file, func(batch *rows.Batch) error { t.noteIDs(batch); return nil }); err != nil {
				return explainFile(file, err)
			}
		}
	}
	return nil
}

// noteStagedIDs looks at the rows of l.source that are stored.
func (l *load) noteStagedIDs(ctx context.Context, s *sequence) error {
	furthest, stored := "floor(max(w.%s)::numeric)", "true"
	if s.step < 0 {
		furthest = "ceil(min(w.%s)::numeric)"
	}
	if l.keyed() && l.job.Spec.SoftDelete == 0 {
		stored = isPut + " AND NOT w.loses"
	}
	routed, err := l.fallsWithin(ctx, s.within)
	if err != nil {
		return err
	}
	var id pgtype.Int8
	err = l.query(ctx, fmt.Sprintf("SELECT least(greatest("+furthest+", %d), %d)::bigint FROM %s AS w WHERE %s AND %s HAVING count(w.%[1]s) > 0",
		s.column.alias(), int64(math.MinInt64), int64(math.MaxInt64), l.source, stored, routed), &id)
	s.furthest, s.loaded = id.Int64, id.Valid
	return ignoreNoRows(err)
}

// fallsWithin returns the condition that the staged row w may meet a partition's constraint. The ids of other partitions
// could take a sequence out of its own partition's range.
func (l *load) fallsWithin(ctx context.Context, constraint string) (string, error) {
	if constraint == "" {
		return "true", nil
	}
	keys, err := l.partitionKeys(ctx)
	var columns []string
	for _, key := range keys {
		column := l.inEveryRow(key.Name)
		if column == nil {
			return "true", nil
		}
		columns = append(columns, "w."+column.alias()+" AS "+column.name())
	}
	return "EXISTS (SELECT FROM (SELECT " + strings.Join(columns, ", ") + ") AS routed WHERE " + constraint + ")", err
}

// planSequences returns the statements that advance the sequences, or says why one cannot be advanced.
func (l *load) planSequences(ctx context.Context) (script string, err error) {
	for _, s := range l.sequences {
		if l.source != "" {
			err = l.noteStagedIDs(ctx, s)
		} else if l.preview {
			err = l.noteUnsentIDs(ctx, s)
		}
		if err != nil {
			return "", err
		}
		if !s.loaded {
			continue
		}
		statement, err := l.planSequence(ctx, s)
		if err != nil {
			return "", err
		}
		script += statement
	}
	return script, nil
}

func (l *load) planSequence(ctx context.Context, s *sequence) (string, error) {
	// Two loads that both jumped could put the sequence back.
	if !l.preview {
		if err := lockName(ctx, l.tx, fmt.Sprint("sequence ", s.oid)); err != nil {
			return "", err
		}
	}
	var last pgtype.Int8
	var err error
	called := true
	if s.maySelect {
		err = l.query(ctx, "SELECT last_value, is_called FROM "+s.name, &last, &called)
	} else if s.mayUse {
		err = l.query(ctx, fmt.Sprintf("SELECT pg_sequence_last_value(%d::oid)", s.oid), &last)
	}
	if err != nil {
		return "", err
	}
	if !last.Valid {
		return "", l.errNoRight(s)
	}
	step, next := big.NewInt(s.step), big.NewInt(last.Int64)
	if called {
		next.Add(next, step)
	}
	// The goal is the last of the sequence's values that is not beyond the ids.
	gap := new(big.Int).Sub(big.NewInt(s.furthest), next)
	if gap.Sign() == -step.Sign() {
		return "", nil
	}
	steps := gap.Quo(gap, step)
	goal := next.Add(next, new(big.Int).Mul(steps, step))
	switch after := new(big.Int).Add(goal, step); {
	case !after.IsInt64() || after.Int64() > s.max || after.Int64() < s.min:
		return "", fault.New(fault.Refused, "the sequence %s would run out: it has no value past the loaded id %d", s.name, s.furthest).
			At(l.table.place(s.column.column.Name)).
			WithHint("widen the sequence and its column, or to leave it alone %s", l.again(" --keep-sequences"))
	case !s.mayMove:
		return "", l.errNoRight(s)
	}
	return s.advance(goal.Int64(), steps), nil
}

// advance is the SQL that takes the sequence to the goal, which was so many steps away, unless others have by then.
func (s *sequence) advance(goal int64, steps *big.Int) (script string) {
	short := "<"
	if s.step < 0 {
		short = ">"
	}
	shortOf := func(value int64) string {
		return fmt.Sprintf("(pg_sequence_last_value(%d::oid) %s %d) IS NOT FALSE", s.oid, short, value)
	}
	// One nextval can draw a whole cache, and this session's own cached values move nothing.
	cache := min(s.cache, math.MaxInt32)
	near := big.NewInt(maxSteps + 2*cache)
	if steps.Cmp(near) > 0 {
		edge := new(big.Int).Sub(big.NewInt(goal), new(big.Int).Mul(near, big.NewInt(s.step)))
		script, steps = fmt.Sprintf("SELECT setval(%d::oid, %d) WHERE %s;", s.oid, goal, shortOf(edge.Int64())), near
	}
	return script + fmt.Sprintf("SELECT FROM generate_series(0, CASE WHEN %s THEN %d ELSE -1 END) WHERE NOT nextval(%d::oid) %s %d LIMIT 1;",
		shortOf(goal), steps.Int64()+cache, s.oid, short, goal)
}

// again is the way to commit the rows once the cause is mended.
func (l *load) again(flags string) string {
	if l.preview {
		return strings.TrimSuffix("load with"+flags, " with")
	}
	return "run `loader stream retry " + l.job.StreamID + flags + "`"
}

func (l *load) errNoRight(s *sequence) error {
	return fault.New(fault.Denied, "user %s may not advance the sequence %s past the loaded ids, so later inserts could repeat them", s.user, s.name).
		At(l.table.place(s.column.column.Name)).
		WithHint("run in SQL: GRANT SELECT, UPDATE ON SEQUENCE %s TO %s; then %s; or to leave the sequence alone %s",
			s.name, s.user, l.again(""), l.again(" --keep-sequences"))
}

// advanceSequences must come last, since no rollback undoes it. So it first has deferred constraints checked.
func (l *load) advanceSequences(ctx context.Context) error {
	if len(l.sequences) == 0 {
		return nil
	}
	if _, err := l.exec(ctx, "SET CONSTRAINTS ALL IMMEDIATE"); err != nil {
		return err
	}
	script, err := l.planSequences(ctx)
	if err == nil && script != "" && !l.preview {
		_, err = l.exec(ctx, script)
	}
	return err
}
