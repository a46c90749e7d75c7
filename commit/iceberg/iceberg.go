// Package iceberg is the COPY job's target for Iceberg tables of format v2.
//
// Every commit is planned against one reading of the table, adds a snapshot, and applies only if the table is still as
// it was read. What Lakeload must remember about a table (tokens, checkpoints, undone streams) is kept in the table's
// properties, which no engine's clean-up touches. See docs/iceberg.md.
package iceberg

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/catalog"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/parquet/encode"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/staging"
)

// Capabilities are those of every Iceberg target.
var Capabilities = commit.Capabilities{
	Kind: option.Iceberg, Snapshots: true, Rollback: true, Maintenance: true, Properties: true, AdoptsFiles: true, JoinsInProcess: true,
}

// lake is a catalog and its tables.
type lake struct {
	catalog catalog.Catalog
	limits  *resource.Limits
}

// Open opens a catalog.
func Open(ctx context.Context, config catalog.Config, limits *resource.Limits) (commit.Target, error) {
	opened, err := catalog.Open(ctx, config)
	if err != nil {
		return nil, err
	}
	return New(opened, limits), nil
}

// New returns the target for a catalog that is open, which it closes.
func New(opened catalog.Catalog, limits *resource.Limits) commit.Target {
	return &lake{catalog: opened, limits: limits}
}

func (l *lake) Identity() string { return l.catalog.Identity() }

func (l *lake) Close() error { return l.catalog.Close() }

func (l *lake) Tables(ctx context.Context) ([]string, error) {
	names, err := l.catalog.Tables(ctx)
	names = slices.DeleteFunc(names, isScratch)
	slices.Sort(names)
	return slices.Compact(names), err
}

func (l *lake) Describe(ctx context.Context, name string) (*commit.Table, error) {
	t, err := l.load(ctx, name)
	if err != nil {
		return nil, err
	}
	return t.describe(), nil
}

func (l *lake) Storage(ctx context.Context, described *commit.Table) (staging.Storage, error) {
	name, draft, err := draftOf(described)
	if err != nil {
		return nil, err
	}
	return l.catalog.Storage(ctx, name, draft)
}

// newTableProperties keep a table that takes many small commits quick to read and to commit to.
func newTableProperties() map[string]string {
	return map[string]string{
		metadata.ManifestMergeEnabled: "true", metadata.DeleteAfterCommit: "true", metadata.PreviousVersionsMax: "20",
		"write.parquet.compression-codec": "zstd", encode.DeltaProperty: "true",
	}
}

func (l *lake) PlanTable(ctx context.Context, tableName string, columns schema.Schema, partitionBy string) (_ *commit.Table, err error) {
	if err := columns.Validate(); err != nil {
		return nil, err
	}
	planned := &commit.Table{Name: tableName, Schema: numbered(columns), Properties: newTableProperties()}
	if planned.Partition, err = partition.ParseSpec(partitionBy, planned.Schema); err != nil {
		return nil, err
	}
	if err := metadata.CheckNames(nil, planned.Schema, []*metadata.Spec{{Spec: planned.Partition}}); err != nil {
		return nil, err
	}
	name, draft, err := draftOf(planned)
	if err != nil {
		return nil, err
	}
	if draft, err = l.place(ctx, name, draft); err != nil {
		return nil, err
	}
	planned.UUID, planned.Location, planned.Properties = draft.UUID, draft.Location, draft.Properties
	t, _, err := l.plannedTable(ctx, planned)
	if err != nil {
		return nil, err
	}
	return t.describe(), nil
}

// numbered gives columns the ids of a new table, and drops what only another kind of target can say of them.
func numbered(columns schema.Schema) schema.Schema {
	fresh := columns.Clone()
	fresh.Walk(func(_ string, field *schema.Field) { field.ID, field.Native, field.HasDefault = 0, "", false })
	return fresh.AssignIDs(0)
}

func draftOf(described *commit.Table) (catalog.Name, catalog.Draft, error) {
	draft := catalog.Draft{
		UUID: described.UUID, Location: described.Location, Spec: &metadata.Spec{Spec: described.Partition}, Properties: described.Properties,
	}
	name, err := parseName(described.Name)
	if err == nil {
		draft.Schema, err = metadata.NewSchema(0, described.Schema, nil)
	}
	return name, draft, err
}

// plannedTable returns a planned table as it will be, and the updates that create it.
func (l *lake) plannedTable(ctx context.Context, planned *commit.Table) (*table, []metadata.Update, error) {
	name, draft, err := draftOf(planned)
	if err != nil {
		return nil, nil, err
	}
	storage, err := l.catalog.Storage(ctx, name, draft)
	if err != nil {
		return nil, nil, err
	}
	updates := metadata.Create(draft.UUID, draft.Location, draft.Schema, planned.Schema.MaxID(), draft.Spec)
	properties := map[string]string{}
	maps.Copy(properties, draft.Properties)
	if origins, err := encodeOrigins(planned.Schema); err != nil {
		return nil, nil, err
	} else if origins != "" {
		properties[originsProperty] = origins
	}
	updates = append(updates, metadata.ChangeProperties(properties, nil)...)
	created, err := metadata.Empty().Apply(updates, 0)
	if err != nil {
		return nil, nil, err
	}
	t, err := l.newTable(name, &catalog.Table{Table: created, Storage: storage})
	return t, updates, err
}

func (l *lake) CreateTable(ctx context.Context, planned *commit.Table) error {
	// No load could write to a table whose properties the encoder refuses.
	if _, err := encode.NewLayout(planned.Schema, planned.Properties, l.limits); err != nil {
		return err
	}
	t, updates, err := l.plannedTable(ctx, planned)
	if err != nil {
		return err
	}
	sent := false
	err = persist(ctx, func() error {
		existing, err := l.catalog.Load(ctx, t.name)
		switch {
		case errors.Is(err, catalog.ErrNoTable):
			sent = true
			return l.catalog.Commit(ctx, catalog.Commit{Name: t.name, Requirements: metadata.RequireAbsent(), Updates: updates})
		case err == nil && (!sent || existing.UUID != t.UUID):
			return fault.New(fault.AlreadyExists, "table %s exists already", t.name)
		default:
			return err
		}
	})
	return unknownIf(sent, err, "see whether loader table show finds the table")
}
