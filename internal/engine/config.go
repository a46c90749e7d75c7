package engine

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/lakeload/lakeload/internal/disk"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/resource"
)

// Defaults of the embedded lake.
const (
	DefaultLake        = "./lake"
	defaultCatalogName = "default"
)

// Config says where things are kept. Whatever it leaves empty lives in the lake's folder.
type Config struct {
	Lake        string
	State       string
	Catalog     string
	CatalogName string
	Warehouse   string
	// Database is a PostgreSQL target, which stands in for Catalog and Warehouse and stages in Staging.
	Database string
	Staging  string

	Memory  int64
	Workers int
	TempDir string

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

func (c Config) validate() error {
	for _, setting := range []struct {
		name, value, want string
		pathOK            bool
		schemes           []string
	}{
		{"--lake", c.Lake, "a local folder; for tables on S3 use --warehouse", true, nil},
		{"--state", c.State, "a SQLite file or postgres://…", true, []string{"postgres", "postgresql"}},
		{"--catalog", c.Catalog, "a SQLite file, postgres://… or https://…", true, []string{"postgres", "postgresql", "http", "https"}},
		{"--target", c.Database, "postgres://…", false, []string{"postgres", "postgresql"}},
		{"--staging", c.Staging, "a folder or s3://…", true, []string{"s3", "s3a", "file"}},
	} {
		isPath := !isURL(setting.value) && !strings.Contains(setting.value, "password=")
		if setting.value != "" && !hasScheme(setting.value, setting.schemes...) && (!setting.pathOK || !isPath) {
			return fault.New(fault.Usage, "%s must be %s", setting.name, setting.want)
		}
	}
	switch {
	case c.Database != "" && (c.Catalog != "" || c.Warehouse != ""):
		return fault.New(fault.Usage, "--target loads into PostgreSQL, so --catalog and --warehouse do not apply").
			WithHint("say where its files are staged with --staging")
	case c.Database == "" && c.Staging != "":
		return fault.New(fault.Usage, "--staging goes with --target; Iceberg files are staged in their table's folder")
	case c.Memory != 0 && c.Memory < resource.MinMemory:
		return fault.New(fault.Usage, "--memory must be at least %d MiB", resource.MinMemory>>20)
	case c.Workers < 0:
		return fault.New(fault.Usage, "--workers must be positive")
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
