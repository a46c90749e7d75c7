//go:build unix

package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/lakeload/lakeload/internal/testkit/services"
)

// sharedLoad goes to the catalog that Trino serves, where each run has a namespace of its own.
const sharedLoad = "$loader load --lake $out --catalog $catalog --warehouse $warehouse --table $namespace."

// onTrino compares an upsert with the MERGE that does the same. That starts from a table that holds the delta already,
// while Lakeload's time includes staging it. The CPU times include those of Trino's queries.
func onTrino(name, want, flags, orderBy string) job {
	return job{name: name, files: delta, want: want, trino: true, contenders: []contender{
		{
			name: "Lakeload", output: "shared", before: sharedLoad + "t $data/rows.parquet",
			command: sharedLoad + "t $data/delta.parquet --mode upsert --key order_id --merge-mode merge-on-read --engine trino://test@$trino/iceberg " + flags,
		},
		{
			name: "MERGE in Trino", output: "shared", before: sharedLoad + "t $data/rows.parquet && " + sharedLoad + "delta $data/delta.parquet",
			command: "$peer trino_merge $trino $namespace $schema " + orderBy,
		},
	}}
}

const latestOfEachKey = "from read_parquet(['rows.parquet', 'delta.parquet'], filename = true) select * exclude filename " +
	"qualify row_number() over (partition by order_id order by updated_at desc, filename) = 1"

var (
	trinoJob        = onTrino("upsert-trino", upserted, "", "")
	orderedTrinoJob = onTrino("upsert-trino-ordered", latestOfEachKey, "--order-by updated_at", "updated_at")
)

// warmUp spares the first contender the time that Java takes to load and compile what all of them use.
func (b *bench) warmUp(ctx context.Context, j job, vars variables) error {
	const rounds = 3
	for _, c := range slices.Repeat(j.contenders, rounds) {
		if err := b.measure(ctx, j, c, vars, 1, &result{}); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	return nil
}

// slotsJob times only the commit, at two sizes. At the default -rows the greater has 1,000 slots and 100,000 files.
var slotsJob = job{name: "slots", postgres: true, want: "select range id, range % 100 part from range($slotRows)", contenders: []contender{
	slotsCommit("$allSlots"), slotsCommit("$fewSlots"),
}}

func slotsCommit(slots string) contender {
	return contender{
		name: "Lakeload, " + slots + " slots of 100 files", output: "manifests",
		before: "$slots stage $out $postgres $slotRows " + slots, command: "$slots commit $out $postgres",
	}
}

func (b *bench) sizeSlots() {
	few := max(b.rows/20_000, 1)
	b.vars["fewSlots"], b.vars["allSlots"], b.vars["slotRows"] = strconv.Itoa(few), strconv.Itoa(4*few), strconv.Itoa(400*few)
}

// startTrino also starts the S3 server, which the other jobs then share.
func (b *bench) startTrino() error {
	cluster, err := services.StartTrino()
	b.trino = cluster
	b.s3, b.vars["trino"], b.vars["catalog"] = cluster.S3, cluster.Address, cluster.DatabaseURL
	b.env = append(append(b.env, b.s3.Env()...), "BENCH_CATALOG="+cluster.DatabaseURL, "TRINO_PASSWORD=", "TRINO_TOKEN=")
	return err
}
