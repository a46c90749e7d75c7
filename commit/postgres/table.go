package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/pgcopy"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
)

// relation is a table as the catalog has it.
type relation struct {
	name        tableName
	oid         uint32
	databaseOID uint32
	uuid        string
	partitioned bool
	columns     []pgcopy.Column
}

// place names a column in an error.
func (r *relation) place(column string) string {
	return fmt.Sprintf("table %s, column %q", r.name, column)
}

// fieldsOf describes the columns that can be written.
func fieldsOf(columns []pgcopy.Column) (fields schema.Schema) {
	for _, column := range columns {
		if !column.Generated {
			fields = append(fields, column.Field())
		}
	}
	return fields
}

// findTable returns nil for a missing table.
func findTable(ctx context.Context, tx pgx.Tx, name tableName) (*relation, error) {
	table := &relation{name: name}
	var kind string
	err := tx.QueryRow(ctx, `SELECT c.oid, relkind::text, (SELECT oid FROM pg_database WHERE datname = current_database())
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1 AND relname = $2`,
		name.namespace, name.name).Scan(&table.oid, &kind, &table.databaseOID)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil, nil
	case err != nil:
		return nil, err
	case kind != "r" && kind != "p":
		return nil, fault.New(fault.Unsupported, "%s is a view, a foreign table or the like, not a table", name).WithHint("name an ordinary or partitioned table")
	}
	table.partitioned = kind == "p"
	if table.uuid, err = identify(ctx, tx, table); err != nil {
		return nil, err
	}
	table.columns, err = pgcopy.Columns(ctx, tx, table.oid)
	return table, err
}

func (d *database) mustFind(ctx context.Context, tx pgx.Tx, text string) (*relation, error) {
	name, err := parseName(text)
	if err != nil {
		return nil, err
	}
	table, err := findTable(ctx, tx, name)
	if err == nil && table == nil {
		err = fault.New(fault.NotFound, "there is no table %s in %s", name, d.identity).WithHint("see the tables with `loader table list`")
	}
	return table, err
}

func (d *database) Describe(ctx context.Context, name string) (described *commit.Table, err error) {
	err = d.inspect(ctx, func(ctx context.Context, tx pgx.Tx) error {
		table, err := d.mustFind(ctx, tx, name)
		if err != nil {
			return err
		}
		described = &commit.Table{Name: name, UUID: table.uuid, DataLocation: d.staging, LastFieldID: pgcopy.LastFieldID, Partitioned: table.partitioned}
		for _, column := range table.columns {
			if column.Generated {
				described.Generated = append(described.Generated, column.Field())
			}
		}
		if _, described.CreatedKey, err = createdKey(ctx, tx, table); err != nil {
			return err
		}
		described.Schema, described.Seen, err = withOrigins(ctx, tx, table)
		return err
	})
	return described, err
}

func (d *database) Tables(ctx context.Context) (names []string, err error) {
	err = d.inspect(ctx, func(ctx context.Context, tx pgx.Tx) error {
		found, _ := tx.Query(ctx, `SELECT nspname::text, relname::text FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
			WHERE relkind IN ('r', 'p') AND NOT relispartition AND nspname !~ '^pg_' AND nspname <> 'information_schema'
				AND NOT (nspname = 'lakeload' AND relname IN ('format', 'ledger', 'tables', 'checkpoints', 'checkpoint_log'))
			ORDER BY nspname, relname`)
		names, err = pgx.CollectRows(found, func(row pgx.CollectableRow) (string, error) {
			var name tableName
			err := row.Scan(&name.namespace, &name.name)
			return name.String(), err
		})
		return err
	})
	return names, err
}

// Scan reads every column, generated ones too. An error of start or emit is returned as it is.
func (d *database) Scan(ctx context.Context, name string, part rows.Selection, start func(schema.Schema) error, emit func(*rows.Batch) error) error {
	var stopped error
	begin, infinity := beginRead+";"+fixedText, pgcopy.Infinity("")
	if part.AsMirrored {
		begin, infinity = begin+"; SET LOCAL TimeZone = 'UTC'", pgcopy.Extremes
	}
	err := d.transact(ctx, begin, func(tx pgx.Tx) error {
		table, err := d.mustFind(ctx, tx, name)
		if err != nil {
			return err
		}
		var columns schema.Schema
		for _, column := range table.columns {
			columns = append(columns, column.Field())
		}
		if columns, stopped = part.Of(columns); stopped != nil {
			return stopped
		}
		table.columns = slices.DeleteFunc(table.columns, func(column pgcopy.Column) bool { return columns.Index(column.Name) < 0 })
		if stopped = start(columns); stopped != nil {
			return stopped
		}
		decoder := pgcopy.NewDecoder(columns, func(batch *rows.Batch) error {
			if len(batch.Bad) > 0 {
				stopped = fault.New(fault.Unsupported, "%s", batch.Bad[0].Reason).
					At(table.place(batch.Bad[0].Column)).WithHint("read this table with SQL")
			} else {
				stopped = emit(batch)
			}
			return stopped
		})
		decoder.Infinity = infinity
		list := join(table.columns, ", ", func(c pgcopy.Column) string { return c.Type.Readable(quote(c.Name)) })
		if _, err := tx.Conn().PgConn().CopyTo(ctx, decoder, "COPY (SELECT "+list+" FROM "+table.name.sql()+") TO STDOUT (FORMAT binary)"); err != nil {
			return err
		}
		return decoder.Close()
	})
	if stopped != nil {
		return stopped
	}
	return err
}

