package lake_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/bulkload"
	"github.com/lakeload/lakeload/bulkload/lake"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

func loadText(t *testing.T, client *bulkload.Client, options lake.LoadOptions, text string) (snapshotID string) {
	t.Helper()
	options.Table, options.Stdin = orders, strings.NewReader(text)
	result, err := lake.Load(t.Context(), client, options, "-")
	testkit.Check(t, err)
	return result.SnapshotID
}

func scanError(t *testing.T, client *bulkload.Client, options lake.ScanOptions) (err error) {
	for _, err = range lake.Scan(t.Context(), client, orders, options) {
		continue
	}
	return err
}

func TestAScanOpensOnlyTheFilesThatMayHaveItsRows(t *testing.T) {
	folder := t.TempDir()
	client := testkit.Must(bulkload.Open(t.Context(), bulkload.Config{Lake: folder}))
	defer client.Close()
	long := strings.Repeat("x", 40)
	loadText(t, client, lake.LoadOptions{Schema: "id int, item string, region string", PartitionBy: "region"}, "id,item,region\n1,pen,us\n2,ink,us\n")
	var first []string
	testkit.Check(t, filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".parquet" {
			first = append(first, path)
		}
		return err
	}))
	before := loadText(t, client, lake.LoadOptions{}, "id,item,region\n3,"+long+"a,eu\n4,"+long+"b,eu\n5,,eu\n")
	changes := lake.LoadOptions{
		Operation: bulkload.Upsert, RecordKeys: []string{"id"}, MergeMode: bulkload.MergeOnRead, Evolve: true, Types: []string{"id=long"},
	}
	loadText(t, client, changes, "id,item,region,size\n3,nib,eu,7\n")

	where := func(condition string) lake.ScanOptions {
		return lake.ScanOptions{Select: []string{"region", "id"}, Where: condition}
	}
	wantRows(t, client, where("size is null and id < 5000000000"), "eu 4", "eu 5", "us 1", "us 2")
	testkit.Equal(t, "the first load's files", len(first), 1)
	testkit.Check(t, os.Remove(first[0]))
	wantRows(t, client, where("id > 2.5"), "eu 3", "eu 4", "eu 5")
	wantRows(t, client, where("region != 'us' and size = 7"), "eu 3")
	wantRows(t, client, where("item is null"), "eu 5")
	wantRows(t, client, where("item = '"+long+"b'"), "eu 4")
	// The row is in the file's bounds, and a delete file removes it.
	then := where("item like '" + long + "a%'")
	wantRows(t, client, then)
	then.Snapshot = before
	wantRows(t, client, then, "eu 3")
	if err := scanError(t, client, where("id >= 2")); err == nil || !strings.Contains(err.Error(), "a data file is missing") {
		t.Errorf("got %v", err)
	}
}

func TestAScanOfPostgreSQLReadsOnlyItsColumns(t *testing.T) {
	database := services.Postgres(t)
	client := testkit.Must(bulkload.Open(t.Context(), bulkload.Config{Lake: t.TempDir(), Target: database}))
	defer client.Close()
	services.Query(t, database, "CREATE SCHEMA shop")
	services.Query(t, database, "CREATE TABLE shop.orders AS SELECT n AS id, 'i' || n AS item, n * 7.5 AS price, 'infinity'::date AS due FROM generate_series(1, 3) n")
	wantRows(t, client, lake.ScanOptions{Select: []string{"item", "id"}, Where: "price > 9 and price not in (1e3, 'NaN') and id < price"}, "i2 2", "i3 3")
	if scanError(t, client, lake.ScanOptions{Where: "price > 1.5"}) == nil {
		t.Error("the date was not read")
	}
	if err := scanError(t, client, lake.ScanOptions{Where: "price = 'high'"}); err == nil || !strings.Contains(err.Error(), "with a number") {
		t.Errorf("got %v", err)
	}
	services.Query(t, database, "ALTER TABLE shop.orders DROP due")
	loadText(t, client, lake.LoadOptions{Where: "price > 9"}, "id,item,price\n4,i4,10.0\n5,i5,9.00\n")
	wantRows(t, client, lake.ScanOptions{Where: "id > 3"}, "4 i4")
	if err := scanError(t, client, lake.ScanOptions{Select: []string{"cost"}}); err == nil || !strings.Contains(err.Error(), `Select "cost" matches no column`) {
		t.Errorf("got %v", err)
	}
}
