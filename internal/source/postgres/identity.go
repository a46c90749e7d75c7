package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/internal/data/schema"
)

// identity is what a column of the source was at one load. Its JSON is a stored format.
type identity struct {
	// Table and Number outlast a rename. Table stands for the server, the database and the OID, so a dump and restore, which
	// renumbers the columns, changes it too. It is empty for an expression.
	Table  string `json:"table,omitempty"`
	Number int    `json:"number,omitempty"`
	Name   string `json:"name"`
	// Type is in SQL, without its domains. As is the schema type that it is read as.
	Type string `json:"type"`
	As   string `json:"as"`
	// Version is the xmin of the column's row in the catalog, and File the relfilenode of its table, or the least of its
	// partitions'. An ALTER that computes the column's values anew changes both. A view has the sum of its tables' files.
	// File is 0 if it is not known.
	Version uint32 `json:"version,omitempty"`
	File    uint32 `json:"file,omitempty"`
	// Labels has a short hash of each label of an enum, the oldest first. So a new label extends it, and a renamed one does not.
	Labels string `json:"labels,omitempty"`
	// Primary says that the column is in its table's primary key.
	Primary bool `json:"primary,omitempty"`
	// The rest is set only by a load that chooses its columns. KeySize counts the primary key's, since not all may be read.
	KeySize int `json:"key_size,omitempty"`
	// An Unstored column is read only to be tested.
	Unstored bool `json:"unstored,omitempty"`
	Hashed   bool `json:"hashed,omitempty"`
}

func (id identity) withheld() bool { return id.Unstored || id.Hashed }

// recomputedSince reports whether an ALTER may have given a column other values. With USING it can, whatever the two types are.
func (id identity) recomputedSince(old identity) bool {
	if id.Table != old.Table || id.File == 0 || old.File == 0 {
		return id.Type != old.Type
	}
	return id.Version != old.Version && id.File != old.File
}

// remadeSince reports whether a column's rows lie in another table than before, as after a restore. Then nothing in the catalog
// tells what became of their values. A view that was only made again over the same tables has the same rows.
func (id identity) remadeSince(old identity) bool {
	return id.Table != old.Table && id.Table != "" && old.Table != "" && (id.File != old.File || path.Dir(id.Table) != path.Dir(old.Table))
}

// relabelledSince reports whether a value of a column's enum was renamed, which changes rows without writing them.
func (id identity) relabelledSince(old identity) bool {
	if id.Type != old.Type {
		return false
	}
	if id.Table == old.Table {
		return !strings.HasPrefix(id.Labels, old.Labels)
	}
	// A restore creates the labels in another order.
	return slices.ContainsFunc(strings.Fields(old.Labels), func(hash string) bool { return !strings.Contains(id.Labels, hash) })
}

// is reports whether two identities are those of one column, whatever its names.
func (id identity) is(other identity) bool {
	return id.Table != "" && id.Table == other.Table && id.Number == other.Number
}

// record is what a table's column remembers of the source's column that fills it, as this JSON in Origin.Sources.
//
// Its Type is the one for which the table's type was settled. It stays behind when a change is not followed, so that a later
// load with --evolve still sees the change.
type record struct {
	identity
	// Former are its earlier names, which options may still use.
	Former []string `json:"former,omitempty"`
	// Unsettled says that the table had another type when the record was first made, and nobody knows whether by choice.
	Unsettled bool `json:"unsettled,omitempty"`
	meant
}

func parseRecord(text string) (r *record) {
	if json.Unmarshal([]byte(text), &r) != nil {
		return nil
	}
	return r
}

func (r record) String() string {
	text, _ := json.Marshal(r) // It has only strings and numbers.
	return string(text)
}

// identifyDatabase returns a name that holds at any address of the server, if this user may read its system identifier.
func identifyDatabase(ctx context.Context, conn *pgx.Conn) (string, error) {
	var oid uint32
	var mayRead bool
	server := serverOf(conn.Config())
	err := conn.QueryRow(ctx, `SELECT oid, coalesce(has_function_privilege(to_regprocedure('pg_control_system()'), 'EXECUTE'), false)
		FROM pg_database WHERE datname = current_database()`).Scan(&oid, &mayRead)
	if err == nil && mayRead {
		err = conn.QueryRow(ctx, `SELECT to_hex(system_identifier) FROM pg_control_system()`).Scan(&server)
	}
	return fmt.Sprintf("%s/%d", server, oid), err
}

func tableID(database string, oid uint32) string { return fmt.Sprintf("%s/%d", database, oid) }

