package target

import (
	"github.com/lakeload/lakeload/internal/sys/disk"
	"github.com/lakeload/lakeload/internal/sys/resource"
)

// Settings say where the tables are: in a PostgreSQL database if Database is set, and otherwise in an Iceberg catalog.
type Settings struct {
	Catalog, CatalogName, Warehouse string
	// Database is a postgres:// address, and Staging the folder or s3:// URL where its loads stage their rows.
	Database, Staging string
	// Create makes an embedded catalog that is missing.
	Create bool
	Limits *resource.Limits
	// Disk is nil except in tests.
	Disk disk.FS
}
