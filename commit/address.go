package commit

import (
	"github.com/lakeload/lakeload/commit/iceberg/catalog"
	"github.com/lakeload/lakeload/commit/iceberg/trino"
)

// CheckCatalog refuses, without I/O, a REST catalog's address that Open would refuse.
func CheckCatalog(address string) error { return catalog.CheckAddress(address) }

// CheckEngine refuses, without I/O, an engine's address that a commit would refuse. An empty one names no engine.
func CheckEngine(address string) error {
	if address == "" {
		return nil
	}
	return trino.CheckAddress(address)
}
