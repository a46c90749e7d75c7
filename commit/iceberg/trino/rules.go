package trino

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/internal/foldsql"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// StagedSchema is that of the table over the staged files. Its columns are named by their ids, so that none of the
// table's names can meet one of ours.
func StagedSchema(columns schema.Schema) schema.Schema {
	staged := datafile.KeyedSchema(columns)
	for i := range staged {
		staged[i].Name = stagedName(staged[i].ID)
	}
	return staged
}

func stagedName(id int) string {
	switch id {
	case datafile.MarkID:
		return "mark"
	case datafile.SequenceID:
		return "sequence_number"
	case datafile.SlotID:
		return "slot"
	case datafile.RowID:
		return "row_in_slot"
	case datafile.OmittedID:
		return "omitted"
	default:
		return fmt.Sprint("_lakeload_c", id) // Trino skips row groups by name, so this must be none of the user's.
	}
}

// rules spell the UPSERT's rules as SQL, for a winner s and the table's row t. They mirror those of package merge.
type rules struct {
	spec    *commit.Spec
	columns schema.Schema
	// highestMark is at least that of every staged row, and repeats says that a key may be staged twice.
	highestMark rows.Mark
	repeats     bool
	nullKeys    []int
}

const (
	matched = `t."$path" IS NOT NULL`
	deletes = "s.mark <> 0"
	// latestFirst is the reverse of input order.
	latestFirst = "sequence_number DESC, slot DESC, row_in_slot DESC"
)

func incoming(id int) string { return "s." + stagedName(id) }

func (r rules) field(id int) schema.Field { return r.columns[r.columns.IndexOfID(id)] }

func (r rules) stored(id int) string { return "t." + identifier(r.field(id).Name) }

func (r rules) eachKey(separator string, spell func(id int) string) string {
	parts := make([]string, len(r.spec.Keys))
	for i, id := range r.spec.Keys {
		parts[i] = spell(id)
	}
	return strings.Join(parts, separator)
}

// sameKey keeps Trino from skipping files by the bounds of two types: it fails on those of a fixed,
// and Iceberg's Java library orders UUIDs otherwise than Parquet does.
func (r rules) sameKey() string {
	return r.eachKey(" AND ", func(id int) string {
		kind := r.field(id).Type.Kind
		asText := func(value string) string {
			if kind == schema.Fixed || kind == schema.UUID || kind == schema.Binary {
				return "to_hex(CAST(" + value + " AS varbinary))"
			}
			return "CAST(" + value + " AS varchar)"
		}
		switch {
		case slices.Contains(r.nullKeys, id): // IS NOT DISTINCT FROM would make it a cross join.
			return fmt.Sprintf("coalesce('=' || %s, '') = coalesce('=' || %s, '')", asText(r.stored(id)), asText(incoming(id)))
		case kind == schema.Fixed, kind == schema.UUID:
			return asText(r.stored(id)) + " = " + asText(incoming(id))
		default:
			return r.stored(id) + " = " + incoming(id)
		}
	})
}

// ranked makes an order value compare as it does everywhere else: a UUID by its bytes, and -0.0 as 0.0.
func (r rules) ranked(value string) string {
	switch r.field(r.spec.OrderBy).Type.Kind {
	case schema.UUID:
		return "CAST(" + value + " AS varbinary)"
	case schema.Float, schema.Double:
		return "(" + value + " + 0e0)"
	default:
		return value
	}
}

func (r rules) fold() foldsql.Fold {
	fold := foldsql.Fold{
		Spec: r.spec, Name: stagedName, Place: []string{"sequence_number", "slot", "row_in_slot"}, Ranked: r.ranked, Loses: r.loses, Repeats: r.repeats,
	}
	for _, field := range r.columns {
		fold.Columns = append(fold.Columns, field.ID)
	}
	return fold
}

