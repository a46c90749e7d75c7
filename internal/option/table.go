package option

// table has every option. Its order is that of the help, and that in which settings are read.
var table = []Group{
	{"Table", []*Option{
		{"table", Text, Stream, Any, HTTP | Incidental, "the table, as `NS.NAME`"},
		{"mode", OneOf("APPEND", "UPSERT", "OVERWRITE"), Stream, Any, HTTP, "`MODE`: append (default), upsert or overwrite"},
		{"label", Text, Stream, Any, HTTP | Incidental, "`TEXT` that makes the load happen once: run again, it resumes or does nothing"},
		{"schema", Columns, Stream, Any, HTTP, "`COLUMNS` of a new table, like 'id long not null, amount decimal(12,2)'"},
		{"partition-by", Text, Stream, Iceberg, HTTP, "`FIELDS` that partition a new table, like 'day(ts),bucket(16,id),region'"},
		{"evolve", Switch, Stream, Any, HTTP, "add new columns and widen types, in the same commit"},
		{"dry-run", Switch, Run, Any, Incidental, "show the columns, the bad rows and what would change, and leave nothing behind"},
	}},
	{"Many writers", []*Option{
		{"writers", Number, Shared, Any, HTTP, "the commit needs exactly the slots 0 to `N`-1"},
		{"fingerprint", Text, Shared, Any, HTTP, "`TEXT` that sums up the input; the same label with another is refused"},
		{"replace", Switch, Write, Any, HTTP | Incidental, "discard the slot's rows even if it is finished"},
	}},
	{"Upsert and overwrite", []*Option{
		{"key", Names, Stream, Any, HTTP, "`COLUMNS` that identify a row"},
		{"order-by", Text, Stream, Any, HTTP, "`COLUMN` whose greatest value wins among the rows of a key (default: the last row)"},
		{"update-columns", Names, Stream, Any, HTTP, "change only these `COLUMNS` in matched rows"},
		{"missing", OneOf("fail", "null", "keep"), Stream, Any, HTTP, "`ACTION` for a column that an upsert's input lacks: fail, null or keep (default: null if this source had it before, or else fail)"},
		{"null-keys", OneOf("fail", "match"), Stream, Any, HTTP, "`ACTION` for a key that holds NULL: fail (default), or match, so that NULL equals NULL"},
		{"soft-delete", Text, Stream, Any, HTTP, "boolean `COLUMN` that a delete sets, in place of removing the row"},
		{"merge-mode", OneOf("copy-on-write", "merge-on-read"), Stream, Iceberg, HTTP, "`MODE`: copy-on-write or merge-on-read (default: the table's)"},
		{"partition", List, Stream, Any, HTTP, "load only this partition: `VALUES` like 'region=eu,day(ts)=2026-12-24'"},
		{"dynamic", Switch, Stream, Any, HTTP, "overwrite the partitions that get rows"},
	}},
	{"Bad rows", []*Option{
		{"max-bad-rows", Number, Stream, Any, HTTP, "skip up to `N` rows that do not fit (default: fail at the first)"},
		{"rejects", Text, Stream, Any, Path | Incidental, "`FILE` or s3://… that gets the skipped rows, as JSON Lines"},
		{"truncate-nanos", Switch, Stream, Any, HTTP, "cut times to microseconds, in place of refusing finer ones"},
	}},
	{"Commit", []*Option{
		{"allow-empty", Switch, Commit, Any, HTTP | Incidental, "let an overwrite with no rows empty the table or partition"},
		{"max-delete", Share, Commit, Any, HTTP | ZeroCounts | Incidental, "fail if the table would shrink by more than this `SHARE`, like 10%"},
		{"keep-sequences", Switch, Commit, Any, HTTP | Incidental, "do not advance a PostgreSQL table's sequences past the loaded ids"},
		{"engine", Text, Commit, Iceberg, Incidental, "run an upsert's join on Trino at this `ADDRESS`: trino://USER@HOST:PORT/CATALOG[?tls=true]"},
		{"commit-timeout", Duration, Commit, Any, Incidental, "`DURATION` for which to retry after conflicts and unclear answers (default 5m)"},
		{"force", Switch, Retry, Any, HTTP | Incidental, "commit the rows even though a later load has overtaken them"},
	}},
	{"Columns", []*Option{
		{"type", List, Read, Any, HTTP, "settle a new column's type: `COL=TYPE` (repeatable)"},
		{"rename", List, Read, Any, HTTP, "load a column of the input under another name: `OLD=NEW` (repeatable)"},
		{"names", OneOf("clean", "keep"), Read, Any, HTTP, "`STYLE` of new columns' names: clean (default; lower case with underscores) or keep"},
		{"delete-when", Text, Read, Any, HTTP, "in an upsert, a row with `COL=VALUE` deletes its key"},
		{"file-column", Text, Read, Files, 0, "`COLUMN` that stores each row's file"},
	}},
	{"Reading PostgreSQL", []*Option{
		{"source-table", Text, Read, Databases, 0, "the table or view to read, as `SCHEMA.NAME`"},
		{"query", Text, Read, Databases, 0, "`SQL` whose rows to read, in place of a table"},
		{"allow-row-security", Switch, Read, Databases, Incidental, "load the rows that row-level security shows, in place of refusing the source"},
	}},
	{"Reading (detected unless given)", []*Option{
		{"format", Text, Read, Files | Topics, HTTP, "`FORMAT` of files, like csv, jsonl or parquet; for a topic json, avro or raw"},
		{"delimiter", Text, Read, Files, HTTP, "`CHARACTER` between fields, or \"tab\""},
		{"skip-rows", Number, Read, Files, HTTP | ZeroCounts, "`N` rows stand above the header"},
		{"no-header", Switch, Read, Files, HTTP, "the first row is data"},
		{"encoding", Text, Read, Files, HTTP, "`NAME` of the text encoding, like utf-8, utf-16 or windows-1252"},
		{"decimal-comma", Switch, Read, Files, HTTP | ZeroCounts, "1,234 is a fraction; if false, it is more than a thousand"},
		{"date-format", Text, Read, Files | Topics, HTTP, "`FORMAT` of dates, like DD/MM/YYYY"},
		{"timezone", Text, Read, Files | Topics, HTTP, "`ZONE` of times that have no offset, like Europe/Berlin"},
		{"null", List, Read, Files | Topics, HTTP | MayBeEmpty, "`TEXT` that means NULL, like NA (repeatable)"},
		{"keep-empty-rows", Switch, Read, Files, HTTP, "load empty rows as NULLs, in place of skipping them"},
		{"max-record-size", Size, Read, Any, 0, "refuse a record above this `SIZE` (default 64MiB)"},
	}},
	{"Topics", []*Option{
		{"from", Text, Plan, Topics, 0, "`START` when there is no checkpoint: earliest (default), latest, or a time"},
		{"on-gap", OneOf("fail", "skip"), Plan, Topics, Incidental, "`ACTION` if messages expired unread, or the topic was made again: fail (default) or skip"},
		// It may hold a password, and an incidental option of this stage is never stored.
		{"registry", Text, Plan, Topics, Incidental, "`URL` of the schema registry; the default format is then avro, and otherwise json"},
		{"envelope", OneOf("debezium"), Plan, Topics, 0, "`KIND` of change events that the messages are: debezium"},
		{"meta-columns", Switch, Plan, Topics, 0, "store each message's key, partition, offset and time, as _meta_key and so on"},
	}},
	{"Incremental loads", []*Option{
		{"incremental", Switch, Plan, Files, 0, "load only the files that the table's checkpoint does not list"},
		{"on-changed", OneOf("fail", "skip", "replace"), Plan, Files, 0, "`ACTION` for a listed file that has changed: fail (default), skip or replace"},
		{"cursor", Text, Plan, Databases, 0, "load only PostgreSQL rows that are new by this growing `COLUMN`, such as a time or an id"},
		{"lookback", Text, Plan, Databases, 0, "`SPAN` behind the cursor in which values that an application makes may commit late, like 10m or 1000; 0 for none"},
		{"checkpoint", Text, Plan, Any, 0, "`NAME` of the checkpoint (default: the topic's or source table's, or \"files\")"},
	}},
	{"Snapshots", []*Option{
		{"snapshot", Text, Scan, Any, 0, "read the snapshot with this `ID`, from 'loader table history'"},
		{"keep-for", Duration, Maintain, Any, ZeroCounts, "keep snapshots younger than this `DURATION` (default: the table's setting, or 120h)"},
		{"keep-last", Number, Maintain, Any, 0, "keep at least the newest `N` snapshots (default: the table's setting, or 1)"},
		{"orphan-age", Duration, Maintain, Any, ZeroCounts, "remove unlisted files only past this `DURATION`, which must outlast any write by another engine or state store (default 72h)"},
	}},
	{"Settings", []*Option{
		{"lake", Text, Setting, Any, Path, "`DIR` of the embedded lake (default ./lake)"},
		{"state", Text, Setting, Any, Path, "`ADDRESS` of the state store: postgres://… or a SQLite file"},
		{"target", Text, Setting, Any, 0, "`ADDRESS` of a PostgreSQL database to load into, in place of Iceberg"},
		{"staging", Text, Setting, Any, Path, "`LOCATION` of staged files for a PostgreSQL target: a folder or s3://…"},
		{"catalog", Text, Setting, Iceberg, Path, "`ADDRESS` of the Iceberg catalog: postgres://…, https://… or a SQLite file"},
		{"catalog-name", Text, Setting, Any, 0, "`NAME` of the catalog in a SQL database (default \"default\")"},
		{"warehouse", Text, Setting, Iceberg, Path, "`LOCATION` of new tables: a folder or s3://…"},
		{"temp-dir", Text, Setting, Any, Path | Incidental, "`DIR` for what does not fit in memory (default: the system's)"},
		{"memory", Size, Setting, Any, Incidental, "`SIZE` of memory to stay within (default 512MiB)"},
		{"workers", Positive, Setting, Any, Incidental, "`N` threads that parse and encode (default: one a core)"},
	}},
}

// goNames has the Go fields that are not their option's name in camel case.
var goNames = map[string]string{
	"mode": "Operation", "key": "RecordKeys", "partition": "PartitionSpecs", "commit-timeout": "TimeLimit",
	"type": "Types", "rename": "Renames", "null": "Nulls", "replace": "ReplaceFinished",
}
