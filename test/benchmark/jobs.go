//go:build unix

package main

// job is one row of the comparison. Its commands are split at spaces, and then these are filled in:
//
//	$loader $peer $goapi $icebergo $psql   programs, as is $upload
//	$data $schema                          the shape's folder and its --schema
//	$create $copy                          the psql commands that make its table t anew, and fill it
//	$key $scatter $churn $unslot $slot $add  more of them, as mirror.go has them
//	$out $warehouse $postgres              a new folder, a new S3 folder, and a database
//	$kafka $topic                          the broker's program, and the address of a topic with the lines of rows.jsonl
//	$trino $catalog $namespace             Trino's HOST:PORT, the catalog that it serves, and a new namespace
//	$loads                                 how often the command has run on $out
type job struct {
	name string
	// files are what generate.py must write besides rows.parquet.
	files []string
	// want is a DuckDB query, in $data, for the rows that every contender must end with. The default is rows.parquet.
	want string
	// history is how often the command runs untimed first, on an output that is then kept between runs.
	history                    int
	s3, postgres, kafka, trino bool
	// contenders start with Lakeload.
	contenders []contender
}

type contender struct {
	name string
	// output is a kind that check.py knows, or empty for a peer that discards its rows.
	output  string
	command string
	// before is run untimed, in each new $out. It may be several commands, with && between them.
	before string
	// want, if set, takes the place of the job's.
	want string
	// slow ones run only once, and are left out by -quick.
	slow bool
}

const (
	load        = "$loader load --lake $out --table bench.t "
	typedLoad   = load + "--schema $schema "
	upsertLoad  = load + "$data/delta.parquet --mode upsert --key order_id --merge-mode "
	upserted    = "(from 'rows.parquet' anti join 'delta.parquet' using (order_id)) union all from 'delta.parquet'"
	createTable = "$psql -qX -v ON_ERROR_STOP=1 $postgres -c $create -c checkpoint"
	fillTable   = "$psql -qX -v ON_ERROR_STOP=1 $postgres -c $create -c $copy -c vacuum -c checkpoint"
)

func lakeload(command string) contender {
	return contender{name: "Lakeload", output: "lake", command: command}
}

func pyIceberg(arguments string) contender {
	return contender{name: "PyIceberg", output: "lake", command: "$peer pyiceberg_append $out " + arguments}
}

func duckDB(arguments string) contender {
	return contender{name: "DuckDB", output: "parquet", command: "$peer duckdb_write $out " + arguments}
}

func (c contender) after(before string) contender {
	c.before = before
	return c
}

// manyFiles compares a folder of small files with one file that has the same rows.
func manyFiles(format string) job {
	return job{name: "many-" + format, files: []string{"rows." + format, "many-" + format}, contenders: []contender{
		lakeload(typedLoad + "$data/many-" + format),
		{name: "Lakeload, one file", output: "lake", command: typedLoad + "$data/rows." + format},
	}}
}

// shaped compares a load that chooses, filters, stamps and checks its rows with the plain one. It keeps every column and drops
// one row in a hundred, so it saves next to no work, and must copy every batch.
func shaped(format string) job {
	const where = "order_date>'2023-01-10'"
	return job{name: "shaped-" + format, files: csv, contenders: []contender{
		{
			name: "Lakeload", output: "lake", want: "select *, 'eu' site from 'rows.parquet' where " + where,
			command: typedLoad + "$data/rows." + format + " --select * --add site=eu --check order_id>0 --where " + where,
		},
		{name: "Lakeload, plain", output: "lake", command: typedLoad + "$data/rows." + format},
	}}
}

var (
	csv           = []string{"rows.csv"}
	delta         = []string{"delta.parquet"}
	duckDBRewrite = contender{name: "DuckDB", output: "parquet", command: "$peer duckdb_upsert $out $data/delta.parquet"}
)

