package load

import (
	"strconv"

	"github.com/spf13/pflag"

	"github.com/lakeload/lakeload/internal/sys/units"
)

// Group is some flags under one heading of the help.
type Group struct {
	Title string
	Flags *pflag.FlagSet
}

func group(title string, define func(*pflag.FlagSet)) Group {
	flags := pflag.NewFlagSet(title, pflag.ContinueOnError)
	flags.SortFlags = false
	define(flags)
	return Group{Title: title, Flags: flags}
}

// Bind defines all of a load's flags, which are also the keys of a sync's table. Setting one sets its option.
func (o *Options) Bind() []Group {
	groups := append(o.BindStream(), o.Commit.Bind())
	groups = append(groups, o.Read.Bind()...)
	groups = append(groups, o.bindTopic())
	return append(groups, group("Incremental loads", func(f *pflag.FlagSet) {
		f.BoolVar(&o.Read.Files.Incremental, "incremental", false, "load only the files that the table's checkpoint does not list")
		f.StringVar(&o.Read.Files.OnChanged, "on-changed", "", "`ACTION` for a listed file that has changed: fail (default), skip or replace")
		f.StringVar(&o.Read.Postgres.Cursor, "cursor", "", "load only PostgreSQL rows that are new by this growing `COLUMN`, such as a time or an id")
		f.StringVar(&o.Read.Postgres.Lookback, "lookback", "", "`SPAN` behind the cursor in which values that an application makes may commit late, like 10m or 1000; 0 for none")
		f.StringVar(&o.Stream.Checkpoint, "checkpoint", "", "`NAME` of the checkpoint (default: the topic's or source table's, or \"files\")")
	}))
}

// BindStream defines the flags that shape a stream.
func (o *Options) BindStream() []Group {
	s := &o.Stream
	return []Group{
		group("Table", func(f *pflag.FlagSet) {
			f.StringVarP(&s.Table, "table", "t", "", "the table, as `NS.NAME`")
			f.StringVar(&o.Mode, "mode", "", "`MODE`: append (default), upsert or overwrite")
			f.StringVar(&s.Label, "label", "", "`TEXT` that makes the load happen once: run again, it resumes or does nothing")
			f.StringVar(&o.Schema, "schema", "", "`COLUMNS` of a new table, like 'id long not null, amount decimal(12,2)'")
			f.StringVar(&s.PartitionBy, "partition-by", "", "`FIELDS` that partition a new table, like 'day(ts),bucket(16,id),region'")
			f.BoolVar(&s.Evolve, "evolve", false, "add new columns and widen types, in the same commit")
		}),
		group("Upsert and overwrite", func(f *pflag.FlagSet) {
			f.StringSliceVar(&s.RecordKeys, "key", nil, "`COLUMNS` that identify a row")
			f.StringVar(&s.OrderBy, "order-by", "", "`COLUMN` whose greatest value wins among the rows of a key (default: the last row)")
			f.StringSliceVar(&s.UpdateColumns, "update-columns", nil, "change only these `COLUMNS` in matched rows")
			f.StringVar(&s.SoftDelete, "soft-delete", "", "boolean `COLUMN` that a delete sets, in place of removing the row")
			f.StringVar((*string)(&s.MergeMode), "merge-mode", "", "`MODE`: copy-on-write or merge-on-read (default: the table's)")
			f.StringArrayVar(&s.PartitionSpecs, "partition", nil, "load only this partition: `VALUES` like 'region=eu,day(ts)=2026-12-24'")
			f.BoolVar(&s.Dynamic, "dynamic", false, "overwrite the partitions that get rows")
		}),
		group("Bad rows", func(f *pflag.FlagSet) {
			f.Int64Var(&s.MaxBadRows, "max-bad-rows", 0, "skip up to `N` rows that do not fit (default: fail at the first)")
			f.StringVar(&s.Rejects, "rejects", "", "`FILE` or s3://… that gets the skipped rows, as JSON Lines")
			f.BoolVar(&s.TruncateNanos, "truncate-nanos", false, "cut times to microseconds, in place of refusing finer ones")
		}),
	}
}

