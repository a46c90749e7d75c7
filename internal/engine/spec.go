package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// asGiven matches names loosely, as for any input, but leaves the names of new columns alone.
var asGiven = schema.Naming{Keep: true}

// buildSpec turns options into the spec of a stream on a table, which is nil if it does not exist yet.
func buildSpec(ctx context.Context, into commit.Target, table *commit.Table, options StreamOptions) (*commit.Spec, error) {
	spec := &commit.Spec{Operation: options.Operation, Create: table == nil, MergeMode: options.MergeMode, Dynamic: options.Dynamic}
	columns, err := streamColumns(table, options)
	if err == nil {
		columns, err = withHashed(columns, options)
	}
	if err == nil && table != nil {
		err = checkStaysHashed(table, columns)
	}
	if err != nil {
		return nil, err
	}
	if spec.Create {
		if table, err = into.PlanTable(ctx, options.Table, columns, options.PartitionBy); err != nil {
			return nil, err
		}
		columns = table.Schema
	} else if err := checkPartitionBy(table, columns, options.PartitionBy); err != nil {
		return nil, err
	}
	spec.Table, spec.Schema = *table, columns.AssignIDs(table.LastFieldID)
	spec.Table.Head, spec.AsUpsert, spec.Mirrored = nil, options.AsUpsert, options.Mirrored
	spec.NullKeys, spec.Seen = options.NullKeys == "match", commit.Union(nil, options.Seen)
	spec.OnlyTombstones = options.OnlyTombstones && options.SoftDelete != "" && options.OrderBy != ""
	if options.Dynamic && !table.Partitioned {
		return nil, fault.New(fault.Usage, "--dynamic replaces partitions, but table %s has none", table.Name).
			WithHint("leave it out to replace the whole table")
	}
	if len(options.PartitionSpecs) > 0 {
		if spec.Filter, err = partition.ParseFilter(options.PartitionSpecs, spec.Schema); err != nil {
			return nil, err
		}
	}
	if err := bindColumns(spec, options); err != nil {
		return nil, err
	}
	if bindMissing(spec, options); options.Resolved {
		return spec, nil
	}
	return spec, checkComparedHaveTypes(spec)
}

// streamColumns returns the table's columns with those that the stream adds, which have no ids yet.
func streamColumns(table *commit.Table, options StreamOptions) (columns schema.Schema, err error) {
	switch {
	case table != nil && options.Resolved:
		columns = options.Schema
	case table != nil:
		if columns, err = asGiven.Merge(withFirstTypes(table, options), table.Writable(options.Schema), options.Evolve); err != nil {
			return nil, err
		}
	case len(options.Schema) == 0:
		return nil, fault.New(fault.NotFound, "there is no table %s", options.Table).WithHint("give --schema to create it").About("schema")
	default:
		columns = options.Schema.Clone()
		columns.Walk(func(_ string, field *schema.Field) { field.ID = 0 })
	}
	if options.SoftDelete != "" && (table == nil || options.Evolve) {
		flag := schema.Schema{{Name: options.SoftDelete, Type: schema.Of(schema.Boolean)}}
		if columns, err = asGiven.Merge(columns, flag, true); err != nil {
			return nil, err
		}
	}
	return columns.AwaitClaims(), columns.Validate()
}

// checkPartitionBy lets the command that created a table run again, and stops one that expects another layout.
func checkPartitionBy(table *commit.Table, columns schema.Schema, partitionBy string) error {
	if partitionBy == "" {
		return nil
	}
	wanted, err := partition.ParseSpec(partitionBy, columns)
	if err != nil {
		return err
	}
	current := slices.DeleteFunc(slices.Clone(table.Partition.Fields), func(f partition.Field) bool { return f.Transform == "void" })
	if slices.EqualFunc(wanted.Fields, current, func(a, b partition.Field) bool { return a.SourceID == b.SourceID && a.Transform == b.Transform }) {
		return nil
	}
	return fault.New(fault.SchemaMismatch, "table %s exists, and is not partitioned by %s", table.Name, partitionBy).
		WithHint("leave out --partition-by, which applies only to a new table")
}

