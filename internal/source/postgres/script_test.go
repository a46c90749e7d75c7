package postgres_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

// play runs a script, one step a line:
//
//	sql STATEMENTS          on the source
//	create COLUMNS          makes the table, as `loader table create` does
//	confirm VALUE           sets the checkpoint, as `loader checkpoint set` does
//	FLAGS => OUTCOME        a load, whose status, changes, notes and error must hold each part of OUTCOME between " & "
//	columns NAME TYPE, …    the table's columns
//	rows ROW ROW …          all of its rows, sorted as text
//
// A step that starts with "iceberg: " or "postgres: " is for that target alone.
func (r *rig) play(target, script string) {
	r.t.Helper()
	words := strings.NewReplacer("COPY", "--source-table t --mode overwrite", "UPSERT", "--source-table t --cursor at --mode upsert --key id",
		"APPEND", "--source-table t --cursor at", "EVOLVE", "--evolve true")
	for step := range strings.Lines(script) {
		step = strings.TrimPrefix(strings.TrimSpace(step), target+": ")
		switch verb, rest, _ := strings.Cut(step, " "); verb {
		case "", "iceberg:", "postgres:":
		case "sql":
			r.exec(rest)
		case "create":
			_, err := r.client.CreateTable(r.t.Context(), table, testkit.Must(schema.Parse(rest)), "", nil)
			testkit.Check(r.t, err)
		case "confirm":
			r.setCheckpoint("public.t", "", `{"value": `+rest+`}`)
		case "rows":
			if got := strings.Join(r.lines(), " "); got != rest {
				r.t.Fatalf("the rows are\n%s, want\n%s", got, rest)
			}
		case "columns":
			var got []string
			for _, column := range testkit.Must(r.client.Table(r.t.Context(), table)).Schema {
				if column.Native == "" {
					column.Native = column.Type.String()
				}
				got = append(got, column.Name+" "+column.Native)
			}
			if strings.Join(got, ", ") != rest {
				r.t.Fatalf("the columns are %q, want %s", got, rest)
			}
		default:
			flags, outcome, _ := strings.Cut(step, " => ")
			report := r.load(words.Replace(flags))
			said := string(report.Status) + " read " + string(testkit.Must(json.Marshal(report.Rows.Read))) + "; " + strings.Join(report.Notes, "; ")
			for _, change := range report.SchemaChanges {
				said += "; " + change.String()
			}
			if report.Error != nil {
				said = "stops: " + report.Error.Error()
			}
			if slices.ContainsFunc(strings.Split(outcome, " & "), func(part string) bool { return !strings.Contains(said, part) }) {
				r.t.Fatalf("%s\ngave %s", step, said)
			}
		}
	}
}

// playAll plays each script into Iceberg, and into PostgreSQL too if its name starts with "both". They share a database for each
// target, since making one takes longer than a script.
func playAll(t *testing.T, scripts map[string]string) {
	t.Parallel()
	for _, target := range []string{"iceberg", "postgres"} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			address := services.Postgres(t)
			for name, script := range scripts {
				if target == "postgres" && !strings.HasPrefix(name, "both") {
					continue
				}
				t.Run(name, func(t *testing.T) {
					r := newRigAt(t, address, `DROP SCHEMA IF EXISTS public, shop, app CASCADE; CREATE SCHEMA public; CREATE SCHEMA shop`)
					if target == "postgres" {
						r.open(engine.Config{Lake: r.lake, Database: r.url})
					}
					r.play(target, script)
				})
			}
		})
	}
}
