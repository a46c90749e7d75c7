//go:build unix

package compat

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/rogpeppe/go-internal/testscript"
	_ "modernc.org/sqlite"

	"github.com/lakeload/lakeload/bulkload"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

var (
	write     = flag.String("write", "", "write the fixture of this name before opening it")
	overwrite = flag.Bool("overwrite", false, "let -write replace a fixture")
)

// TestFixtures opens what each release has stored. A fixture's folder has the script that a release ran (write.txtar),
// all that it left (lake.tar.gz), and the script that every later release must pass (open.txtar).
func TestFixtures(t *testing.T) {
	if *write != "" {
		if _, err := os.Stat(filepath.Join("fixtures", *write, "lake.tar.gz")); err == nil && !*overwrite {
			t.Fatalf("fixture %s exists: copy its scripts to a new folder or, if it was never released, give OVERWRITE=1", *write)
		}
		t.Run("write", func(t *testing.T) { runScript(t, *write, "write.txtar") })
	}
	fixtures, err := os.ReadDir("fixtures")
	testkit.Check(t, err)
	for _, fixture := range fixtures {
		t.Run(fixture.Name(), func(t *testing.T) { runScript(t, fixture.Name(), "open.txtar") })
	}
}

// runScript gives a script new, empty servers at the addresses that the fixtures hold.
func runScript(t *testing.T, fixture, script string) {
	folder, err := filepath.Abs(filepath.Join("fixtures", fixture))
	testkit.Check(t, err)
	_, _ = os.Stat(filepath.Join(folder, "lake.tar.gz")) // So that go test sees it change.
	database, bucket := startPostgres(t), openBucket(t, fixture)
	pgDump, err := services.PostgresProgram("pg_dump")
	testkit.Check(t, err)
	variables := append(bucket.Env(),
		"PATH="+strings.Join([]string{filepath.Dir(services.Loader(t)), filepath.Dir(pgDump), os.Getenv("PATH")}, ":"),
		"FIXTURE="+folder, "S3="+bucket.URL, "DB="+database, "KAFKA=kafka://"+kafkaAddress+"/"+kafkaTopic,
		"DATAHUB=datahub://"+dataHubAddress+"/shop/visits?tls=false", "DATAHUB_ACCESS_ID=test", "DATAHUB_ACCESS_KEY=test",
	)
	startDataHub(t)
	testscript.Run(t, testscript.Params{
		Files: []string{filepath.Join(folder, script)},
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, variables...)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"upload": bucket.upload, "download": bucket.download, "produce": startKafka(t, script == "write.txtar"),
			"rows": rows, "sql": execute, "clock": setClock, "job": job,
		},
	})
}

// rows TABLE LINE... checks a table's rows as CSV. They may come in any order, and are given sorted.
func rows(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Exec("loader", "scan", args[0], "--format", "csv"))
	got := strings.Split(strings.TrimSuffix(ts.ReadFile("stdout"), "\n"), "\n")[1:]
	if slices.Sort(got); !slices.Equal(got, args[1:]) {
		ts.Fatalf("%s has the rows %q, want %q", args[0], got, args[1:])
	}
}

// sql DATABASE STATEMENT runs a statement in a SQLite file or on PostgreSQL.
func execute(ts *testscript.TestScript, _ bool, args []string) {
	driver, address := "sqlite", ts.MkAbs(args[0])
	if strings.HasPrefix(args[0], "postgres://") {
		driver, address = "pgx", args[0]
	}
	database, err := sql.Open(driver, address)
	ts.Check(err)
	defer database.Close()
	_, err = database.Exec(args[1])
	ts.Check(err)
}

// clock STORE TIME sets a state store's clock, by which streams expire and staged files grow too old.
func setClock(ts *testscript.TestScript, _ bool, args []string) {
	at, err := time.Parse(time.RFC3339, args[1])
	ts.Check(err)
	execute(ts, false, []string{args[0], fmt.Sprintf("UPDATE lakeload_clock SET shift = %d", at.UnixMicro()-time.Now().UnixMicro())})
}

// job LABEL commit|submit is a Go job that loads the page after its checkpoint, and prints what happened.
func job(ts *testscript.TestScript, _ bool, args []string) {
	ctx := context.Background()
	client, err := bulkload.Open(ctx, bulkload.Config{Lake: ts.MkAbs("lake"), Warehouse: ts.Getenv("LAKELOAD_WAREHOUSE")})
	ts.Check(err)
	defer client.Close()
	stream, err := client.CreateStream(ctx, bulkload.StreamOptions{
		Table: "shop.pages", Schema: bulkload.Schema{{Name: "page", Type: "long"}},
		Label: args[0], Fingerprint: "input of " + args[0], Checkpoint: "pages", CheckpointSource: "catalogue",
	})
	if errors.Is(err, bulkload.ErrAlreadyCommitted) {
		fmt.Fprintln(ts.Stdout(), "already committed")
		return
	}
	ts.Check(err)
	var page int
	ts.Check(json.Unmarshal([]byte(cmp.Or(string(stream.Checkpoint()), "0")), &page))
	w, err := stream.OpenWriter(ctx, 0)
	ts.Check(err)
	ts.Check(w.WriteRow(ctx, map[string]any{"page": page + 1}))
	ts.Check(w.Finish(ctx))
	ts.Check(stream.SetCheckpoint(ctx, fmt.Append(nil, page+1)))
	ts.Check(stream.Seal(ctx))
	ts.Check(stream.Submit(ctx, bulkload.CommitOptions{}))
	if args[1] == "commit" {
		_, err = stream.Wait(ctx)
		ts.Check(err)
	}
	fmt.Fprintln(ts.Stdout(), "page", page+1)
}
