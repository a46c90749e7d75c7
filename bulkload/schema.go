package bulkload

import (
	"maps"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// Schema is a table's columns, in order.
type Schema []Column

// Column is one column of a table.
type Column struct {
	Name string
	// Type is an Iceberg type, such as "long", "decimal(12,2)" or "list<struct<sku string, n int not null>>".
	// The usual SQL names are understood too.
	Type     string
	Required bool
	Doc      string

	// ID is the Iceberg field id. It is set in what Lakeload returns, and ignored in what it is given.
	ID int
	// HasDefault says that a PostgreSQL table fills the column in for a row that lacks it.
	HasDefault bool
	// NativeType is a PostgreSQL column's own type, such as "jsonb".
	NativeType string
}

// ParseSchema reads a column list such as "id long not null, amount decimal(12,2)".
func ParseSchema(text string) (Schema, error) {
	parsed, err := schema.Parse(text)
	if err != nil {
		return nil, public(err)
	}
	return publicSchema(parsed), nil
}

// SchemaFromArrow returns the columns that hold batches of an Arrow schema exactly.
func SchemaFromArrow(from *arrow.Schema) (Schema, error) {
	converted, err := convert.SchemaFromArrow(from)
	if err != nil {
		return nil, public(err)
	}
	return publicSchema(converted.Settle()), nil
}

// Arrow returns the Arrow schema that has exactly these columns' types.
func (s Schema) Arrow() (*arrow.Schema, error) {
	columns, err := s.resolve()
	if err != nil {
		return nil, public(err)
	}
	return convert.SchemaToArrow(columns), nil
}

func (s Schema) resolve() (schema.Schema, error) {
	var columns schema.Schema
	for _, column := range s {
		parsed, err := schema.ParseType(column.Type)
		if err != nil {
			return nil, fault.From(err).At("column " + column.Name)
		}
		columns = append(columns, schema.Field{Name: column.Name, Type: parsed, Required: column.Required, Doc: column.Doc})
	}
	return columns, nil
}

func publicSchema(columns schema.Schema) Schema {
	converted := make(Schema, len(columns))
	for i, field := range columns {
		converted[i] = Column{
			Name: field.Name, Type: field.Type.String(), Required: field.Required, Doc: field.Doc,
			ID: field.ID, HasDefault: field.HasDefault, NativeType: field.Native,
		}
	}
	return converted
}

// Table is a table's metadata.
type Table struct {
	// Name is NAMESPACE.NAME.
	Name string
	// UUID tells the table from an earlier or later one of the same name.
	UUID string
	// Location is an Iceberg table's folder.
	Location string
	// Schema leaves out virtual, hidden and generated columns.
	Schema Schema
	// PartitionBy is an Iceberg table's partitioning, in the form that StreamOptions takes.
	PartitionBy string
	Properties  map[string]string
}

func publicTable(table *commit.Table) Table {
	return Table{
		Name: table.Name, UUID: table.UUID, Location: table.Location, Schema: publicSchema(table.Schema),
		PartitionBy: table.Partition.Text(table.Schema), Properties: maps.Clone(table.Properties),
	}
}
