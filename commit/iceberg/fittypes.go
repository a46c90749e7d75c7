package iceberg

import (
	"cmp"
	"slices"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// fitType settles a field whose type is not the same in the stream and the table. known is nil if the stream adds it.
// It only chooses a type. Whether each value converts exactly is found when the files are written again.
func (f *fitter) fitType(staged, known, column *schema.Field, path string) *fault.Error {
	asked := known != nil && ownType(known.Type) != ownType(staged.Type)
	// A rival has declared the type.
	declared := known != nil && known.Origin.Guessed && !column.Origin.Guessed
	switch from, to := staged.Type, column.Type; {
	case asked && (f.altering || f.replacing || ownType(known.Type) == ownType(to) && !declared):
		f.presumedEmpty[column.ID] = known.Origin.Untyped && !f.altering
		f.takeType(column, from)
	case f.altering && known != nil:
	case staged.Origin.Untyped, staged.Origin.Fieldless && (to.Kind == schema.Struct || to.Kind == schema.Map):
		f.converted[staged.ID] = true
	case column.Origin.Untyped, column.Origin.Fieldless && (from.Kind == schema.Struct || from.Kind == schema.Map):
		f.presumedEmpty[column.ID] = column.Origin.Untyped
		f.takeType(column, from)
	case from.WidensTo(to):
		staged.Type = to
	case to.WidensTo(from) && !f.rival:
		column.Type = from
	default:
		common, sameKind := grown(from, to)
		// A type that a rival has declared stays, unless it was declared already when the stream set out to change it.
		mayGrow := !f.rival && (column.Origin.Guessed && (staged.Origin.Guessed || asked) || asked && !known.Origin.Guessed)
		switch {
		case mayGrow && sameKind:
			column.Type = common
		case mayGrow && asked && from.Kind == schema.String && !to.Kind.Nested():
			column.Type = from
		// What was staged in a column without a type is text, which a rival's guess must not read as something else.
		case known == nil && (!sameKind || !common.Equal(to)), known != nil && known.Origin.Untyped && from.Kind == schema.String:
			return mismatch("its column %q is %s, while the stream's is %s", path, to, from)
		}
		if !from.Equal(column.Type) {
			f.converted[staged.ID] = true
		}
	}
	return nil
}

func (f *fitter) takeType(column *schema.Field, staged schema.Type) {
	column.Type = staged
	column.Type.Fields = f.newFields(staged.Fields)
}

// grown returns the type that two numbers, or a date and a timestamp, both grow to.
func grown(a, b schema.Type) (common schema.Type, sameKind bool) {
	both := func(kinds ...schema.Kind) bool {
		return slices.Contains(kinds, a.Kind) && slices.Contains(kinds, b.Kind)
	}
	if both(schema.Date, schema.Timestamp) {
		return schema.Of(schema.Timestamp), true
	}
	if !both(schema.Int, schema.Long, schema.Float, schema.Double, schema.Decimal) {
		return common, false
	}
	// Where the types alone promise no exact one, the values may still fit this.
	switch common, direct := schema.Unify([]schema.Type{a, b}, nil, nil); {
	case direct:
		return common, true
	case a.Kind == schema.Decimal || b.Kind == schema.Decimal:
		return schema.DecimalOf(schema.MaxPrecision, max(a.Scale, b.Scale)), true
	default:
		return schema.Of(schema.Double), true
	}
}

// mergedOrigin returns what the table remembers of a field after the commit.
func mergedOrigin(staged, known, column *schema.Field) schema.Origin {
	ours, theirs := staged.Origin, column.Origin
	var merged schema.Origin
	if known != nil {
		merged = ours.Rebase(known.Origin, theirs)
		merged.Untyped = merged.Untyped && ours.Untyped
	} else {
		merged = ours.Rebase(schema.Origin{}, theirs)
		merged.InputName, merged.Unclaimed = cmp.Or(theirs.InputName, ours.InputName), theirs.Unclaimed && ours.InputName == ""
		merged.Untyped, merged.Guessed = ours.Untyped && theirs.Untyped, theirs.Guessed && (ours.Guessed || !theirs.Untyped)
	}
	hollow := func(o schema.Origin) bool { return o.Fieldless || o.Untyped }
	merged.Fieldless = merged.Fieldless && hollow(ours) && (hollow(theirs) || known != nil && known.Origin.Equal(theirs))
	return merged
}

// checkRoles refuses a rival's change of type after which a column cannot play its part in the stream.
func (f *fitter) checkRoles(spec *commit.Spec, t *table) *fault.Error {
	for _, staged := range f.staged {
		if !f.converted[staged.ID] {
			continue
		}
		to := f.columns[f.columns.IndexOfID(f.ids[staged.ID])].Type
		unfit := staged.ID == spec.SoftDelete || spec.Replace != nil && staged.ID == spec.Replace.Column
		if slices.Contains(spec.Keys, staged.ID) {
			unfit = to.Kind.Nested() || to.Kind == schema.Float || to.Kind == schema.Double
		}
		// Numbers and text are not in the same order.
		if _, sameKind := grown(staged.Type, to); staged.ID == spec.OrderBy && !sameKind && (!staged.Origin.Untyped || to.Kind.Nested()) {
			unfit = true
		}
		matched := slices.Contains(spec.Keys, staged.ID) || slices.ContainsFunc(spec.Filter, func(term partition.Term) bool { return term.SourceID == staged.ID })
		if unfit || matched && to.Kind == schema.String && f.hadOtherType(t, staged) {
			return mismatch("its column %q, by which the stream chooses rows, is %s, while the stream's is %s", staged.Name, to, staged.Type)
		}
	}
	return nil
}

// hadOtherType reports whether a string column once had a type that is not the stream's, so that its 1 may now be "1.0".
func (f *fitter) hadOtherType(t *table, staged schema.Field) bool {
	return slices.ContainsFunc(t.Schemas, func(earlier *metadata.Schema) bool {
		columns, _ := earlier.Columns()
		return slices.ContainsFunc(columns, func(column schema.Field) bool {
			return f.lineage.first(column.ID) == f.lineage.first(staged.ID) && column.Type.Kind != schema.String && !column.Type.Equal(staged.Type)
		})
	})
}