// winners selects one staged row for each key. Its column voids says that the key had a tombstone.
func (r rules) winners(staged string) string {
	if !r.repeats || r.spec.Folds() {
		return "(" + r.fold().Winners(staged) + ") s"
	}
	byKey, order := "PARTITION BY "+r.eachKey(", ", stagedName), latestFirst
	if r.spec.OrderBy != 0 {
		order = r.ranked(stagedName(r.spec.OrderBy)) + " DESC, " + order
	}
	contenders := "SELECT *, false AS voids FROM " + staged
	if r.highestMark == rows.Tombstone {
		// The last tombstone stays in, but loses to any row after it.
		isTombstone := fmt.Sprintf("mark = %d", rows.Tombstone)
		contenders = fmt.Sprintf(`SELECT * FROM (SELECT *, bool_or(%[1]s) OVER (%[2]s) AS voids,
  count_if(%[1]s) OVER (%[2]s ORDER BY %[3]s ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS later_tombstones
  FROM %[4]s) WHERE later_tombstones = 0`, isTombstone, byKey, latestFirst, staged)
		order = isTombstone + ", " + order
	}
	return fmt.Sprintf("(SELECT * FROM (SELECT *, row_number() OVER (%s ORDER BY %s) AS place FROM (%s)) WHERE place = 1) s", byKey, order, contenders)
}

// loses says that the table's row beats an order value. No value is less than a stored NULL or NaN, so those never do.
func (r rules) loses(value string) string {
	condition := r.ranked(value) + " < " + r.ranked(r.stored(r.spec.OrderBy))
	if r.spec.OnlyTombstones {
		condition += " AND " + r.wasLive()
	}
	return "coalesce(" + condition + ", false)"
}

// wins is never NULL, and is true without a match.
func (r rules) wins() string {
	if r.spec.OrderBy == 0 {
		return "true"
	}
	return "(s.voids OR NOT " + r.loses(incoming(r.spec.OrderBy)) + ")"
}

// removes says that a winner leaves no row for its key.
func (r rules) removes() string {
	if !r.mayRemove() {
		return "false"
	}
	return deletes
}

func (r rules) mayRemove() bool { return r.highestMark != rows.Put && r.spec.SoftDelete == 0 }

// wasLive says that a matched row was not soft-deleted already.
func (r rules) wasLive() string {
	if r.spec.SoftDelete == 0 {
		return "true"
	}
	return "NOT coalesce(" + r.stored(r.spec.SoftDelete) + ", false)"
}

// inserted is a column's value in a row for a new key.
func (r rules) inserted(id int) string {
	if id == r.spec.SoftDelete {
		return "(" + deletes + ")"
	}
	return incoming(id)
}

// updated is a column's value in a matched row that stays.
func (r rules) updated(id int) string {
	var takes string
	switch spec := r.spec; {
	case id == spec.SoftDelete, slices.Contains(spec.Keys, id):
		return r.inserted(id)
	case spec.Folds():
		fold := r.fold()
		takes = fold.Fresh("s") + " OR " + fold.Replaces("s", id)
	case spec.Updates(id):
		return incoming(id)
	case r.highestMark == rows.Tombstone:
		takes = "s.voids"
	default:
		return r.stored(id)
	}
	return fmt.Sprintf("IF(%s, %s, %s)", takes, incoming(id), r.stored(id))
}

// lacking is the id of a required column that a winner would leave NULL, or else NULL.
func (r rules) lacking() string {
	var cases strings.Builder
	for _, field := range r.columns {
		if id := field.ID; field.Required && id != r.spec.SoftDelete && !slices.Contains(r.spec.Keys, id) {
			fmt.Fprintf(&cases, " WHEN IF(%s, %s, %s) IS NULL THEN %d", matched, r.updated(id), r.inserted(id), id)
		}
	}
	return fmt.Sprintf("CASE WHEN %s OR NOT %s THEN CAST(NULL AS integer)%s END", r.removes(), r.wins(), &cases)
}

func (r rules) merge(table, staged string) string {
	var sets, values []string
	for _, field := range r.columns {
		sets, values = append(sets, identifier(field.Name)+" = "+r.updated(field.ID)), append(values, r.inserted(field.ID))
	}
	sql := fmt.Sprintf("MERGE INTO %s t USING %s ON %s", table, r.winners(staged), r.sameKey())
	// With this clause Trino reads every column of the table, whether or not a row meets it.
	if r.mayRemove() {
		sql += fmt.Sprintf("\nWHEN MATCHED AND %s AND %s THEN DELETE", r.wins(), deletes)
	}
	return sql + fmt.Sprintf("\nWHEN MATCHED AND %s THEN UPDATE SET %s\nWHEN NOT MATCHED AND NOT %s THEN INSERT VALUES (%s)",
		r.wins(), strings.Join(sets, ", "), r.removes(), strings.Join(values, ", "))
}