func (d *database) PlanTable(_ context.Context, name string, columns schema.Schema, partitionBy string) (*commit.Table, error) {
	if partitionBy != "" {
		return nil, fault.New(fault.Usage, "--partition-by is for Iceberg tables, and %s is a PostgreSQL database", setting).
			WithHint("create the partitioned table in SQL, and load into it")
	}
	if _, err := parseName(name); err != nil {
		return nil, err
	}
	if err := columns.Validate(); err != nil {
		return nil, err
	}
	columns = columns.Clone()
	columns.Walk(func(_ string, field *schema.Field) { field.ID, field.HasDefault = 0, false })
	columns = columns.AssignIDs(0)
	return &commit.Table{Name: name, UUID: uuid.NewString(), DataLocation: d.staging, Schema: columns, LastFieldID: columns.MaxID()}, checkColumnNames(columns)
}

func (d *database) CreateTable(ctx context.Context, table *commit.Table) error {
	name, err := parseName(table.Name)
	if err != nil {
		return err
	}
	if err := d.ensureLedger(ctx); err != nil {
		return err
	}
	return d.transact(ctx, beginWrite, func(tx pgx.Tx) error {
		existing, err := createTable(ctx, tx, name, table.UUID, table.Schema)
		if existing != nil && existing.uuid != table.UUID {
			return fault.New(fault.AlreadyExists, "table %s exists already", name)
		}
		if existing != nil || err != nil {
			return err
		}
		return storeDeclared(ctx, tx, name, table.Schema)
	})
}

// createTable makes a table, or returns the one that is there. Rivals for the name wait for the transaction to end.
func createTable(ctx context.Context, tx pgx.Tx, name tableName, tableUUID string, columns schema.Schema) (existing *relation, err error) {
	if err := lockName(ctx, tx, "table "+name.sql()); err != nil {
		return nil, err
	}
	if existing, err = findTable(ctx, tx, name); existing != nil || err != nil {
		return existing, err
	}
	script, err := createSchema(ctx, tx, name.namespace)
	if err != nil {
		return nil, err
	}
	definitions := make([]string, len(columns))
	for i, field := range columns {
		chosen, err := typeOf(ctx, tx, field)
		if err != nil {
			return nil, err
		}
		definitions[i] = defineColumn(field, chosen)
	}
	script += "CREATE TABLE " + name.sql() + " (" + strings.Join(definitions, ", ") + ");" +
		join(columns, "", func(field schema.Field) string { return commentOn(name, field) })
	_, err = tx.Exec(ctx, script)
	if state := pgclient.State(err); state == "23505" || state == "42P06" || state == "42P07" {
		return nil, errChanged("the table or its schema was created")
	}
	if err != nil {
		return nil, err
	}
	return nil, register(ctx, tx, name, tableUUID)
}

// createSchema returns the statement that makes a schema, if it is missing. Even IF NOT EXISTS needs the privilege.
func createSchema(ctx context.Context, tx pgx.Tx, namespace string) (string, error) {
	var exists bool
	if err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1)`, namespace).Scan(&exists); err != nil || exists {
		return "", err
	}
	return "CREATE SCHEMA " + quote(namespace) + ";", nil
}

func defineColumn(field schema.Field, t pgcopy.Type) string {
	definition := quote(field.Name) + " " + t.Declared
	if field.Required {
		definition += " NOT NULL"
	}
	return definition
}

func commentOn(table tableName, field schema.Field) string {
	if field.Doc == "" {
		return ""
	}
	return "COMMENT ON COLUMN " + table.sql() + "." + quote(field.Name) + " IS " + pgclient.Literal(field.Doc) + ";"
}
