package syncs

import (
	"errors"
	"testing"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/option/settings"
)

// FuzzFile wants each mistake to be a usage error with a place, and an accepted sync to have times and valid, distinct labels.
func FuzzFile(f *testing.F) {
	f.Setenv("SHOP_DB", "postgres://loader@127.0.0.1/shop")
	f.Add([]byte(`
lake: data
memory: 1GiB
syncs:
  nightly:
    schedule: "30 2 * * 1-5"
    timezone: Europe/Berlin
    retries: 3
    timeout: 2h
    defaults: &shared {mode: upsert, key: [id], evolve: true}
    tables:
      - {table: shop.a, source: "${SHOP_DB}", source-table: public.a, cursor: at, lookback: 10m}
      - {table: shop.b, source: [a.csv, "b/*"], mode: , key: , null: [NA], max-record-size: 1MiB, schema: id long}
  often: {schedule: "@every 15m", retention: 2d, defaults: *shared, tables: [{table: a.b, source: "$${x}"}, {table: a.b, source: "$${x}"}]}
`))
	f.Add([]byte(`syncs: {s: {tables: [{table: a.b, source: x}, {table: a.b, source: x}, {table: a.b, source: "x #2"}]}}`))
	f.Add([]byte(`syncs: {s: {tables: [&t {table: a.b, source: x}, *t]}, t: &loop {tables: [*loop]}}`))
	f.Fuzz(func(t *testing.T, content []byte) {
		var all []*Sync
		file, err := settings.ParseFile("lakeload.yaml", content)
		if err == nil {
			_, err = settings.Resolve(option.Set{}, file)
		}
		if err == nil {
			all, err = Parse(file)
		}
		if err != nil && (!errors.Is(err, fault.Usage) || fault.From(err).Location == "") {
			t.Fatalf("the error is not explained: %v", err)
		}
		now := at("2027-03-28 00:59")
		for _, sync := range all {
			if next := sync.Next(now); sync.Schedule != "" && !next.After(now) {
				t.Fatalf("%q runs next at %s", sync.Schedule, next)
			}
			run, err := (&Runner{}).newRun(sync, Request{}, now)
			labels := map[[2]string]bool{}
			for _, table := range run.Tables {
				err = errors.Join(err, engine.StreamOptions{Table: table.Table, Operation: "APPEND", Label: table.Label}.Validate())
				labels[[2]string{table.Table, table.Label}] = true
			}
			if err != nil || len(labels) != len(sync.Entries) {
				t.Fatalf("%d entries have %d labels: %v", len(sync.Entries), len(labels), err)
			}
		}
	})
}
