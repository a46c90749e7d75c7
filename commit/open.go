package commit

import (
	"context"

	"github.com/lakeload/lakeload/commit/iceberg"
	"github.com/lakeload/lakeload/commit/postgres"
	"github.com/lakeload/lakeload/internal/target"
)

// Open returns the target that the settings name.
func Open(ctx context.Context, settings target.Settings) (target.Target, error) {
	if settings.Database != "" {
		return postgres.Open(ctx, postgres.Config{Address: settings.Database, Staging: settings.Staging, Limits: settings.Limits, Disk: settings.Disk})
	}
	catalog, err := iceberg.Open(ctx, iceberg.Config{
		Catalog: settings.Catalog, CatalogName: settings.CatalogName, Warehouse: settings.Warehouse,
		Create: settings.Create, Limits: settings.Limits, Disk: settings.Disk,
	})
	if err != nil {
		return nil, err
	}
	return catalog, nil
}
