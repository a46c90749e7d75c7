package load

import (
	"bytes"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/options"
)

func TestACommitKeepsToTheTimeLimitOfItsStream(t *testing.T) {
	ctx, client := t.Context(), testkit.Must(engine.Open(engine.Config{Lake: t.TempDir()}))
	defer client.Close()
	created := testkit.Must(CreateStream(ctx, client, options.Of(t, "table=a.b", "schema=id long", "commit-timeout=100ms")))
	testkit.Check(t, created.Seal(ctx))
	testkit.Check(t, created.Submit(ctx, option.Set{}))
	// Without the limit, the commit would wait for as long as this rival has the lease.
	record, _, err := testkit.Must(client.Store(ctx, false)).AcquireLease(ctx, created.ID(), "rival", time.Hour)
	testkit.Check(t, err)
	report := Commit(ctx, testkit.Must(client.AttachStream(ctx, created.ID())), option.Set{}, &Observer{})
	testkit.WantError(t, report.Err(), fault.OutcomeUnknown)
	if !bytes.HasPrefix(record.Definition, []byte(`{"format_version":2,`)) {
		t.Errorf("the first release would take the stream, and drop its limit: %.40s", record.Definition)
	}
}

func TestAnOptionForIcebergIsRefusedForPostgreSQL(t *testing.T) {
	client := testkit.Must(engine.Open(engine.Config{Lake: t.TempDir(), Database: "postgres://127.0.0.1:1/shop"}))
	defer client.Close()
	for _, given := range []string{"merge-mode=merge-on-read", "engine=trino://u@127.0.0.1:1/c", "partition-by=id"} {
		resolved := testkit.Must(engine.OptionsOf(options.Of(t, "table=a.b", "mode=upsert", "key=id", given)))
		_, _, err := client.CreateStream(t.Context(), engine.TableState{}, resolved)
		testkit.WantError(t, err, fault.Usage, "is for Iceberg tables, and not for PostgreSQL tables")
	}
}

func TestASlotNeedNotBeJSONForItsStreamsRecords(t *testing.T) {
	ctx, client := t.Context(), testkit.Must(engine.Open(engine.Config{Lake: t.TempDir()}))
	defer client.Close()
	stream := testkit.Must(CreateStream(ctx, client, options.Of(t, "table=a.b", "schema=id long", "records=data")))
	write := func(given ...string) error {
		return WriteSlot(ctx, client, stream, 0, Options{Sources: []string{"-"}, Stdin: bytes.NewBufferString("id\n1\n"), Given: options.Of(t, given...)}, &Observer{})
	}
	testkit.WantError(t, write("records=data"), fault.BadInput, "leave out --records")
	testkit.Check(t, write())
}
