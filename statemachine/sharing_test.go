package statemachine_test

import (
	"bytes"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/proxy"
	"github.com/lakeload/lakeload/internal/testkit/services"
	"github.com/lakeload/lakeload/statemachine"
)

// Each process creates the store, asks for the same label, and writes a slot of whichever stream holds it.
func TestProcessesShareAStore(t *testing.T) {
	if address := os.Getenv("RACER_STORE"); address != "" {
		h := open(t, address)
		slot, err := strconv.Atoi(os.Getenv("RACER_SLOT"))
		testkit.Check(h.t, err)
		h.fill(h.create(fmt.Sprint("racer", slot), "", "night"), slot, fmt.Sprint(slot))
		return
	}
	race := func(t *testing.T, address string) {
		racers, outputs := make([]*exec.Cmd, 6), make([]bytes.Buffer, 6)
		for i := range racers {
			racers[i] = exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestProcessesShareAStore$")
			racers[i].Env = append(os.Environ(), "RACER_STORE="+address, fmt.Sprint("RACER_SLOT=", i))
			racers[i].Stdout, racers[i].Stderr = &outputs[i], &outputs[i]
			if err := racers[i].Start(); err != nil {
				t.Fatal(err)
			}
		}
		for i, racer := range racers {
			if err := racer.Wait(); err != nil {
				t.Errorf("%v: %s", err, &outputs[i])
			}
		}
		h := open(t, address)
		streams, err := h.List(t.Context(), statemachine.Filter{})
		testkit.Check(h.t, err)
		h.equal(len(streams), 1)
		h.equal(h.files(streams[0].ID), strings.Fields("0 1 2 3 4 5"))
	}
	eachDialect(t, race)
	t.Run("pooler", func(t *testing.T) { race(t, services.PgBouncer(t, services.Postgres(t))) })
}

func TestOpenRefuses(t *testing.T) {
	eachDialect(t, func(t *testing.T, address string) {
		h := harness{t: t}
		testkit.WantError(h.t, failure(statemachine.Open(t.Context(), address, statemachine.Options{})), fault.NotFound)
		store, err := statemachine.Open(t.Context(), address, statemachine.Options{Create: true})
		testkit.Check(h.t, err)
		testkit.Check(h.t, store.Close())
		driver := "pgx"
		if filepath.IsAbs(address) {
			driver = "sqlite"
		}
		db, err := sql.Open(driver, address)
		testkit.Check(h.t, err)
		testkit.Check(h.t, failure(db.ExecContext(t.Context(), "INSERT INTO lakeload_migrations (version_id, is_applied) VALUES (999, TRUE)")))
		testkit.Check(h.t, db.Close())
		before, _ := os.ReadFile(address)
		testkit.WantError(h.t, failure(statemachine.Open(t.Context(), address, statemachine.Options{Create: true})), fault.Unsupported)
		after, _ := os.ReadFile(address)
		h.equal(bytes.Equal(before, after), true)
	})
}

func TestWrongCredentials(t *testing.T) {
	h := harness{t: t}
	_, host, _ := strings.Cut(services.Postgres(t), "@")
	_, err := statemachine.Open(t.Context(), "postgres://nobody:hunter2@"+host, statemachine.Options{})
	testkit.WantError(h.t, err, fault.Denied)
	h.equal([]bool{strings.Contains(err.Error(), "--state"), strings.Contains(err.Error(), "hunter2")}, []bool{true, false})
}

func TestEveryCallSurvivesALostReply(t *testing.T) {
	commits := 0
	flaky := proxy.NewTCP(t, services.Postgres(t), nil)
	h := open(t, flaky.URL)
	flaky.SetRule(func(sent []byte) proxy.Action {
		if !bytes.Contains(sent, []byte("COMMIT\x00")) {
			return proxy.Pass
		}
		commits++
		return []proxy.Action{proxy.Pass, proxy.CutBefore, proxy.CutAfter}[commits%3]
	})
	h.equal(h.create("s", "uuid", "night"), "s")
	h.fill("s", 0, "a", "b")
	h.drive("s", statemachine.CommitFailed)
	testkit.Check(h.t, failure(h.Retry(t.Context(), "s", "retry")))
	h.drive("retry", statemachine.CommitSuccess)
	history, err := h.History(t.Context(), "retry")
	testkit.Check(h.t, err)
	h.equal([]any{h.files("retry"), len(history), flaky.Faults.Load() >= 20}, []any{[]string{"a", "b"}, 3, true})
}

func TestAServerRestartIsOutlasted(t *testing.T) {
	server := services.PrivatePostgres(t)
	h := open(t, server.URL)
	h.fill(h.create("s", "", ""), 0, "a")
	server.Kill()
	sealed := make(chan error)
	go func() { sealed <- h.Seal(t.Context(), "s", nil) }()
	time.Sleep(50 * time.Millisecond)
	server.Restart(t)
	testkit.Check(h.t, <-sealed)
	h.equal([]any{h.get("s").State, h.files("s")}, []any{statemachine.Sealed, []string{"a"}})
}

// Before a table has statistics, the planner would rather sort all the remaining files for each page.
func TestPagingReadsEachFileOnce(t *testing.T) {
	const files = 30_000
	address, ctx := services.Postgres(t), t.Context()
	h := open(t, address)
	db, err := sql.Open("pgx", address)
	testkit.Check(h.t, err)
	defer db.Close()
	testkit.Check(h.t, failure(db.ExecContext(ctx, fmt.Sprintf("INSERT INTO lakeload_files SELECT 's', i / 100, i %% 100, 'x' FROM generate_series(1, %d) i", files))))
	h.equal(len(h.files(h.create("s", "", ""))), files)
	// A connection reports what it read when it ends.
	testkit.Check(h.t, h.Close())
	read := 0
	testkit.Eventually(t, "the statistics", func() bool {
		testkit.Check(h.t, db.QueryRowContext(ctx, "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'lakeload_files'").Scan(&read))
		return read >= files
	})
	if read > 2*files {
		t.Fatalf("the server read %d rows for %d files", read, files)
	}
}
