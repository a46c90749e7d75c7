package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// TableEdits are the changes of table alter.
type TableEdits struct {
	Columns schema.Edits
	// PartitionBy is nil to keep the partitioning, and empty for none.
	PartitionBy *string
	Properties  map[string]string
}

// Altered is the outcome of AlterTable.
type Altered struct {
	// Changed is false if the table was as it was asked to be. Nothing was committed then.
	Changed       bool            `json:"changed"`
	SchemaChanges []schema.Change `json:"schema_changes"`
	// PartitionBy and Properties are set as far as they changed.
	PartitionBy *string           `json:"partition_by,omitempty"`
	Properties  map[string]string `json:"-"`
}

// AlterTable changes a table's columns, partitioning and properties in one commit, or refuses if a value would change.
func (c *Client) AlterTable(ctx context.Context, name string, edits TableEdits) (Altered, error) {
	if err := c.checkEdits(name, edits); err != nil {
		return Altered{}, err
	}
	table, err := c.Table(ctx, name)
	if err != nil {
		return Altered{}, err
	}
	wanted := commit.Alteration{Table: *table, Properties: maps.Clone(edits.Properties)}
	if wanted.Schema, err = edits.Columns.Apply(table.Schema); err != nil {
		return Altered{}, err
	}
	if err := checkStaysHashed(table, wanted.Schema); err != nil {
		return Altered{}, err
	}
	maps.DeleteFunc(wanted.Properties, func(key, value string) bool {
		current, found := table.Properties[key]
		return found && current == value
	})
	if edits.PartitionBy != nil {
		numbered := wanted.Schema.AssignIDs(table.LastFieldID)
		spec, err := partition.ParseSpec(*edits.PartitionBy, numbered)
		if err != nil {
			return Altered{}, err
		}
		if text := spec.Text(numbered); text != table.Partition.Text(numbered) {
			wanted.PartitionBy = &text
		}
	}
	altered := Altered{SchemaChanges: []schema.Change{}, PartitionBy: wanted.PartitionBy, Properties: wanted.Properties}
	if altered.Changed = wanted.PartitionBy != nil || len(wanted.Properties) > 0 || !sameColumns(table.Schema, wanted.Schema); !altered.Changed {
		return altered, nil
	}
	into, err := c.openTarget(ctx, change)
	if err != nil {
		return Altered{}, err
	}
	changes, err := into.Alter(ctx, wanted)
	if err != nil {
		return Altered{}, err
	}
	altered.SchemaChanges = append(altered.SchemaChanges, changes...)
	return altered, nil
}

func (c *Client) checkEdits(name string, edits TableEdits) error {
	switch {
	case edits.PartitionBy != nil && !c.driver.AdoptsFiles:
		return c.errUnsupported("--partition-by")
	case len(edits.Properties) > 0 && !c.driver.Properties:
		return c.errUnsupported("--property")
	case edits.Columns.Empty() && edits.PartitionBy == nil && len(edits.Properties) == 0:
		return fault.New(fault.Usage, "no change is named").
			WithHint("give --add-column, --drop-column, --rename-column, --retype, --partition-by or --property")
	}
	return c.checkUsersTable(name)
}

// sameColumns also compares what Schema.Equal leaves out: a retype may change only the native type, or make a guess declared.
func sameColumns(a, b schema.Schema) bool {
	return a.Equal(b) && slices.EqualFunc(a, b, func(x, y schema.Field) bool {
		return x.Native == y.Native && x.Origin.Equal(y.Origin) && sameColumns(x.Type.Fields, y.Type.Fields)
	})
}
