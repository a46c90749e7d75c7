package engine

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/testkit"
)

// database is never connected to.
const database = "postgres://localhost/shop"

func TestTheSettingsChooseTheTargetAndItsPlaces(t *testing.T) {
	lake := filepath.Join(t.TempDir(), "lake")
	state, catalog := filepath.Join(lake, "state.db"), filepath.Join(lake, "catalog.db")
	for name, test := range map[string]struct {
		config               Config
		kind                 option.Kind
		places               []string
		onDemand, dataInLake bool
	}{
		"nothing":        {Config{}, option.Iceberg, []string{state, catalog, filepath.Join(lake, "warehouse")}, true, true},
		"a warehouse":    {Config{Warehouse: "s3://b/w"}, option.Iceberg, []string{state, catalog, "s3://b/w"}, true, false},
		"a REST catalog": {Config{Catalog: "https://localhost", Warehouse: "sales"}, option.Iceberg, []string{state}, false, false},
		"a database":     {Config{Database: database}, option.PostgreSQL, []string{state, filepath.Join(lake, "staging")}, false, true},
		"its staging":    {Config{Database: database, Staging: "s3://b/s"}, option.PostgreSQL, []string{state, "s3://b/s"}, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			test.config.Lake = lake
			client := testkit.Must(Open(test.config))
			testkit.Equal(t, "the kind", client.Capabilities().Kind, test.kind)
			testkit.Equal(t, "createdOnDemand", client.driver.createdOnDemand, test.onDemand)
			testkit.Equal(t, "dataInLake", client.driver.dataInLake, test.dataInLake)
			if places := client.Places(); !slices.Equal(places, test.places) {
				t.Errorf("the places are %q, want %q", places, test.places)
			}
		})
	}
	_, err := os.Stat(lake)
	testkit.WantError(t, err, os.ErrNotExist)
}

func TestWhatATargetCannotDoIsRefusedBeforeConnecting(t *testing.T) {
	client := testkit.Must(Open(Config{Lake: t.TempDir(), Database: database}))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := client.Rollback(ctx, "public.t", commit.Rollback{Before: "label"})
	testkit.WantError(t, err, fault.Usage, "rollback is for Iceberg tables")
	_, err = client.Maintain(ctx, "public.t", commit.Maintenance{})
	testkit.WantError(t, err, fault.Usage, "maintenance is for Iceberg tables")
	testkit.WantError(t, client.Scan(ctx, "public.t", rows.Selection{SnapshotID: "1"}, nil, nil), fault.Usage, "--snapshot is for Iceberg tables")
}

func TestOnlyADatabaseReservesNames(t *testing.T) {
	iceberg := testkit.Must(Open(Config{Lake: t.TempDir()})).Capabilities()
	postgres := testkit.Must(Open(Config{Lake: t.TempDir(), Database: database})).Capabilities()
	for name, reserved := range map[string]bool{"lakeload": true, "lakeload_streams": true, "iceberg_tables": true, "lakeloads": false, "orders": false} {
		testkit.Equal(t, name+" on PostgreSQL", postgres.Reserves(name), reserved)
		testkit.Equal(t, name+" on Iceberg", iceberg.Reserves(name), false)
	}
}
