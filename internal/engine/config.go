package engine

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/lakeload/lakeload/commit/iceberg/catalog"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/disk"
	"github.com/lakeload/lakeload/internal/sys/resource"
)

// Defaults of the embedded lake.
const (
	DefaultLake        = "./lake"
	defaultCatalogName = "default"
)

// Config says where things are kept. Whatever it leaves empty lives in the lake's folder.
type Config struct {
	Lake        string `option:"lake"`
	State       string `option:"state"`
	Catalog     string `option:"catalog"`
	CatalogName string `option:"catalog-name"`
	Warehouse   string `option:"warehouse"`
	// Database is a PostgreSQL target, which stands in for Catalog and Warehouse and stages in Staging.
	Database string `option:"target"`
	Staging  string `option:"staging"`

	Memory  int64  `option:"memory"`
	Workers int    `option:"workers"`
	TempDir string `option:"temp-dir"`

	// Disk is nil except in tests.
	Disk disk.FS
}

func hasScheme(address string, schemes ...string) bool {
	for _, scheme := range schemes {
		if strings.HasPrefix(address, scheme+"://") {
			return true
		}
	}
	return false
}

func isURL(address string) bool { return strings.Contains(address, "://") }

var (
	postgresSchemes = []string{"postgres", "postgresql"}
	storageSchemes  = []string{"s3", "s3a", "file"}

	lakeAddress      = fault.Address{Setting: "--lake", Want: "a local folder; for tables on S3 use --warehouse", Paths: true}
	stateAddress     = fault.Address{Setting: "--state", Want: "a SQLite file or postgres://…", Paths: true, Schemes: postgresSchemes}
	targetAddress    = fault.Address{Setting: "--target", Want: "postgres://…", Schemes: postgresSchemes}
	warehouseAddress = fault.Address{Setting: "--warehouse", Want: "a folder or s3://…", Paths: true, Schemes: storageSchemes}
	stagingAddress   = fault.Address{Setting: "--staging", Want: "a folder or s3://…", Paths: true, Schemes: storageSchemes}
	rejectsAddress   = fault.Address{Setting: "--rejects", Want: "a file or s3://…", Paths: true, Schemes: storageSchemes}
	tempAddress      = fault.Address{Setting: "--temp-dir", Want: "a local folder", Paths: true}
	catalogAddress   = fault.Address{
		Setting: "--catalog", Want: "a SQLite file, postgres://… or https://…", Paths: true, Schemes: []string{"postgres", "postgresql", "http", "https"},
	}
)

func (c Config) checkAddresses() error {
	warehouse := c.Warehouse
	// A REST catalog's warehouse is a name of the server's choosing, such as an ARN or abfss://CONTAINER@ACCOUNT.
	if c.restCatalog() && !fault.Mistyped(warehouse) && fault.Redact(warehouse) == warehouse {
		warehouse = ""
	}
	return cmp.Or(lakeAddress.Check(c.Lake), stateAddress.Check(c.State), catalogAddress.Check(c.Catalog), targetAddress.Check(c.Database),
		warehouseAddress.Check(warehouse), stagingAddress.Check(c.Staging), tempAddress.Check(c.TempDir),
		catalog.CheckAddress(c.Catalog))
}

func (c Config) validate() error {
	if err := c.checkAddresses(); err != nil {
		return err
	}
	switch {
	case c.Database != "" && (c.Catalog != "" || c.Warehouse != ""):
		return fault.New(fault.Usage, "--target loads into PostgreSQL, so --catalog and --warehouse do not apply").
			WithHint("say where its files are staged with --staging")
	case c.Database == "" && c.Staging != "":
		return fault.New(fault.Usage, "--staging goes with --target; Iceberg files are staged in their table's folder")
	case c.Memory != 0 && c.Memory < resource.MinMemory:
		return fault.New(fault.Usage, "--memory must be at least %d MiB", resource.MinMemory>>20)
	}
	return nil
}

func (c Config) restCatalog() bool { return hasScheme(c.Catalog, "http", "https") }

// dataInLake reports whether stored paths will point into the lake's folder.
func (c Config) dataInLake() bool {
	if c.Database != "" {
		return c.Staging == ""
	}
	return c.Warehouse == "" && !c.restCatalog()
}

// resolve fills in the places inside the lake's folder, and makes every path absolute.
func (c Config) resolve(lake string) (Config, error) {
	c.State = cmp.Or(c.State, filepath.Join(lake, stateFile))
	paths := []*string{&c.State, &c.Staging, &c.Catalog}
	if c.Database != "" {
		c.Staging = cmp.Or(c.Staging, filepath.Join(lake, "staging"))
	} else {
		c.Catalog = cmp.Or(c.Catalog, filepath.Join(lake, catalogFile))
		c.CatalogName = cmp.Or(c.CatalogName, defaultCatalogName)
	}
	// For a REST catalog the warehouse is a name that the server knows.
	if c.Database == "" && !c.restCatalog() {
		c.Warehouse = cmp.Or(c.Warehouse, filepath.Join(lake, "warehouse"))
		paths = append(paths, &c.Warehouse)
	}
	for _, path := range paths {
		var err error
		if *path, err = absolute(*path); err != nil {
			return c, err
		}
	}
	return c, nil
}

func absolute(location string) (string, error) {
	if location == "" || isURL(location) {
		return location, nil
	}
	return filepath.Abs(location)
}
