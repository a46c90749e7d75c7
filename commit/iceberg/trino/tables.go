package trino

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/lakeload/lakeload/commit/iceberg/catalog"
	"github.com/lakeload/lakeload/internal/fault"
)

func identifier(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// maxListBytes keeps a statement under Trino's default limit of a million characters.
const maxListBytes = 400_000

// lists yields values as the lists of as few IN predicates as fit in a statement each.
func lists(values []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for len(values) > 0 {
			var list []string
			for size := 0; len(values) > 0 && size < maxListBytes; values = values[1:] {
				quoted := literal(values[0])
				list, size = append(list, quoted), size+len(quoted)+len(", ")
			}
			if !yield(strings.Join(list, ", ")) {
				return
			}
		}
	}
}

func (c *Client) table(name catalog.Name) string {
	return identifier(c.catalog) + "." + identifier(strings.Join(name.Namespace, ".")) + "." + identifier(name.Table)
}

const sameCatalog = "Trino's catalog must be an Iceberg connector on the catalog in --catalog, with the same --catalog-name, and reach its storage"

// CheckCatalog is all that can be checked for a table that does not exist yet.
func (c *Client) CheckCatalog(ctx context.Context) error {
	found, err := c.query(ctx, "SELECT 1 FROM system.metadata.catalogs WHERE catalog_name = "+literal(strings.ToLower(c.catalog)), nil)
	if err == nil && len(found) == 0 {
		return fault.New(fault.NotFound, "Trino at %s has no catalog %q", c.host, c.catalog).WithHint(sameCatalog)
	}
	return err
}

// CheckTable makes Trino read a table's metadata. The snapshot, unless it is nil, tells the table from a namesake.
func (c *Client) CheckTable(ctx context.Context, name catalog.Name, snapshotID *int64) error {
	snapshots := catalog.Name{Namespace: name.Namespace, Table: name.Table + "$snapshots"}
	condition := "false"
	if snapshotID != nil {
		condition = fmt.Sprintf("snapshot_id = BIGINT '%d'", *snapshotID)
	}
	found, err := c.query(ctx, "SELECT 1 FROM "+c.table(snapshots)+" WHERE "+condition, nil)
	failure, failed := errors.AsType[*queryError](err)
	switch {
	case failed && errors.Is(err, fault.Refused):
		hint := sameCatalog
		if name.String() != strings.ToLower(name.String()) {
			hint = "Trino reads names in lower case, so rename the table or leave --engine out"
		}
		return fault.New(fault.NotFound, "Trino's catalog %q cannot see table %s: %w", c.catalog, name, failure).WithHint("%s", hint)
	case err == nil && snapshotID != nil && len(found) == 0:
		return fault.New(fault.NotFound, "Trino's catalog %q has another table by the name %s", c.catalog, name).WithHint(sameCatalog)
	}
	return err
}
