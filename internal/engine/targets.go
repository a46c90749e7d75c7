package engine

import (
	"context"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg"
	"github.com/lakeload/lakeload/commit/postgres"
	"github.com/lakeload/lakeload/internal/option"
)

// connect opens the target that the configuration names. With create it makes an embedded catalog that is missing.
func (c *Client) connect(ctx context.Context, create bool) (commit.Target, error) {
	config := c.config
	if config.Database != "" {
		return postgres.Open(ctx, postgres.Config{Address: config.Database, Staging: config.Staging, Limits: c.limits, Disk: config.Disk})
	}
	opened, err := iceberg.Open(ctx, iceberg.Config{
		Catalog: config.Catalog, CatalogName: config.CatalogName, Warehouse: config.Warehouse, Create: create, Limits: c.limits, Disk: config.Disk,
	})
	if err != nil {
		return nil, err
	}
	return opened, nil
}

func (c *Client) targetKind() option.Kind {
	if c.config.Database != "" {
		return option.PostgreSQL
	}
	return option.Iceberg
}
