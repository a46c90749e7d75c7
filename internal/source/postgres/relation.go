package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/pgcopy"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// relation is the table, view or query that is read.
type relation struct {
	// oid is 0 for a query.
	oid uint32
	// name is a table's qualified and quoted name.
	name string
	// isTable is false for a view, a foreign table and a query. granted says that the user may read all of it, which LOCK TABLE and
	// the system columns need.
	isTable, granted bool
	// from is what follows FROM, without an alias.
	from string
	// fixed, if set, is a condition that every statement has.
	fixed   string
	columns []pgcopy.Column
	// origins say where each column comes from.
	origins []tableColumn
	// primary has the columns of the primary key that are read, and unreadKey names its others.
	primary   []int
	unreadKey []string
}

// keep drops all other columns.
func (r *relation) keep(positions []int) {
	var primary []int
	for _, position := range r.primary {
		if at := slices.Index(positions, position); at >= 0 {
			primary = append(primary, at)
		} else {
			r.unreadKey = append(r.unreadKey, r.columns[position].Name)
		}
	}
	r.columns, r.origins, r.primary = pick(r.columns, positions), pick(r.origins, positions), primary
}

// tableColumn is a column of a table or a view, by OID and number. It is zero for an expression.
type tableColumn struct {
	table  uint32
	column int
}

// findTable takes a name as it is spelled if there is such a table, and else in lower case, as SQL would.
func findTable(ctx context.Context, conn *pgx.Conn, name string) (r relation, err error) {
	parts := pgclient.SplitName(name)
	err = conn.QueryRow(ctx, `
		SELECT c.oid, format('%I.%I', nspname, relname), relkind IN ('r', 'p'), has_table_privilege(c.oid, 'SELECT')
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		WHERE c.oid = coalesce(to_regclass($1), to_regclass($2)) AND relkind IN ('r', 'p', 'v', 'm', 'f')`,
		pgx.Identifier(parts).Sanitize(), pgx.Identifier(foldUnquoted(name)).Sanitize()).Scan(&r.oid, &r.name, &r.isTable, &r.granted)
	if errors.Is(err, pgx.ErrNoRows) {
		return r, fault.New(fault.NotFound, "database %s has no table or view %s", conn.Config().Database, name).WithHint("check --source-table")
	}
	r.from, r.fixed = r.name, stillNames(r.name, r.oid)
	return r, err
}

func foldUnquoted(name string) []string {
	pieces := strings.Split(name, `"`)
	for i := 0; i < len(pieces); i += 2 {
		pieces[i] = strings.ToLower(pieces[i])
	}
	return pgclient.SplitName(strings.Join(pieces, `"`))
}

// openTable takes the snapshot, and describes the table as of that snapshot.
func openTable(ctx context.Context, s *snapshot, name string, private bool) (relation, error) {
	r, err := findTable(ctx, s.leader, name)
	if err != nil {
		return r, err
	}
	switch {
	case r.isTable && r.granted:
		err = s.take(ctx, r.name)
	case r.isTable || private:
		// A view's columns must not change their names between the choice and the reading.
		err = s.takeReading(ctx, r.name)
	default:
		err = s.take(ctx, "")
	}
	if err != nil {
		return r, err
	}
	// Another table may have taken the name while we waited for the lock.
	return describeTable(ctx, s, name)
}

func describeTable(ctx context.Context, s *snapshot, name string) (r relation, err error) {
	if r, err = findTable(ctx, s.leader, name); err != nil {
		return r, err
	}
	if r.columns, err = pgcopy.Columns(ctx, s.leader, r.oid); err != nil {
		return r, err
	}
	for _, column := range r.columns {
		r.origins = append(r.origins, tableColumn{r.oid, column.Number})
	}
	var primary []int16
	err = s.leader.QueryRow(ctx, `SELECT (SELECT conkey FROM pg_constraint WHERE conrelid = $1 AND contype = 'p')`, r.oid).Scan(&primary)
	for _, number := range primary {
		for i, column := range r.columns {
			if column.Number == int(number) {
				r.primary = append(r.primary, i)
			}
		}
	}
	return r, err
}

// checkGrants names the columns that the load would read and the user may not, since the server names only the table.
func (s *Source) checkGrants(ctx context.Context, choice *schema.Choice) error {
	r, conn := s.relation, s.snapshot.leader
	if r.granted || r.oid == 0 {
		return nil
	}
	var denied []string
	var list, user string
	err := conn.QueryRow(ctx, `SELECT array_agg(name), coalesce(string_agg(quote_ident(name), ', '), ''), quote_ident(current_user)
		FROM unnest($2::text[]) name WHERE NOT has_column_privilege($1::oid, name, 'SELECT')`, r.oid, s.columns.Names()).Scan(&denied, &list, &user)
	if err != nil || len(denied) == 0 {
		return err
	}
	hint := fmt.Sprintf("have the owner run: GRANT SELECT (%s) ON %s TO %s", list, r.name, user)
	if len(denied) < len(s.columns) && !slices.ContainsFunc(denied, func(name string) bool { return choice.Names(name, schema.Tested, schema.Marker) }) {
		hint = "add " + shell.Join("--exclude", strings.Join(denied, ",")) + ", or " + hint
	}
	return fault.New(fault.Denied, "permission denied for column %s", list).At(s.place()).WithHint("%s", hint)
}

