package lake_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/bulkload"
	"github.com/lakeload/lakeload/bulkload/lake"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

func wantFailure(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}

func TestLabelsAndCheckpointsGoWithATableAndEndWithIt(t *testing.T) {
	for _, target := range []string{"iceberg", "postgres"} {
		t.Run(target, func(t *testing.T) {
			ctx, config := t.Context(), bulkload.Config{Lake: t.TempDir()}
			if target == "postgres" {
				config.Target = services.Postgres(t)
			}
			client := testkit.Must(bulkload.Open(ctx, config))
			defer client.Close()
			labelled, listed := testkit.WriteFile(t, t.TempDir(), "a.csv", "id,item\n1,pen\n"), testkit.WriteFile(t, t.TempDir(), "b.csv", "id,item\n2,ink\n")
			loadBoth := func(table string, want ...lake.Status) {
				t.Helper()
				testkit.Equal(t, "the loads of "+table, []lake.Status{
					testkit.Must(lake.Load(ctx, client, lake.LoadOptions{Table: table, Label: "one"}, labelled)).Status,
					testkit.Must(lake.Load(ctx, client, lake.LoadOptions{Table: table, Incremental: true}, listed)).Status,
				}, want)
			}
			const old = "old.things"
			loadBoth(old, lake.Committed, lake.Committed)
			testkit.Check(t, lake.Rename(ctx, client, old, orders))
			loadBoth(orders, lake.AlreadyCommitted, lake.NoChanges)
			loadBoth(old, lake.Committed, lake.Committed)
			wantFailure(t, lake.Rename(ctx, client, old, orders), "exists already")

			if config.Target != "" {
				services.Query(t, config.Target, "CREATE VIEW seen AS SELECT * FROM old.things")
				_, err := lake.Drop(ctx, client, old, lake.DropOptions{Purge: true})
				wantFailure(t, err, "view seen depends on")
				services.Query(t, config.Target, "DROP VIEW seen")
				_, err = lake.Drop(ctx, client, "lakeload.ledger", lake.DropOptions{})
				wantFailure(t, err, "kept for the records")
			}
			testkit.Must(lake.Drop(ctx, client, old, lake.DropOptions{Purge: true}))
			loadBoth(old, lake.Committed, lake.Committed)
			wantRows(t, client, lake.ScanOptions{}, "1 pen", "2 ink")

			_, err := lake.Alter(ctx, client, orders, lake.AlterOptions{Retypes: []string{"id=string", "item=long"}})
			wantFailure(t, err, "is no long")
			altered := testkit.Must(lake.Alter(ctx, client, orders, lake.AlterOptions{Retypes: []string{"id=decimal(3,0)"}, RenameColumns: []string{"item=name"}}))
			testkit.Equal(t, "the changes", altered.SchemaChanges, []bulkload.SchemaChange{
				{Kind: "retyped", Column: "id", From: "long", To: "decimal(3,0)"}, {Kind: "renamed", Column: "name", From: "item", To: "name"},
			})
			testkit.Equal(t, "a change by the same again", testkit.Must(lake.Alter(ctx, client, orders, lake.AlterOptions{Retypes: []string{"id=decimal(3,0)"}})).Changed, false)
			testkit.Must(lake.Load(ctx, client, lake.LoadOptions{Table: orders, Stdin: strings.NewReader("id,Name\n3,nib\n")}, "-"))
			wantRows(t, client, lake.ScanOptions{}, "1 pen", "2 ink", "3 nib")
		})
	}
}

func TestARedoneLoadHoldsItsLabelAgain(t *testing.T) {
	ctx, client := t.Context(), open(t)
	files := map[string]string{}
	for _, row := range []string{"1,pen", "2,ink", "2,nib"} {
		files[row] = testkit.WriteFile(t, t.TempDir(), "a.csv", "id,item\n"+row+"\n")
	}
	load := func(label, row string) (lake.LoadResult, error) {
		return lake.Load(ctx, client, lake.LoadOptions{Table: orders, Label: label}, files[row])
	}
	testkit.Must(load("one", "1,pen"))
	wrong := testkit.Must(load("two", "2,ink"))
	testkit.Must(lake.Rollback(ctx, client, orders, "two"))
	right := testkit.Must(load("two", "2,nib"))

	planned := testkit.Must(lake.RollbackWith(ctx, client, orders, lake.RollbackOptions{To: wrong.SnapshotID, DryRun: true}))
	testkit.Equal(t, "what would be undone and redone", slices.Concat(planned.Streams, planned.RedoneStreams), []string{right.StreamID, wrong.StreamID})
	wantRows(t, client, lake.ScanOptions{}, "1 pen", "2 nib")
	for _, turn := range []struct {
		held       lake.LoadResult
		row, other string
	}{{wrong, "2,ink", "2,nib"}, {right, "2,nib", "2,ink"}} {
		testkit.Must(lake.RollbackWith(ctx, client, orders, lake.RollbackOptions{To: turn.held.SnapshotID}))
		again := testkit.Must(load("two", turn.row))
		testkit.Equal(t, "the rerun", string(again.Status)+again.StreamID, string(lake.AlreadyCommitted)+turn.held.StreamID)
		_, err := load("two", turn.other)
		wantFailure(t, err, "belongs to stream "+turn.held.StreamID)
		wantRows(t, client, lake.ScanOptions{}, "1 pen", strings.Replace(turn.row, ",", " ", 1))
	}
	testkit.Equal(t, "the snapshot of a repeat", testkit.Must(lake.RollbackWith(ctx, client, orders, lake.RollbackOptions{To: right.SnapshotID})).SnapshotID, "")
}