var jobs = []job{
	{name: "csv", files: csv, contenders: []contender{
		lakeload(typedLoad + "$data/rows.csv"),
		{name: "Lakeload, guessing types", output: "lake", command: load + "$data/rows.csv"},
		pyIceberg("$data/rows.csv"),
		duckDB("$data/rows.csv"),
		{name: "Polars", output: "parquet", command: "$peer polars_write $out $data/rows.csv"},
	}},
	{name: "jsonl", files: []string{"rows.jsonl"}, contenders: []contender{
		lakeload(typedLoad + "$data/rows.jsonl"), duckDB("$data/rows.jsonl"),
	}},
	{name: "parquet", contenders: []contender{
		lakeload(load + "$data/rows.parquet"), pyIceberg("$data/rows.parquet"), duckDB("$data/rows.parquet"),
	}},
	{name: "http", files: csv, contenders: []contender{
		{name: "Lakeload, HTTP upload", output: "lake", command: "$upload $loader $out $schema $data/rows.csv"},
		{name: "Lakeload, local load", output: "lake", command: typedLoad + "$data/rows.csv"},
	}},
	manyFiles("csv"), manyFiles("jsonl"), manyFiles("parquet"),
	shaped("csv"), shaped("parquet"),
	{name: "go-api", files: []string{"rows.arrows"}, contenders: []contender{
		lakeload("$goapi $out $data/rows.arrows"),
		{name: "iceberg-go", output: "metadata", command: "$icebergo $out $data/rows.arrows"},
	}},
	{name: "upsert-cow", files: delta, want: upserted, contenders: []contender{
		lakeload(upsertLoad + "copy-on-write").after(load + "$data/rows.parquet"),
		duckDBRewrite,
		{
			name: "PyIceberg", output: "lake", slow: true,
			command: "$peer pyiceberg_upsert $out $data/delta.parquet", before: pyIceberg("$data/rows.parquet").command,
		},
	}},
	{name: "upsert-mor", files: delta, want: upserted, contenders: []contender{
		lakeload(upsertLoad + "merge-on-read").after(load + "$data/rows.parquet"), duckDBRewrite,
	}},
	{name: "postgres", files: csv, postgres: true, contenders: []contender{
		{
			name: "Lakeload", output: "postgres", before: createTable,
			command: "$loader load --lake $out --target $postgres --staging $out/staging --table public.t $data/rows.csv",
		},
		{name: `psql \copy`, output: "postgres", before: createTable, command: "$psql -qX $postgres -c $copy"},
	}},
	{name: "postgres-source", files: csv, postgres: true, contenders: []contender{
		lakeload(load + "$postgres --source-table public.t").after(fillTable),
		{name: `psql \copy, PyIceberg`, output: "lake", before: fillTable, command: "$peer pyiceberg_from_postgres $out $data/rows.csv $psql $postgres"},
	}},
	mirrorCopyJob, mirrorScanJob, mirrorLogJob,
	{name: "kafka", files: []string{"rows.jsonl"}, kafka: true, contenders: []contender{
		lakeload(typedLoad + "$topic"),
		{name: "franz-go loop, then the JSON Lines load", output: "lake", command: "$kafka discard $topic " + typedLoad + "$data/rows.jsonl"},
	}},
	{name: "s3", files: csv, s3: true, contenders: []contender{
		lakeload(typedLoad + "--warehouse $warehouse $data/rows.csv"), pyIceberg("$data/rows.csv $warehouse"),
	}},
	{name: "partitions", files: csv, contenders: []contender{
		lakeload(typedLoad + "--partition-by order_date $data/rows.csv"),
		duckDB("$data/rows.csv order_date"),
		{name: "PyIceberg", output: "lake", slow: true, command: "$peer pyiceberg_partitioned $out $data/rows.csv order_date"},
	}},
	trinoJob,
	orderedTrinoJob,
	slotsJob,
	{name: "ten-rows", files: []string{"ten.csv", "ten.parquet"}, want: "from 'ten.parquet'", contenders: []contender{
		lakeload(typedLoad + "$data/ten.csv"), pyIceberg("$data/ten.csv"),
	}},
	{
		name: "ten-rows-later", files: []string{"ten.csv", "ten.parquet"}, history: 1000,
		want:       "select ten.* from 'ten.parquet' ten, range($loads)",
		contenders: []contender{lakeload(typedLoad + "$data/ten.csv")},
	},
}