// openQuery has the server parse the query alone first. That proves it to be one whole statement, which cannot escape the
// parentheses that we put around it. It also keeps our own SQL out of the query's errors.
func openQuery(ctx context.Context, s *snapshot, query string) (relation, error) {
	r := relation{from: "(" + query + "\n)"}
	if err := s.take(ctx, ""); err != nil {
		return r, err
	}
	described, err := s.leader.PgConn().Prepare(ctx, "", query, nil)
	if err != nil {
		return r, err
	}
	if len(described.Fields) == 0 || len(described.ParamOIDs) > 0 {
		return r, fault.New(fault.Usage, "--query must be a SELECT without parameters")
	}
	for _, field := range described.Fields {
		r.origins = append(r.origins, tableColumn{field.TableOID, int(field.TableAttributeNumber)})
	}
	r.columns, err = pgcopy.ResultColumns(ctx, s.leader, described.Fields)
	return r, err
}

func (r relation) schema() schema.Schema {
	fields := make(schema.Schema, len(r.columns))
	for i, column := range r.columns {
		fields[i] = schema.Field{Name: column.Name, Type: column.Type.Schema(), Doc: column.Comment}
	}
	return fields
}

// column is the SQL for a column, in a statement whose FROM comes from clause.
func (r relation) column(i int) string { return "r." + pgx.Identifier{r.columns[i].Name}.Sanitize() }

func (r relation) clause(conditions ...string) string {
	return " FROM " + r.from + " r WHERE " + strings.Join(append([]string{cmp.Or(r.fixed, "true")}, conditions...), " AND ")
}

// Ranges are counted in the table's pages of 8 KiB. Each becomes at least one file, so they are not small.
const (
	usualRanges   = 8
	maxRangePages = 256 << 10
	// firstRangeScan is the first release that reads a range of pages without reading them all.
	firstRangeScan = 14
)

// minRangePages is a variable so that tests need no large tables.
var minRangePages int64 = 4 << 10

// ranges returns conditions that divide the rows between them. A range takes the same pages of every partition, which
// lets the server apply the parent's privileges and policies.
func (r relation) ranges(ctx context.Context, conn *pgx.Conn) ([]string, error) {
	whole := []string{"true"}
	if !r.isTable || !r.granted {
		return whole, nil
	}
	var tables string
	var pages []int64
	var divisible bool
	err := conn.QueryRow(ctx, `
		WITH RECURSIVE family (oid) AS (SELECT $1::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = oid)
		SELECT string_agg(oid::text, ','), array_agg(coalesce(pg_relation_size(oid), 0) / current_setting('block_size')::int),
			bool_and(relkind = 'p' OR relkind = 'r' AND relam = (SELECT oid FROM pg_am WHERE amname = 'heap'))
				AND current_setting('server_version_num')::int / 10000 >= $2
		FROM family JOIN pg_class USING (oid)`, r.oid, firstRangeScan).Scan(&tables, &pages, &divisible)
	if err != nil || !divisible {
		return whole, err
	}
	condition := "true"
	if len(pages) > 1 {
		// A partition that is attached meanwhile would otherwise show in the later ranges only.
		condition = "r.tableoid = ANY ('{" + tables + "}'::oid[])"
	}
	conditions := []string{condition}
	for _, page := range boundaries(pages) {
		at := "'(" + strconv.FormatInt(page, 10) + ",0)'::tid"
		conditions[len(conditions)-1] += " AND r.ctid < " + at
		conditions = append(conditions, fmt.Sprintf("%s AND r.ctid >= %s", condition, at))
	}
	return conditions, nil
}

// boundaries returns rising page numbers that cut tables of these sizes, taken together, into even shares.
func boundaries(pages []int64) (cuts []int64) {
	below := func(page int64) (sum int64) {
		for _, size := range pages {
			sum += min(size, page)
		}
		return sum
	}
	const mostPages = 1 << 32
	total := below(mostPages)
	count := max(min(total/minRangePages, usualRanges), total/maxRangePages)
	for share, last := int64(1), int64(0); share < count; share++ {
		cut := int64(sort.Search(math.MaxInt32, func(page int) bool { return below(int64(page)) >= total*share/count }))
		if cut > last {
			cuts, last = append(cuts, cut), cut
		}
	}
	return cuts
}
