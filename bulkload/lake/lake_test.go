package lake_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lakeload/lakeload/bulkload"
	"github.com/lakeload/lakeload/bulkload/lake"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

func TestMain(m *testing.M) { services.Main(m) }

const orders = "shop.orders"

func open(t *testing.T) *bulkload.Client {
	client := testkit.Must(bulkload.Open(t.Context(), bulkload.Config{Lake: t.TempDir()}))
	t.Cleanup(func() { testkit.Check(t, client.Close()) })
	return client
}

func wantRows(t *testing.T, client *bulkload.Client, options lake.ScanOptions, want ...string) {
	t.Helper()
	var got []string
	for batch, err := range lake.Scan(t.Context(), client, orders, options) {
		testkit.Check(t, err)
		for row := range int(batch.NumRows()) {
			got = append(got, batch.Column(0).ValueStr(row)+" "+batch.Column(1).ValueStr(row))
		}
	}
	slices.Sort(got)
	testkit.Equal(t, "the rows", got, want)
}

func TestFilesAreLoadedRolledBackAndMaintained(t *testing.T) {
	ctx, client := t.Context(), open(t)
	file := testkit.WriteFile(t, t.TempDir(), "a.csv", "id;item\n1;pen\n2;ink\n")
	first := testkit.Must(lake.Load(ctx, client, lake.LoadOptions{Table: orders, Label: "one"}, file))
	again := testkit.Must(lake.Load(ctx, client, lake.LoadOptions{Table: orders, Label: "one"}, file))
	testkit.Equal(t, "the statuses", []lake.Status{first.Status, again.Status}, []lake.Status{lake.Committed, lake.AlreadyCommitted})

	changes := lake.LoadOptions{
		Table: orders, Label: "two", Operation: bulkload.Upsert, RecordKeys: []string{"id"}, DeleteWhen: "op=d",
		Stdin: strings.NewReader("id,item,op\n1,nib,u\n2,,d\n"),
	}
	testkit.Equal(t, "the counts", testkit.Must(lake.Load(ctx, client, changes, "-")).Rows, bulkload.Counts{Read: 2, Updated: 1, Deletes: 1, Deleted: 1})
	wantRows(t, client, lake.ScanOptions{}, "1 nib")
	wantRows(t, client, lake.ScanOptions{Snapshot: first.SnapshotID}, "1 pen", "2 ink")

	testkit.Equal(t, "the undone loads", len(testkit.Must(lake.Rollback(ctx, client, orders, "two")).Streams), 1)
	testkit.Equal(t, "the expired snapshots", testkit.Must(lake.Maintain(ctx, client, orders, lake.MaintainOptions{})).SnapshotsExpired, 0)
	if done := testkit.Must(lake.Maintain(ctx, client, orders, lake.MaintainOptions{KeepFor: new(time.Duration(0))})); done.SnapshotsExpired == 0 {
		t.Errorf("got %+v", done)
	}
	wantRows(t, client, lake.ScanOptions{}, "1 pen", "2 ink")
}

func TestATopicAndADatabaseGoOnFromTheirCheckpoints(t *testing.T) {
	ctx, client := t.Context(), open(t)
	cluster := testkit.Must(kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders")))
	defer cluster.Close()
	producer := testkit.Must(kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("orders")))
	defer producer.Close()
	database := services.Postgres(t)
	services.Query(t, database, "CREATE TABLE t (id bigint PRIMARY KEY, item text)")
	for night := range 2 {
		testkit.Check(t, producer.ProduceSync(ctx, kgo.StringRecord(fmt.Sprintf(`{"id":%d,"item":"topic"}`, night))).FirstErr())
		services.Query(t, database, fmt.Sprintf("INSERT INTO t VALUES (%d, 'database')", night))
		testkit.Must(lake.Load(ctx, client, lake.LoadOptions{Table: orders}, "kafka://"+cluster.ListenAddrs()[0]+"/orders"))
		testkit.Must(lake.Load(ctx, client, lake.LoadOptions{Table: orders, SourceTable: "t", Cursor: "id", Lookback: "0"}, database))
	}
	wantRows(t, client, lake.ScanOptions{}, "0 database", "0 topic", "1 database", "1 topic")
}

func TestErrorsNameFields(t *testing.T) {
	ctx, client := t.Context(), open(t)
	file := testkit.WriteFile(t, t.TempDir(), "a.csv", "id,item\nx,pen\n")
	for field, options := range map[string]lake.LoadOptions{
		"Table": {}, "RecordKeys": {Table: orders, Operation: bulkload.Upsert}, "Cursor": {Table: orders, Cursor: "id"},
		"MaxDelete": {Table: orders, MaxDelete: new(10.0)}, "Schema": {Table: orders, Schema: "id longish"},
	} {
		result, err := lake.Load(ctx, client, options, file)
		if refusal, ok := errors.AsType[*bulkload.Error](err); !ok || refusal.Option != field || strings.Contains(err.Error(), "--") || result.Status != lake.Failed {
			t.Errorf("%s: got %s, %#v", field, result.Status, err)
		}
	}
	result, err := lake.Load(ctx, client, lake.LoadOptions{Table: orders, Schema: "id long, item string", DryRun: true}, file)
	testkit.WantError(t, err, bulkload.ErrBadRow, "MaxBadRows: 1")
	if len(result.BadRows) != 1 || result.BadRows[0].Column != "id" || len(result.Columns) != 2 {
		t.Errorf("got %+v", result)
	}
}

func TestALoadEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	_, err := lake.Load(ctx, open(t), lake.LoadOptions{Table: orders, Stdin: strings.NewReader("id\n1\n")}, "-")
	if refusal, ok := errors.AsType[*bulkload.Error](err); !ok || refusal.Code != "interrupted" || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %#v", err)
	}
}

func TestAScanEndsWithItsLoopOrItsError(t *testing.T) {
	ctx, client := t.Context(), open(t)
	for range 3 {
		testkit.Must(lake.Load(ctx, client, lake.LoadOptions{Table: orders, Stdin: strings.NewReader("id,item\n1,pen\n")}, "-"))
	}
	for batch := range lake.Scan(ctx, client, orders, lake.ScanOptions{}) {
		testkit.Equal(t, "the rows of the first batch", batch.NumRows(), 1)
		break
	}
	lastError := func(ctx context.Context, table string, each func()) (last error) {
		for _, last = range lake.Scan(ctx, client, table, lake.ScanOptions{}) {
			each()
		}
		return last
	}
	testkit.WantError(t, lastError(ctx, "shop.none", func() {}), bulkload.ErrNotFound)
	ending, cancel := context.WithCancel(ctx)
	testkit.WantError(t, lastError(ending, orders, cancel), context.Canceled)
}
