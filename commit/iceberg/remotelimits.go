package iceberg

import (
	"context"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/manifest"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// checkSuitsTrino refuses a table that Trino would join wrongly without an error. Its files may be of any past schema.
func checkSuitsTrino(t *table, spec *commit.Spec) error {
	for _, past := range t.Schemas {
		columns, err := past.Columns()
		if err != nil {
			return err
		}
		if name := floatPartition(t, columns); name != "" {
			return errUnsuited("%s is or was partitioned by the floating-point column %q, whose infinities and -0.0 Trino takes for 0", t.place(), name)
		}
		if name := reusedKeyName(t, spec, columns); name != "" && t.Head() != nil {
			return errUnsuited("another column of %s once had the name %q, so Trino could miss its matches", t.place(), name)
		}
		if name := widenedBloomKey(t, spec, columns); name != "" && t.Head() != nil {
			return errUnsuited("column %q of %s has Bloom filters and was once an int, so Trino could miss its matches", name, t.place())
		}
	}
	return nil
}

// checkNoEqualityDeletes reads the manifests, since a snapshot's summary need not count them. then is the user's next
// step, once they have been applied.
func checkNoEqualityDeletes(ctx context.Context, t *table, spec *commit.Spec, then string) error {
	if spec.Operation != commit.Upsert {
		return nil
	}
	head, err := t.contents(ctx, t.Head())
	if err != nil {
		return err
	}
	return t.readManifests(ctx, head.manifestsOf(manifest.Deletes), func(_ *manifest.File, entry *manifest.Entry) error {
		if entry.Content != datafile.EqualityDeletes {
			return nil
		}
		return fault.New(fault.Unsupported, "%s has equality deletes, on which Trino's MERGE fails", t.place()).
			WithHint("apply them with `loader table maintain %s`, then %s", shell.Join(spec.Table.Name), then)
	})
}

func errUnsuited(format string, args ...any) error {
	return fault.New(fault.Unsupported, format, args...).WithHint("load without --engine")
}

// floatPartition names a float or double that any spec partitions by. Trino would change its value in the rows that it
// copies, and put their delete files in a partition where other engines do not apply them.
func floatPartition(t *table, columns schema.Schema) (name string) {
	columns.Walk(func(path string, column *schema.Field) {
		if kind := column.Type.Kind; kind != schema.Float && kind != schema.Double {
			return
		}
		for _, spec := range t.Specs {
			if slices.ContainsFunc(spec.Fields, func(f partition.Field) bool { return f.SourceID == column.ID && f.Transform == partition.Identity }) {
				name = path
			}
		}
	})
	return name
}

// reusedKeyName names a column of the join whose name was another's. Trino skips row groups by name and not by id, so it
// could miss a match in an older file, and the key would be doubled.
func reusedKeyName(t *table, spec *commit.Spec, past schema.Schema) string {
	for _, column := range t.columns {
		namesake := func(other schema.Field) bool {
			return other.ID != column.ID && strings.EqualFold(other.Name, column.Name)
		}
		if joinsOn(spec, column.ID) && slices.ContainsFunc(past, namesake) {
			return column.Name
		}
	}
	return ""
}

// widenedBloomKey names a column of the join whose older files may have Bloom filters of a narrower type. Trino hashes
// what it looks for as the present type, so it would skip row groups that hold it.
func widenedBloomKey(t *table, spec *commit.Spec, past schema.Schema) string {
	for _, column := range t.columns {
		wasInt := func(then schema.Field) bool { return then.ID == column.ID && then.Type.Kind == schema.Int }
		_, filtered := t.Properties["write.parquet.bloom-filter-enabled.column."+column.Name]
		if filtered && joinsOn(spec, column.ID) && column.Type.Kind == schema.Long && slices.ContainsFunc(past, wasInt) {
			return column.Name
		}
	}
	return ""
}

func joinsOn(spec *commit.Spec, columnID int) bool {
	return slices.Contains(spec.Keys, columnID) || spec.Replace != nil && spec.Replace.Column == columnID
}
