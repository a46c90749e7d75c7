package load

import (
	"strings"
	"testing"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/options"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

const decimalCommas, twoReadings = "k\tn\na\t1.250,50\n", "k\tn\nb\t2.000\n"

func piped(t *testing.T, input string, flags ...string) Options {
	return Options{Sources: []string{"-"}, Stdin: strings.NewReader(input), Given: options.Of(t, flags...)}
}

func loadPiped(t *testing.T, client *engine.Client, input string, flags ...string) Report {
	t.Helper()
	report := Run(t.Context(), client, piped(t, input, append(flags, "table=public.t")...), &Observer{})
	testkit.Check(t, report.Err())
	return report
}

func TestSlotsUseAndAddToWhatATableRemembersOfSpellings(t *testing.T) {
	for _, config := range []engine.Config{{Lake: t.TempDir()}, {Lake: t.TempDir(), Database: services.Postgres(t)}} {
		client := testkit.Must(engine.Open(config))
		defer client.Close()
		for _, input := range []string{decimalCommas, twoReadings} {
			stream := testkit.Must(CreateStream(t.Context(), client, options.Of(t, "table=public.t", "schema=k string, n decimal(9,2)")))
			defer stream.Close()
			testkit.Check(t, WriteSlot(t.Context(), client, stream, 0, piped(t, input), &Observer{}))
			testkit.Must(stream.Commit(t.Context(), options.Of(t), engine.WaitOptions{}))
		}
		testkit.Equal(t, "the changes of a load that shows nothing new", len(loadPiped(t, client, twoReadings).SchemaChanges), 0)
		site := typesSite{t: t, client: client, table: "public.t"}
		testkit.Equal(t, "the table", site.read(), `k string, n decimal(9,2) | a,1250.50;b,2000.00;b,2000.00`)
	}
}

func TestATableMadeElsewhereRemembersSpellings(t *testing.T) {
	s := newPostgresSite(t, "CREATE TABLE t (k text, n numeric(9,2))")
	s.load("t", decimalCommas)
	s.load("t", twoReadings)
	s.shows("SELECT n FROM t ORDER BY k", "1250.50 | 2000.00")
}

func TestARollbackForgetsASpelling(t *testing.T) {
	for name, first := range map[string]string{"of an old column": "k\tn\nz\t1e1\n", "of an added column": "k\nz\n"} {
		client := testkit.Must(engine.Open(engine.Config{Lake: t.TempDir()}))
		defer client.Close()
		loadPiped(t, client, first)
		wrong := loadPiped(t, client, twoReadings, "decimal-comma=true", "evolve=true", "type=n=double")
		testkit.Must(client.Rollback(t.Context(), "public.t", commit.Rollback{Before: wrong.StreamID}))
		loadPiped(t, client, twoReadings, "mode=overwrite", "evolve=true")
		site := typesSite{t: t, client: client, table: "public.t"}
		testkit.Equal(t, "the table after the rollback "+name, site.read(), "k string, n double | b,2.0")
	}
}

func TestARetypeForgetsASpelling(t *testing.T) {
	for _, config := range []engine.Config{{Lake: t.TempDir()}, {Lake: t.TempDir(), Database: services.Postgres(t)}} {
		client := testkit.Must(engine.Open(config))
		defer client.Close()
		loadPiped(t, client, decimalCommas, "type=n=decimal(9,2)")
		testkit.Must(client.AlterTable(t.Context(), "public.t", engine.TableEdits{Columns: schema.Edits{Retype: []string{"n=decimal(9,2)"}}}))
		loadPiped(t, client, twoReadings)
		site := typesSite{t: t, client: client, table: "public.t"}
		testkit.Equal(t, "the table", site.read(), `k string, n decimal(9,2) | a,1250.50;b,2.00`)
	}
}
