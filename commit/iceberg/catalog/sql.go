package catalog

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/staging"
)

// layout is the one that Java's JdbcCatalog, Trino and PyIceberg's SqlCatalog share.
var layout = []string{
	`CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (
		catalog_name VARCHAR(255) NOT NULL, namespace VARCHAR(255) NOT NULL,
		property_key VARCHAR(255) NOT NULL, property_value VARCHAR(1000),
		PRIMARY KEY (catalog_name, namespace, property_key))`,
	`CREATE TABLE IF NOT EXISTS iceberg_tables (
		catalog_name VARCHAR(255) NOT NULL, table_namespace VARCHAR(255) NOT NULL, table_name VARCHAR(255) NOT NULL,
		metadata_location VARCHAR(1000), previous_metadata_location VARCHAR(1000), iceberg_type VARCHAR(5),
		PRIMARY KEY (catalog_name, table_namespace, table_name))`,
}

const whereTable = ` WHERE catalog_name = $1 AND table_namespace = $2 AND table_name = $3`

// sqlCatalog keeps a pointer to each table's metadata file in a row, and commits by swapping it.
type sqlCatalog struct {
	db              *database
	name, warehouse string
	// typed says that the layout has the column iceberg_type, and so may hold views too.
	typed bool
	files metadataFiles
}

func openSQL(ctx context.Context, config Config, open func(Config) (*database, error)) (Catalog, error) {
	db, err := open(config)
	if err != nil {
		return nil, err
	}
	c := &sqlCatalog{db: db, name: cmp.Or(config.Name, "default"), warehouse: config.Warehouse}
	c.files.storage = staging.New(staging.Options{Disk: config.Disk})
	if db.adopt != "" {
		// Whoever may only read records nothing.
		if _, err := db.write(ctx, db.adopt); err != nil && !errors.Is(err, fault.Denied) {
			db.Close()
			return nil, err
		}
	}
	if config.Create {
		if err := db.checkWritable(ctx); err != nil {
			db.Close()
			return nil, err
		}
	}
	columns, err := db.columnsOf(ctx, "iceberg_tables")
	if err != nil && db.missingTable(err) {
		if err = noCatalog().At(db.identity); config.Create {
			columns, err = c.createLayout(ctx)
		}
	}
	if err != nil {
		db.Close()
		return nil, err
	}
	c.typed = slices.Contains(columns, "iceberg_type")
	return c, nil
}

func (c *sqlCatalog) createLayout(ctx context.Context) (columns []string, err error) {
	if c.db.setUp != "" {
		if _, err := c.db.texts(ctx, c.db.setUp); err != nil {
			return nil, err
		}
	}
	err = c.db.run(ctx, true, func(ctx context.Context) error {
		tx, err := c.db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer tx.Rollback() //nolint:errcheck // It does nothing after Commit, and otherwise there is an error already.
		for _, statement := range layout {
			if _, err := tx.ExecContext(ctx, statement); err != nil {
				return err
			}
		}
		return tx.Commit()
	})
	if err != nil {
		return nil, err
	}
	return c.db.columnsOf(ctx, "iceberg_tables")
}

func (c *sqlCatalog) Identity() string { return c.db.identity + "#" + c.name }

func (c *sqlCatalog) Close() error { return c.db.Close() }

func (c *sqlCatalog) onlyTables() string {
	if c.typed {
		return ` AND (iceberg_type = 'TABLE' OR iceberg_type IS NULL)`
	}
	return ""
}

func (c *sqlCatalog) Tables(ctx context.Context) ([]string, error) {
	return c.db.texts(ctx, `SELECT table_namespace || '.' || table_name FROM iceberg_tables WHERE catalog_name = $1`+c.onlyTables(), c.name)
}

func (c *sqlCatalog) Load(ctx context.Context, name Name) (*Table, error) {
	for missing := ""; ; {
		pointers, err := c.db.texts(ctx, `SELECT metadata_location FROM iceberg_tables`+whereTable+c.onlyTables(), c.name, name.namespace(), name.Table)
		switch {
		case err != nil:
			return nil, err
		case len(pointers) == 0:
			return nil, noTable(name)
		case pointers[0] == missing:
			return nil, fault.New(fault.Unsupported, "the catalog points at %s, which is missing", missing).At(name.place()).
				WithHint("if the lake was moved, move it back: Iceberg stores absolute paths")
		}
		table, err := c.files.read(ctx, name, pointers[0])
		if !errors.Is(err, fs.ErrNotExist) {
			return table, err
		}
		missing = pointers[0] // Later commits may have dropped the file already.
	}
}

