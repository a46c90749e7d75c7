package postgres_test

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/testkit/options"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

func BenchmarkAMillionRows(b *testing.B) {
	job := load.Options{Sources: []string{services.Postgres(b)}, Given: options.Of(b, "table="+table, "source-table=t")}
	db, err := pgx.Connect(b.Context(), job.Sources[0])
	if err != nil {
		b.Fatal(err)
	}
	defer db.Close(b.Context())
	if _, err := db.Exec(b.Context(), `CREATE UNLOGGED TABLE t AS SELECT i::bigint AS id, i % 9973 AS customer, (random() * 900)::numeric(12,2) AS amount,
		random() AS weight, i % 2 = 0 AS paid, now() + i * interval '1.1s' AS at, current_date + i % 365 AS day, 'region ' || i % 12 AS region,
		md5(i::text) AS note FROM generate_series(1, 1000000) i`); err != nil {
		b.Fatal(err)
	}
	client, err := engine.Open(engine.Config{Lake: b.TempDir()})
	if err != nil {
		b.Fatal(err)
	}
	defer client.Close()
	for b.Loop() {
		if report := load.Run(b.Context(), client, job, &load.Observer{}); report.Rows.Inserted != 1_000_000 {
			b.Fatalf("%+v", report)
		}
	}
}
