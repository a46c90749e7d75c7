package syncs

import (
	"errors"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
)

func TestEveryMistakeIsReportedWithItsLine(t *testing.T) {
	t.Setenv("SECRET", "hunter2")
	lines := [][2]string{
		{"syncs:"}, {"  nightly:"},
		{`    schedule: "0 0 30 2 *"`, "never comes"},
		{"    timezone: Local", "name of a zone"},
		{"    retries: ${SECRET}", "a number"},
		{"    timeout: 10", "a duration"},
		{"    webhook: ${SECRET}", "http://"},
		{"    colour: red", `unknown key "colour"`},
		{"    defaults: {label: x}", "labels its loads itself"},
		{"    tables:"},
		{"      - {table: a.b}", "table and source"},
		{"      - {table: a.b, source: '-'}", "standard input"},
		{"      - {table: a.b, source: '${UNSET_VARIABLE}'}", "UNSET_VARIABLE is not set"},
		{"      - {table: a.b, source: 'host=db password=${SECRET}'}", "named by an address"},
		{"      - {table: a.b, source: 'postgres://u:${SECRET}@db/x'}", "source-table or query"},
		{"      - {table: a.b, source: 'postgres://u:${SECRET}/@db/x', source-table: t}", "not a valid"},
		{"      - {table: a.b, source: x, evolve: '${SECRET}'}", "true or false"},
		{"      - {table: [a.b], source: x}", "a single value"},
		{"      - {table: a.b, source: x, keys: [id]}", "did you mean key?"},
		{"      - {table: a.b, source: x, mode: upsert}", "an upsert needs key"},
		{"      - {table: a.b, source: x, source: y}", "stands twice"},
		{"      - orders.csv", "keys with values"},
		{"  two words: {tables: [{table: a.b, source: x}]}", "a sync's name"},
		{"  empty: {}", "needs a list of tables"},
	}
	var content string
	for _, line := range lines {
		content += line[0] + "\n"
	}
	_, err := (&rig{t: t, folder: t.TempDir()}).parse(content)
	if !errors.Is(err, fault.Usage) || strings.Contains(err.Error(), "hunter2") {
		t.Fatalf("got %v", err)
	}
	reported := strings.Split(err.Error(), "\n")
	for i, line := range lines {
		if line[1] == "" {
			continue
		}
		if len(reported) == 0 || !strings.Contains(reported[0], "lakeload.yaml, line "+strconv.Itoa(i+1)+": ") || !strings.Contains(reported[0], line[1]) {
			t.Fatalf("%s: got %q", line[0], reported)
		}
		reported = reported[1:]
	}
}

func TestDefaultsPathsAndLabels(t *testing.T) {
	r := newRig(t, `defaults: {mode: upsert, key: [id]}, tables: [
		{table: a.b, source: [x.csv, "s3://drop/y"], key: ["a,b", c], null: [NA, NULL], rejects: bad.jsonl},
		{table: a.b, source: "postgres://u:hunter2@db/x", source-table: one, mode: append, key: },
		{table: a.b, source: "postgres://u:hunter2@db/x", source-table: two},
		{table: a.b, source: "postgres://u:hunter2@db/x", source-table: two, partition: "n=1"}]`)
	first, second := r.sync.Entries[0].options, r.sync.Entries[1].options
	r.equal([]string{first.Given.Text("mode"), first.Given.Text("rejects"), second.Given.Text("mode")}, []string{"UPSERT", filepath.Join(r.folder, "bad.jsonl"), "APPEND"})
	r.equal([][]string{first.Sources, first.Given.List("key"), first.Given.List("null"), second.Given.List("key")},
		[][]string{{filepath.Join(r.folder, "x.csv"), "s3://drop/y"}, {"a,b", "c"}, {"NA", "NULL"}, nil})
	run, err := (&Runner{}).newRun(r.sync, Request{}, at("2027-03-28 01:00"))
	testkit.Check(r.t, err)
	for i, source := range []string{"x.csv s3://drop/y", "postgres://u@db/x public.one", "postgres://u@db/x public.two", "postgres://u@db/x public.two #2"} {
		r.equal(run.Tables[i].Label, "nightly "+source+" 2027-03-28T01:00:00Z")
	}
}

func TestScheduledTimes(t *testing.T) {
	for _, c := range []struct{ schedule, zone, after, want string }{
		{"30 2 * * *", "Europe/Berlin", "2027-03-27 01:30", "03-28 01:00, 03-29 00:30, 03-30 00:30"},
		{"30 2 * * *", "Europe/Berlin", "2027-10-30 00:30", "10-31 00:30, 11-01 01:30, 11-02 01:30"},
		{"30 2 * * *", "Europe/Berlin", "2027-10-31 01:10", "11-01 01:30, 11-02 01:30, 11-03 01:30"},
		{"*/30 * * * *", "Europe/Berlin", "2027-03-28 00:00", "03-28 00:30, 03-28 01:00, 03-28 01:30"},
		{"*/30 * * * *", "Europe/Berlin", "2027-10-31 00:00", "10-31 00:30, 10-31 02:00, 10-31 02:30"},
		{"@daily", "America/Havana", "2027-03-13 05:00", "03-14 05:00, 03-15 04:00, 03-16 04:00"},
		{"0 12 * * *", "Pacific/Apia", "2011-12-29 22:00", "12-30 10:00, 12-30 22:00, 12-31 22:00"},
		{"@every 20m", "UTC", "2027-01-01 00:07", "01-01 00:20, 01-01 00:40, 01-01 01:00"},
	} {
		var sync Sync
		if err := errors.Join(sync.times.parse(c.schedule), sync.setTimezone(c.zone)); err != nil {
			t.Fatal(err)
		}
		var got []string
		moment := at(c.after)
		for range 3 {
			moment = sync.Next(moment)
			got = append(got, moment.Format("01-02 15:04"))
		}
		if strings.Join(got, ", ") != c.want || !sync.times.latest(time.Unix(0, 0), moment.Add(time.Minute)).Equal(moment) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
