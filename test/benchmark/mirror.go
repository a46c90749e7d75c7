//go:build unix

package main

// mirrorStatements are psql's. scatter updates one row in a hundred. churn makes as many changes as a fifth of the rows, all over
// the table: a half are updates, a quarter deletes and a quarter inserts.
var mirrorStatements = variables{
	"key":     "alter table t add primary key (order_id)",
	"scatter": "update t set order_date = order_date + 1 where order_id % 100 = 7",
	"churn": `update t set order_date = order_date + 1 where order_id % 10 = 7;
		create temp table gone as select * from t where order_id % 20 = 3; delete from t where order_id % 20 = 3;
		update gone set order_id = order_id + 1000000000; insert into t select * from gone`,
	"unslot": "select pg_drop_replication_slot(slot_name) from pg_replication_slots; drop publication if exists p; create publication p",
	"slot":   "select pg_create_logical_replication_slot('peer', 'pgoutput')",
	"add":    "alter publication p add table t",
}

const (
	psql        = "$psql -qX -v ON_ERROR_STOP=1 $postgres "
	fillKeyed   = psql + "-c $unslot -c $create -c $copy -c $key -c vacuum -c analyze -c checkpoint"
	mirror      = "$loader mirror $postgres --lake $out --into bench"
	mirrorByLog = mirror + " --capture log"
	scatter     = " && " + psql + "-c $scatter -c vacuum -c checkpoint"
	churn       = " && " + psql + "-c $churn -c checkpoint"
	mergeOnRead = " --merge-mode merge-on-read"
)

var mirrorCopyJob = job{name: "mirror-copy", files: csv, postgres: true, contenders: []contender{
	lakeload(mirror).after(fillKeyed),
	{name: "Lakeload, load", output: "lake", before: fillKeyed, command: load + "$postgres --source-table public.t"},
}}

var mirrorScanJob = job{
	name: "mirror-scan", files: csv, postgres: true,
	want: "select * replace (order_date + (order_id % 100 = 7)::int as order_date) from 'rows.parquet'",
	contenders: []contender{
		lakeload(mirror).after(fillKeyed + " && " + mirror + scatter),
		{name: "Lakeload, merge-on-read", output: "lake", before: fillKeyed + " && " + mirror + scatter, command: mirror + mergeOnRead},
		{name: "Lakeload, first copy", output: "lake", before: fillKeyed + scatter, command: mirror},
	},
}

var mirrorLogJob = job{
	name: "mirror-log", files: csv, postgres: true,
	want: `select * replace (order_id + 1000000000 * (order_id % 20 = 3)::long as order_id, order_date + (order_id % 10 = 7)::int as order_date)
		from 'rows.parquet'`,
	contenders: []contender{
		lakeload(mirrorByLog).after(fillKeyed + " && " + mirrorByLog + churn),
		{name: "Lakeload, merge-on-read", output: "lake", before: fillKeyed + " && " + mirrorByLog + churn, command: mirrorByLog + mergeOnRead},
		{name: "pg_recvlogical", before: fillKeyed + " -c $add -c $slot" + churn, command: "$peer discard_log $psql $postgres"},
	},
}