// columnFinder looks up the columns that options name, and keeps its first error.
type columnFinder struct {
	columns schema.Schema
	matcher *schema.Matcher
	// table is nil if it is new.
	table *commit.Table
	err   error
}

// id returns the field id of a column whose kind is one that the role allows, or 0 for no name.
func (f *columnFinder) id(role, name string, allows func(schema.Kind) bool) int {
	if name == "" || f.err != nil {
		return 0
	}
	index, err := f.matcher.Find(name)
	switch {
	case err != nil:
		f.err = err
	case index < 0:
		names := f.columns.Names()
		f.err = fault.New(fault.SchemaMismatch, "the %s %q is not a column of the table", role, name).
			WithHint("its columns are %s", strings.Join(names[:min(len(names), 30)], ", "))
	case !allows(f.columns[index].Type.Kind):
		f.err = fault.New(fault.SchemaMismatch, "column %q is of type %s, which a %s cannot be", name, f.columns[index].Type, role).
			WithHint("choose another column, or %s", f.retype(f.columns[index], allows))
	default:
		return f.columns[index].ID
	}
	return 0
}

// retype says how a column can get a type that its role allows.
func (f *columnFinder) retype(column schema.Field, allows func(schema.Kind) bool) string {
	to := "string"
	if !allows(schema.String) {
		to = "boolean"
	} else if allows(schema.Decimal) && !column.Type.Kind.Nested() {
		to = "decimal(38,9)"
	}
	if f.table == nil || f.table.Schema.IndexOfID(column.ID) < 0 {
		return "give it another type, as with --type " + shell.Join(column.Name+"="+to)
	}
	return "change its type with: " + shell.Join("loader", "table", "alter", f.table.Name, "--retype", column.Name+"="+to)
}

func (f *columnFinder) ids(role string, names []string, allows func(schema.Kind) bool) []int {
	var ids []int
	for _, name := range names {
		if name == "" && f.err == nil {
			f.err = fault.New(fault.Usage, "a %s has no name", role)
		}
		if id := f.id(role, name, allows); !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

func bindColumns(spec *commit.Spec, options StreamOptions) error {
	find := &columnFinder{columns: spec.Schema, matcher: asGiven.Matcher(spec.Schema)}
	if !spec.Create {
		find.table = &spec.Table
	}
	// Floats are no keys: NaN differs from itself, and 0 equals -0.
	spec.Keys = find.ids("record key", options.RecordKeys, func(k schema.Kind) bool { return !k.Nested() && k != schema.Float && k != schema.Double })
	spec.OrderBy = find.id("column to order by", options.OrderBy, func(k schema.Kind) bool { return !k.Nested() })
	spec.SoftDelete = find.id("soft-delete column", options.SoftDelete, func(k schema.Kind) bool { return k == schema.Boolean })
	spec.UpdateColumns = find.ids("column to update", options.UpdateColumns, func(schema.Kind) bool { return true })
	if len(spec.UpdateColumns) > 0 && spec.OrderBy != 0 && !slices.Contains(spec.UpdateColumns, spec.OrderBy) {
		spec.UpdateColumns = append(spec.UpdateColumns, spec.OrderBy)
	}
	if len(options.ReplaceValues) > 0 {
		column := find.id("file column", options.ReplaceColumn, func(k schema.Kind) bool { return k == schema.String })
		spec.Replace = &commit.Replace{Column: column, Values: options.ReplaceValues}
	}
	if spec.SoftDelete != 0 && (spec.SoftDelete == spec.OrderBy || slices.Contains(spec.Keys, spec.SoftDelete)) {
		return fault.New(fault.Usage, "the soft-delete column %q cannot also be a key or the column to order by", options.SoftDelete)
	}
	return find.err
}
