package bulkload_test

import (
	"errors"
	"io/fs"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/bulkload"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
)

func TestAnAttachedStreamKnowsHowItWasCreated(t *testing.T) {
	l := newLake(t)
	columns, err := bulkload.ParseSchema("id bigint not null, region text comment 'sales region', tags array<varchar(9)>")
	testkit.Check(t, err)
	created := l.create(bulkload.StreamOptions{
		Operation: bulkload.Upsert, Schema: columns, PartitionBy: "region,bucket(4,id)",
		RecordKeys: []string{"ID"}, PartitionSpecs: []string{"region=eu"}, Label: "night-7",
	})
	stream, err := l.newClient().AttachStream(t.Context(), created.ID())
	testkit.Check(t, err)
	table := stream.Table()
	got := []any{stream.Operation(), stream.Label(), stream.RecordKeys(), stream.PartitionSpecs(), table.Name, table.PartitionBy, stream.Schema()}
	want := []any{bulkload.Upsert, "night-7", []string{"ID"}, []string{"region=eu"}, orders, "region,bucket(4,id)", bulkload.Schema{
		{ID: 1, Name: "id", Type: "long", Required: true},
		{ID: 2, Name: "region", Type: "string", Doc: "sales region"},
		{ID: 3, Name: "tags", Type: "list<string>"},
	}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}

	_, err = l.Table(t.Context(), orders)
	testkit.WantError(t, err, bulkload.ErrNotFound)
	l.commit(stream)
	made, err := l.Table(t.Context(), orders)
	if testkit.Check(t, err); made.UUID != table.UUID || !reflect.DeepEqual(made.Schema, stream.Schema()) {
		t.Errorf("the commit made %+v, want %+v", made, table)
	}
}

func TestAnUnreachableEngineIsRefusedAtCreation(t *testing.T) {
	t.Setenv("TRINO_PASSWORD", "")
	t.Setenv("TRINO_TOKEN", "")
	gone := httptest.NewServer(nil)
	gone.Close()
	_, err := newLake(t).CreateStream(t.Context(), onOrders(bulkload.StreamOptions{
		Operation: bulkload.Upsert, RecordKeys: []string{"id"}, Engine: "trino://etl@" + gone.Listener.Addr().String() + "/iceberg",
	}))
	testkit.WantError(t, err, fault.Unavailable, "cannot reach Trino")
}

func TestOnlyAWriteCreatesALake(t *testing.T) {
	l := newLake(t)
	_, err := l.AttachStream(t.Context(), "0")
	testkit.WantError(t, err, bulkload.ErrNotFound, "no lake", l.folder)
	_, err = l.AttachLabel(t.Context(), orders, "night-7")
	testkit.WantError(t, err, bulkload.ErrNotFound, "no lake")
	_, err = l.GC(t.Context())
	testkit.WantError(t, err, bulkload.ErrNotFound, "no lake")
	_, err = l.CreateStream(t.Context(), bulkload.StreamOptions{Table: orders})
	testkit.WantError(t, err, bulkload.ErrNotFound, "give Schema to")
	if _, err := os.Stat(l.folder); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("the lake's folder was made: %v", err)
	}
}

func TestACopiedLakeTakesNoWrites(t *testing.T) {
	l := newLake(t)
	pending := l.streamIn(bulkload.Created)
	l.streamIn(bulkload.Cancelled)
	copied, linked := filepath.Join(t.TempDir(), "copy"), filepath.Join(t.TempDir(), "link")
	testkit.Check(t, os.CopyFS(copied, os.DirFS(l.folder)))
	testkit.Check(t, os.Symlink(l.folder, linked))

	client, err := bulkload.Open(t.Context(), bulkload.Config{Lake: copied})
	testkit.Check(t, err)
	defer client.Close()
	_, err = client.CreateStream(t.Context(), onOrders(bulkload.StreamOptions{}))
	testkit.WantError(t, err, fault.Unsupported, "moved or copied", l.folder)
	_, err = client.GC(t.Context())
	testkit.WantError(t, err, fault.Unsupported)
	stream, err := client.AttachStream(t.Context(), pending.ID())
	testkit.Check(t, err)
	_, err = stream.Commit(t.Context(), bulkload.CommitOptions{})
	testkit.WantError(t, err, fault.Unsupported)
	l.wantDataFiles(2)

	client, err = bulkload.Open(t.Context(), bulkload.Config{Lake: linked})
	testkit.Check(t, err)
	defer client.Close()
	stream, err = client.AttachStream(t.Context(), pending.ID())
	testkit.Check(t, err)
	l.commit(stream)
	l.wantIDs("9")
}

func TestALakeThatCannotBeReadIsUnavailable(t *testing.T) {
	folder := t.TempDir()
	testkit.Check(t, os.Mkdir(filepath.Join(folder, "home"), 0o700))
	_, err := bulkload.Open(t.Context(), bulkload.Config{Lake: folder})
	testkit.WantError(t, err, bulkload.ErrUnavailable, "cannot open the lake")
}

func TestAStreamOfAnotherCatalogIsLeftAlone(t *testing.T) {
	l := newLake(t)
	cancelled := l.streamIn(bulkload.Cancelled)
	other, err := bulkload.Open(t.Context(), bulkload.Config{Lake: l.folder, CatalogName: "other"})
	testkit.Check(t, err)
	defer other.Close()
	_, err = other.AttachStream(t.Context(), cancelled.ID())
	testkit.WantError(t, err, bulkload.ErrWrongState, "other")
	_, err = other.GC(t.Context())
	testkit.Check(t, err)
	l.wantDataFiles(1)
}

func TestWrongOptionsAreRefusedByName(t *testing.T) {
	l := newLake(t)
	scored := bulkload.Schema{{Name: "id", Type: "long"}, {Name: "score", Type: "double"}}
	for mention, options := range map[string]bulkload.StreamOptions{
		"RecordKeys":     {Operation: bulkload.Upsert},
		`"sku"`:          {Operation: bulkload.Upsert, RecordKeys: []string{"sku"}},
		"double":         {Operation: bulkload.Upsert, RecordKeys: []string{"score"}, Schema: scored},
		"has none":       {Operation: bulkload.Overwrite, Dynamic: true},
		"100000 slots":   {Writers: 100_001},
		`type "longish"`: {Schema: bulkload.Schema{{Name: "id", Type: "longish"}}},
	} {
		_, err := l.CreateStream(t.Context(), onOrders(options))
		if explained, ok := errors.AsType[*bulkload.Error](err); !ok || !strings.Contains(explained.Message, mention) {
			t.Errorf("got %v, want an error that mentions %s", err, mention)
		}
	}
}

func TestReadConfigPrefersVariablesToTheFile(t *testing.T) {
	t.Chdir(t.TempDir())
	testkit.Check(t, os.WriteFile("lakeload.yaml", []byte("warehouse: s3://${BUCKET}/wh\nstate: a.db\nmemory: 1GiB\n"), 0o600))
	t.Setenv("BUCKET", "data")
	t.Setenv("LAKELOAD_STATE", "postgres://db/state")
	got, err := bulkload.ReadConfig()
	if testkit.Check(t, err); !reflect.DeepEqual(got, bulkload.Config{Warehouse: "s3://data/wh", State: "postgres://db/state", Memory: 1 << 30}) {
		t.Errorf("got %+v", got)
	}
}