// Bind defines the flags of a commit.
func (o *CommitOptions) Bind() Group {
	return group("Commit", func(f *pflag.FlagSet) {
		f.BoolVar(&o.AllowEmpty, "allow-empty", false, "let an overwrite with no rows empty the table or partition")
		f.StringVar(&o.MaxDelete, "max-delete", "", "fail if the table would shrink by more than this `SHARE`, like 10%")
		f.BoolVar(&o.KeepSequences, "keep-sequences", false, "do not advance a PostgreSQL table's sequences past the loaded ids")
		f.StringVar(&o.Engine, "engine", "", "run an upsert's join on Trino at this `ADDRESS`: trino://USER@HOST:PORT/CATALOG[?tls=true]")
		f.DurationVar(&o.TimeLimit, "commit-timeout", 0, "`DURATION` for which to retry after conflicts and unclear answers (default 5m)")
	})
}

// BindForce defines the flag that only a retry has.
func (o *CommitOptions) BindForce(f *pflag.FlagSet) {
	f.BoolVar(&o.Force, "force", false, "commit the rows even though a later load has overtaken them")
}

// Bind defines the flags that say how files are read.
func (o *ReadOptions) Bind() []Group {
	text := &o.Files.Text
	return []Group{
		group("Columns", func(f *pflag.FlagSet) {
			f.StringArrayVar(&o.Types, "type", nil, "settle a new column's type: `COL=TYPE` (repeatable)")
			f.StringArrayVar(&o.Renames, "rename", nil, "load a column of the input under another name: `OLD=NEW` (repeatable)")
			f.StringVar(&o.Names, "names", "", "`STYLE` of new columns' names: clean (default; lower case with underscores) or keep")
			f.StringVar(&o.DeleteWhen, "delete-when", "", "in an upsert, a row with `COL=VALUE` deletes its key")
			f.StringVar(&o.Files.FileColumn, "file-column", "", "`COLUMN` that stores each row's file")
		}),
		o.bindPostgres(),
		group("Reading (detected unless given)", func(f *pflag.FlagSet) {
			f.StringVar(&o.Files.Format, "format", "", "`FORMAT`: csv, tsv, jsonl, json, parquet, arrow or avro; for a topic json, avro or raw")
			f.StringVar(&text.Delimiter, "delimiter", "", "`CHARACTER` between fields, or \"tab\"")
			f.Var(optional(&text.SkipRows, "int", strconv.Atoi), "skip-rows", "`N` rows stand above the header")
			f.BoolVar(&text.NoHeader, "no-header", false, "the first row is data")
			f.StringVar(&text.Encoding, "encoding", "", "`NAME` of the text encoding, like utf-8, utf-16 or windows-1252")
			f.VarPF(optional(&text.DecimalComma, "bool", strconv.ParseBool), "decimal-comma", "", "1,234 is a fraction; with =false, a thousand and more").NoOptDefVal = "true"
			f.StringVar(&text.DateFormat, "date-format", "", "`FORMAT` of dates, like DD/MM/YYYY")
			f.StringVar(&text.Timezone, "timezone", "", "`ZONE` of times that have no offset, like Europe/Berlin")
			f.StringArrayVar(&text.Nulls, "null", nil, "`TEXT` that means NULL, like NA (repeatable)")
			f.BoolVar(&text.KeepEmptyRows, "keep-empty-rows", false, "load empty rows as NULLs, in place of skipping them")
			f.Var(flagValue{kind: "size", set: func(size string) (err error) {
				text.MaxRecordSize, err = units.ParseSize(size)
				return err
			}}, "max-record-size", "refuse a record above this `SIZE` (default 64MiB)")
		}),
	}
}

// flagValue is a flag with a parser of its own and no default to show.
type flagValue struct {
	kind string
	set  func(string) error
}

func (v flagValue) Set(text string) error { return v.set(text) }
func (v flagValue) Type() string          { return v.kind }
func (v flagValue) String() string        { return "" }

// optional is a flag for which not being given differs from its zero value.
func optional[T any](option **T, kind string, parse func(string) (T, error)) flagValue {
	return flagValue{kind: kind, set: func(text string) error {
		value, err := parse(text)
		*option = &value
		return err
	}}
}
