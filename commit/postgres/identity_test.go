package postgres_test

import (
	"errors"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/versioned"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

// track loads a row with a checkpoint, whose source is the table's name.
func (h *harness) track(table string) *stream {
	h.Helper()
	s := h.begin(commit.Append, table, "id int").write("1")
	s.checkpoint = &commit.CheckpointChange{Name: "files", Source: table, Value: []byte("1")}
	s.commits(commit.Counts{Inserted: 1})
	return s
}

// tracks checks whose checkpoint a table has. An empty source means none.
func (h *harness) tracks(table, source string) {
	h.Helper()
	found, err := h.target.Checkpoints(h.Context(), table)
	if err != nil || len(found) != min(len(source), 1) || source != "" && found[0].Source != source {
		h.Fatalf("%s has the checkpoints %v, %v; want that of %q", table, found, err, source)
	}
}

// doubts checks that a table is refused, and returns the two statements that the error offers.
func (h *harness) doubts(table string) (same, other string) {
	h.Helper()
	_, err := h.target.Describe(h.Context(), table)
	if !errors.Is(err, fault.Refused) {
		h.Fatalf("%s gives %v", table, err)
	}
	offered := regexp.MustCompile(`(UPDATE .*); if it does not: (INSERT .*)`).FindStringSubmatch(fault.From(err).Hint)
	return offered[1], offered[2]
}

func (h *harness) dump(options ...string) string {
	h.Helper()
	program, err := services.PostgresProgram("pg_dump")
	testkit.Check(h, err)
	script, err := exec.CommandContext(h.Context(), program, append(options, "--inserts", h.url)...).Output()
	testkit.Check(h, err)
	// The lines that start with a backslash are for psql.
	return regexp.MustCompile(`(?m)^\\.*`).ReplaceAllString(string(script), "")
}

func (h *harness) oid(table string) (oid string) {
	h.Helper()
	testkit.Check(h, h.conn.QueryRow(h.Context(), "SELECT $1::regclass::oid::text", table).Scan(&oid))
	return oid
}

func TestARestoreKeepsLabelsAndCheckpoints(t *testing.T) {
	h := newHarness(t, "")
	first := h.track("public.a")
	h.track("public.b")
	restored := newHarness(t, h.dump())
	restored.tracks("public.a", "public.a")
	restored.tracks("public.b", "public.b")

	again := restored.begin(commit.Append, "public.a", "").write("1")
	again.label = "label-" + first.id
	again.fails(fault.LabelConflict, first.id)
	restored.begin(commit.Append, "public.a", "").write("2").commits(commit.Counts{Inserted: 1})
	restored.exec("ALTER TABLE public.a RENAME TO renamed")
	restored.tracks("public.renamed", "public.a")

	later := h.begin(commit.Append, "public.a", "").write("3")
	later.commits(commit.Counts{Inserted: 1})
	for id, want := range map[string]commit.Status{first.id: commit.InEffect, later.id: commit.Lost} {
		if got, err := restored.target.CommitStatus(t.Context(), "public.a", id, commit.Result{}); got != want || err != nil {
			t.Errorf("got the standing %v, %v; want %v", got, err, want)
		}
	}
}

func TestATableThatIsRestoredAloneOrSwappedIsRefused(t *testing.T) {
	h := newHarness(t, "")
	h.track("public.t")
	h.exec(h.dump("--clean", "--table=t"))
	h.track("public.bystander")
	same, _ := h.doubts("public.t")
	h.exec(same)
	h.tracks("public.t", "public.t")

	h.exec("CREATE TABLE public.rebuilt AS TABLE public.t; ALTER TABLE public.t RENAME TO old; ALTER TABLE public.rebuilt RENAME TO t")
	_, other := h.doubts("public.t")
	h.exec(other)
	h.tracks("public.t", "")
	h.tracks("public.old", "public.t")

	h.exec("DROP TABLE public.bystander; CREATE TABLE public.bystander (id int)")
	h.tracks("public.bystander", "")
	h.track("public.bystander")
	h.tracks("public.bystander", "public.bystander")
}

func TestADroppedTablesNumberGivesNoOtherItsCheckpoint(t *testing.T) {
	h := newHarness(t, "")
	h.track("public.dropped")
	number := h.oid("dropped")
	h.exec("DROP TABLE dropped")
	for _, heir := range []string{"public.unrelated", "public.dropped"} {
		// One server never gives an OID out twice, so the dump is edited to have the number that the heir got.
		restored := newHarness(t, "CREATE TABLE "+heir+" (id int)")
		restored.exec(strings.ReplaceAll(h.dump(), number+"', "+number, restored.oid(heir)+"', "+restored.oid(heir)))
		_, other := restored.doubts(heir)
		restored.exec(other)
		restored.tracks(heir, "")
		restored.track(heir)
		restored.holds("(SELECT table_name FROM lakeload.tables WHERE relation IS NOT NULL)", "("+heir+")")
	}
	h.track("public.new")
	h.holds("(SELECT relation FROM lakeload.tables)", "()", "(new)")
}

func TestTheLedgerOfANewerReleaseIsRefused(t *testing.T) {
	h := newHarness(t, "")
	h.track("public.t")
	h.exec(`UPDATE lakeload.ledger SET result = result || '{"format_version": 3}'`)
	if _, err := h.target.History(t.Context(), "public.t"); !errors.Is(err, versioned.ErrNewer) {
		t.Errorf("a newer result gives %v", err)
	}
	late := h.begin(commit.Append, "public.t", "").write("2")
	h.exec("UPDATE lakeload.format SET version = 3")
	late.fails(fault.Unsupported, "newer release")
	h.holds("t", "(1)")
}
