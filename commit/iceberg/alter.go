package iceberg

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/merge"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/parquet/encode"
	"github.com/lakeload/lakeload/internal/sys/scheme"
)

const alterAction = "alter"

// Alter adds a snapshot even if it changes no file, so that the history shows it and a rollback can undo it.
func (l *lake) Alter(ctx context.Context, change commit.Alteration) (changes []schema.Change, err error) {
	first, err := l.loadSame(ctx, &change.Table)
	if err != nil {
		return nil, err
	}
	if err := l.checkProperties(first, change); err != nil {
		return nil, err
	}
	// The commit checks this too, but with a hint for loads.
	if err := metadata.CheckNames(change.Table.Schema, change.Schema.AssignIDs(first.LastColumnID), first.Specs); err != nil {
		return nil, fault.From(err).At(first.place()).WithHint("choose another name")
	}
	producer := newActionProducer(alterAction)
	err = l.commitAction(ctx, first, producer, func(t *table) (d *draft, err error) {
		// Rewritten files follow the new properties.
		settings := metadata.ChangeProperties(change.Properties, nil)
		set, err := l.updated(t, settings)
		if err != nil {
			return nil, err
		}
		if d, changes, err = l.alterDraft(ctx, producer, set, change); err != nil {
			return nil, err
		}
		d.snapshot.Summary[summaryAction] = alterAction
		d.base, d.updates = t, append(settings, d.updates...)
		if change.PartitionBy != nil {
			err = l.repartition(d, *change.PartitionBy)
		}
		return d, err
	})
	return changes, err
}

// repartition comes after the draft's change of columns, since a catalog binds a new spec to the schema in force.
func (l *lake) repartition(d *draft, partitionBy string) (err error) {
	spec, err := partition.ParseSpec(partitionBy, d.table.columns)
	if err != nil {
		return err
	}
	updates := d.table.UseSpec(spec.Fields)
	d.updates = append(d.updates, updates...)
	d.table, err = l.updated(d.table, updates)
	return err
}

// isOurs reports whether a property is one that only Lakeload may write.
func isOurs(property string) bool {
	return strings.HasPrefix(property, "lakeload.") && property != encode.DeltaProperty && property != keepReceiptsProperty
}

// reservedProperties stand for parts of the metadata. They are those of Iceberg's TableProperties.RESERVED_PROPERTIES.
var reservedProperties = []string{
	"format-version", "uuid", "snapshot-count", "current-snapshot-summary", "current-snapshot-id", "current-snapshot-timestamp-ms",
	"current-schema", "default-partition-spec", "default-sort-order",
}

// countProperties are those that other engines parse as numbers, and fail on if they are none.
var countProperties = []string{
	metadata.ManifestMinMergeCount, metadata.ManifestTargetSize, metadata.PreviousVersionsMax, metadata.TargetFileSize,
	metadata.MaxSnapshotAge, metadata.MinSnapshotsToKeep, metadata.MaxRefAge, keepReceiptsProperty,
}

// checkProperties refuses those that are not the user's to set, and values with which no load could write to the table.
func (l *lake) checkProperties(t *table, change commit.Alteration) error {
	if len(change.Properties) == 0 {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(change.Properties)) {
		if err := checkProperty(name, change.Properties[name], t.columns); err != nil {
			return err
		}
	}
	settings := t.settings()
	maps.Copy(settings, change.Properties)
	if _, err := encode.NewLayout(change.Schema.AssignIDs(t.LastColumnID), settings, l.limits); err != nil {
		return err
	}
	_, err := merge.Mode(&commit.Spec{Operation: commit.Upsert}, change.Properties)
	return err
}

func checkProperty(name, value string, columns schema.Schema) error {
	count, notNumber := strconv.ParseInt(value, 10, 64)
	switch {
	case isOurs(name):
		return fault.New(fault.Usage, "the property %s is not one that can be set: Lakeload keeps its records under such names", name).
			WithHint("its settings are %s and %s", keepReceiptsProperty, encode.DeltaProperty)
	case slices.Contains(reservedProperties, name):
		return fault.New(fault.Usage, "Iceberg reserves the property %s", name).WithHint("leave it out")
	case slices.Contains(countProperties, name) && (notNumber != nil || count < 0):
		return fault.New(fault.Usage, "the property %s cannot be %.40q", name, value).WithHint("give it a whole number")
	case slices.Contains([]string{metadata.DataPath, "write.metadata.path", "write.folder-storage.path"}, name) &&
		!scheme.IsRemote(value) && !filepath.IsAbs(value) && !strings.HasPrefix(value, "file:/"):
		return fault.New(fault.Usage, "the property %s is no location", name).WithHint("give it an absolute path or %s", scheme.Remote())
	case name == metadata.NameMappingProperty:
		_, err := metadata.ExtendNameMapping(value, columns)
		return err
	}
	return nil
}
