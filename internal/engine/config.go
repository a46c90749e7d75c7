package engine

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/lakeload/lakeload/commit/iceberg/catalog"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/disk"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/sys/scheme"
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
	storageSchemes  = scheme.Storage()

	lakeAddress      = fault.Address{Setting: "--lake", Want: "a local folder; for tables on S3 use --warehouse", Paths: true}
	stateAddress     = fault.Address{Setting: "--state", Want: "a SQLite file or postgres://…", Paths: true, Schemes: postgresSchemes}
	targetAddress    = fault.Address{Setting: "--target", Want: "postgres://…", Schemes: postgresSchemes}
	warehouseAddress = fault.Address{Setting: "--warehouse", Want: "a folder or " + scheme.Remote(), Paths: true, Schemes: storageSchemes}
	stagingAddress   = fault.Address{Setting: "--staging", Want: "a folder or " + scheme.Remote(), Paths: true, Schemes: storageSchemes}
	rejectsAddress   = fault.Address{Setting: "--rejects", Want: "a file or " + scheme.Remote(), Paths: true, Schemes: storageSchemes}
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
	case c.Memory != 0 && c.Memory < resource.MinMemory:
		return fault.New(fault.Usage, "--memory must be at least %d MiB", resource.MinMemory>>20)
	}
	return nil
}

func (c Config) restCatalog() bool { return hasScheme(c.Catalog, "http", "https") }

func absolute(location string) (string, error) {
	if location == "" || isURL(location) {
		return location, nil
	}
	return filepath.Abs(location)
}
