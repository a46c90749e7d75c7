package engine

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg"
	"github.com/lakeload/lakeload/commit/iceberg/catalog"
	"github.com/lakeload/lakeload/commit/postgres"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/resource"
)

// driver is what a client knows of its target without connecting to it.
type driver struct {
	commit.Capabilities
	// address is that of the database or the catalog.
	address string
	// createdOnDemand says that the first stream creates the target, so one that is missing merely has no tables.
	createdOnDemand bool
	// dataInLake says that stored paths will point into the lake's folder.
	dataInLake bool
	// open connects. With create it makes a target that is createdOnDemand.
	open func(ctx context.Context, config Config, limits *resource.Limits, create bool) (commit.Target, error)
}

// chooseTarget is the one place that picks the target. It gives the target's places that the configuration leaves out
// a default inside the lake's folder, and makes their paths absolute.
func (c *Config) chooseTarget(lake string) (d driver, err error) {
	switch {
	case c.Database != "" && (c.Catalog != "" || c.Warehouse != ""):
		return d, fault.New(fault.Usage, "--target loads into PostgreSQL, so --catalog and --warehouse do not apply").
			WithHint("say where its files are staged with --staging")
	case c.Database != "":
		d = driver{Capabilities: postgres.Capabilities, open: openPostgres, address: c.Database, dataInLake: c.Staging == ""}
		c.Staging, err = absolute(cmp.Or(c.Staging, filepath.Join(lake, "staging")))
		return d, err
	case c.Staging != "":
		return d, fault.New(fault.Usage, "--staging goes with --target; Iceberg files are staged in their table's folder")
	}
	c.CatalogName = cmp.Or(c.CatalogName, defaultCatalogName)
	c.Catalog, err = absolute(cmp.Or(c.Catalog, filepath.Join(lake, catalogFile)))
	d = driver{Capabilities: iceberg.Capabilities, open: openIceberg, address: c.Catalog}
	// For a REST catalog the warehouse is a name that the server knows.
	if err == nil && !c.restCatalog() {
		d.createdOnDemand, d.dataInLake = true, c.Warehouse == ""
		c.Warehouse, err = absolute(cmp.Or(c.Warehouse, filepath.Join(lake, "warehouse")))
	}
	return d, err
}

func openPostgres(ctx context.Context, c Config, limits *resource.Limits, _ bool) (commit.Target, error) {
	return postgres.Open(ctx, postgres.Config{Address: c.Database, Staging: c.Staging, Limits: limits, Disk: c.Disk})
}

func openIceberg(ctx context.Context, c Config, limits *resource.Limits, create bool) (commit.Target, error) {
	return iceberg.Open(ctx, catalog.Config{Address: c.Catalog, Name: c.CatalogName, Warehouse: c.Warehouse, Create: create, Disk: c.Disk}, limits)
}

// Capabilities says what the client's target can do. It does no I/O.
func (c *Client) Capabilities() commit.Capabilities { return c.driver.Capabilities }

// errUnsupported refuses a feature that the target's capabilities lack.
func (c *Client) errUnsupported(feature string) *fault.Error {
	return fault.New(fault.Usage, "%s is for Iceberg tables, and --target has %s", feature, c.driver.Kind)
}