// identities describes the columns. A type's name does not depend on the search path.
func (r relation) identities(ctx context.Context, conn *pgx.Conn, database string) ([]identity, error) {
	oids, modifiers := make([]uint32, len(r.columns)), make([]int32, len(r.columns))
	tables, numbers := make([]uint32, len(r.columns)), make([]int, len(r.columns))
	for i, column := range r.columns {
		oids[i], modifiers[i] = column.Type.Scalar().Base, column.Type.Scalar().Modifier
		tables[i], numbers[i] = r.origins[i].table, r.origins[i].column
	}
	found, _ := conn.Query(ctx, `
		WITH RECURSIVE bases (root, oid) AS (
			SELECT root, root FROM unnest($3::oid[]) root
			UNION SELECT root, refobjid FROM bases JOIN pg_class v ON v.oid = bases.oid AND relkind = 'v' JOIN pg_rewrite r ON ev_class = v.oid
				JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid AND refclassid = 'pg_class'::regclass),
		family (root, base, oid) AS (
			SELECT root, oid, oid FROM bases UNION SELECT root, base, inhrelid FROM pg_inherits JOIN family ON inhparent = oid),
		files AS (SELECT root, (sum(file::bigint) % 4294967296)::bigint::oid AS file FROM (
			SELECT root, min(relfilenode) AS file FROM family JOIN pg_class USING (oid) WHERE relfilenode <> 0 GROUP BY root, base) each GROUP BY root)
		SELECT CASE WHEN typnamespace <> 'pg_catalog'::regnamespace AND pg_type_is_visible(oid) THEN typnamespace::regnamespace || '.' ELSE '' END
			|| format_type(oid, modifier), coalesce(a.xmin, '0'), coalesce(file, 0),
			ARRAY(SELECT enumlabel::text FROM pg_enum e WHERE enumtypid = used.oid ORDER BY e.oid)
		FROM unnest($1::oid[], $2::int[], $3::oid[], $4::int[]) WITH ORDINALITY AS used (oid, modifier, root, number, position) JOIN pg_type USING (oid)
			LEFT JOIN files USING (root) LEFT JOIN pg_attribute a ON attrelid = root AND attnum = number
		ORDER BY position`, oids, modifiers, tables, numbers)
	ids, err := pgx.CollectRows(found, func(row pgx.CollectableRow) (id identity, err error) {
		var labels []string
		err = row.Scan(&id.Type, &id.Version, &id.File, &labels)
		for _, label := range labels {
			id.Labels += fmt.Sprintf("%08x ", crc32.ChecksumIEEE([]byte(label)))
		}
		return id, err
	})
	for i := range ids {
		column := r.columns[i]
		if column.Type.Element != nil {
			ids[i].Type += "[]"
		}
		ids[i].Name, ids[i].As, ids[i].Primary = column.Name, column.Type.Schema().String(), slices.Contains(r.primary, i)
		if from := r.origins[i]; from.table != 0 {
			ids[i].Table, ids[i].Number = tableID(database, from.table), from.column
		}
	}
	return ids, err
}

// successor returns the position of the column that an earlier one has become, or -1. A query may give one column twice, so one
// that has kept its name comes first.
func successor(old identity, now []identity) int {
	if at := slices.IndexFunc(now, func(id identity) bool { return id.is(old) && id.Name == old.Name }); at >= 0 {
		return at
	}
	return slices.IndexFunc(now, old.is)
}

// supplier is the source's address in Origin.Sources. Unlike a checkpoint's, it has the table's name as the server spells it, and
// is the same for queries that differ only in their constants, such as the day to load.
func (s *Source) supplier() string {
	if s.relation.name != "" {
		return s.server() + "#" + s.relation.name
	}
	return s.server() + "#" + Options{Query: regexp.MustCompile(`'[^']*'|\b\d+\b`).ReplaceAllString(s.options.Query, "?")}.Relation()
}

// maxRecords bounds what a column remembers if each night loads another table. A source whose record is gone counts as a new one.
const maxRecords = 64

// withRecord makes room by dropping the first address in order, which among tables named by their date is the oldest.
func withRecord(origin schema.Origin, address string, r record) schema.Origin {
	if origin = origin.From(address, r.String()); len(origin.Sources) <= maxRecords {
		return origin
	}
	for _, other := range slices.Sorted(maps.Keys(origin.Sources)) {
		if other != address && strings.HasPrefix(other, "postgres://") {
			delete(origin.Sources, other)
			break
		}
	}
	return origin
}

// isEarlierAddress reports whether a record that lies under another address is this source's: the table was renamed, the server
// has another name, or the user has moved the checkpoint.
func (s *Source) isEarlierAddress(address string, r *record) bool {
	server, name, _ := strings.Cut(address, "#")
	sameTable := slices.ContainsFunc(s.identities, func(id identity) bool { return id.Table != "" && id.Table == r.Table })
	sameName := strings.HasSuffix(s.address, "#"+name)
	if sameTable && (sameName || s.relation.name != "" && !strings.HasPrefix(name, "query-")) {
		return true
	}
	w := lastHeader(s.from)
	return w != nil && w.Lineage != nil && w.Lineage.Server == server && sameName
}