func (c *sqlCatalog) Place(ctx context.Context, name Name, draft Draft) (Draft, error) {
	folders, err := c.db.texts(ctx, `SELECT property_value FROM iceberg_namespace_properties
		WHERE catalog_name = $1 AND namespace = $2 AND property_key = 'location'`, c.name, name.namespace())
	if err != nil {
		return draft, err
	}
	var folder string
	if len(folders) > 0 && folders[0] != "" {
		folder = strings.TrimRight(folders[0], "/")
	} else {
		if folder, err = warehouseLocation(c.warehouse); err != nil {
			return draft, err
		}
		folder += "/" + folderName(name.namespace())
	}
	draft.UUID = uuid.NewString()
	draft.Location = folder + "/" + tableFolder(name.Table, draft.UUID)
	return draft, nil
}

func (c *sqlCatalog) Storage(context.Context, Name, Draft) (staging.Storage, error) {
	return c.files.storage, nil
}

// Commit requires the very metadata file that Base was read from, which implies every requirement.
func (c *sqlCatalog) Commit(ctx context.Context, commit Commit) error {
	next, dropped, err := c.files.writeNext(ctx, commit)
	if err != nil {
		return err
	}
	var changed int64
	if name := commit.Name; commit.Base == nil {
		changed, err = c.insert(ctx, name, next.File)
	} else {
		changed, err = c.db.write(ctx, `UPDATE iceberg_tables SET metadata_location = $4, previous_metadata_location = $5`+
			whereTable+` AND metadata_location = $6`, c.name, name.namespace(), name.Table, next.File, commit.Base.File, commit.Base.File)
	}
	if err != nil {
		return err
	}
	if changed == 0 {
		return c.discardIfLost(ctx, commit, next)
	}
	c.files.remember(next)
	_ = c.files.storage.Delete(ctx, dropped...) // The commit stands, and maintenance finds what is left.
	return nil
}

// discardIfLost removes the metadata file of a commit that changed no row. It looks first, because a statement that something
// on the way repeated would have lost to itself.
func (c *sqlCatalog) discardIfLost(ctx context.Context, commit Commit, next *Table) error {
	current, err := c.Load(ctx, commit.Name)
	switch {
	case errors.Is(err, ErrNoTable) && commit.Base == nil:
		return fault.New(fault.AlreadyExists, "the catalog has a view, or something else that is no table, by this name").At(commit.Name.place())
	case err != nil && !errors.Is(err, ErrNoTable):
		return err
	case err == nil && current.descendsFrom(next.File):
		return nil
	}
	_ = c.files.storage.Delete(ctx, next.File) // Maintenance finds what is left.
	return conflict(commit.Name)
}

func (c *sqlCatalog) Register(ctx context.Context, name Name, file string) error {
	_, err := c.insert(ctx, name, file)
	return err
}

func (c *sqlCatalog) Unregister(ctx context.Context, name Name) error {
	_, err := c.db.write(ctx, `DELETE FROM iceberg_tables`+whereTable, c.name, name.namespace(), name.Table)
	return err
}

func (c *sqlCatalog) createNamespace(ctx context.Context, name Name) error {
	keys, err := c.db.texts(ctx, `SELECT property_key FROM iceberg_namespace_properties WHERE catalog_name = $1 AND namespace = $2`,
		c.name, name.namespace())
	if err == nil && len(keys) == 0 {
		_, err = c.db.write(ctx, `INSERT INTO iceberg_namespace_properties (catalog_name, namespace, property_key, property_value)
			VALUES ($1, $2, 'exists', 'true') ON CONFLICT DO NOTHING`, c.name, name.namespace())
	}
	return err
}

func (c *sqlCatalog) insert(ctx context.Context, name Name, file string) (changed int64, err error) {
	if err := c.createNamespace(ctx, name); err != nil {
		return 0, err
	}
	columns, values := `catalog_name, table_namespace, table_name, metadata_location`, `$1, $2, $3, $4`
	if c.typed {
		columns, values = columns+`, iceberg_type`, values+`, 'TABLE'`
	}
	return c.db.write(ctx, `INSERT INTO iceberg_tables (`+columns+`) VALUES (`+values+`) ON CONFLICT DO NOTHING`,
		c.name, name.namespace(), name.Table, file)
}
