package load

import (
	"reflect"
	"slices"

	"github.com/spf13/pflag"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/source/postgres"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
)

func (o *ReadOptions) bindPostgres() Group {
	return group("Reading PostgreSQL", func(f *pflag.FlagSet) {
		f.StringVar(&o.Postgres.Table, "source-table", "", "the table or view to read, as `SCHEMA.NAME`")
		f.StringVar(&o.Postgres.Query, "query", "", "`SQL` whose rows to read, in place of a table")
		f.BoolVar(&o.Postgres.AllowRowSecurity, "allow-row-security", false, "load the rows that row-level security shows, in place of refusing the source")
	})
}

func refusePostgresFlags(o *Options) error {
	if o.Read.Postgres != (postgres.Options{}) && !slices.ContainsFunc(o.Sources, pgclient.IsAddress) {
		return fault.New(fault.Usage, "--source-table, --query, --cursor, --lookback and --allow-row-security go with a postgres:// source")
	}
	return nil
}

func checkPostgres(o *Options, operation commit.Operation) error {
	options := o.Read.Postgres
	suitable := ReadOptions{Postgres: options, Names: o.Read.Names, Renames: o.Read.Renames, Types: o.Read.Types, DeleteWhen: o.Read.DeleteWhen}
	suitable.Files.Text.MaxRecordSize = o.Read.Files.Text.MaxRecordSize
	switch {
	case len(o.Sources) > 1:
		return fault.New(fault.Usage, "a postgres:// source must be the only one of its load")
	case o.Read.Files.Incremental:
		return fault.New(fault.Usage, "--incremental is for files").WithHint("make a postgres:// source incremental with --cursor COLUMN")
	case !reflect.DeepEqual(o.Read, suitable):
		return fault.New(fault.Usage, "the flags for reading files and topics, such as --format, do not go with a postgres:// source")
	case options.Cursor == "" && o.Stream.Checkpoint != "" && (operation != commit.Overwrite || o.Stream.Dynamic || len(o.Stream.PartitionSpecs) > 0):
		return fault.New(fault.Usage, "for a postgres:// source, --checkpoint goes with --cursor, or with an overwrite of the whole table")
	}
	return options.Validate(o.Sources[0], o.Stream.RecordKeys)
}

func openPostgres(o *Options, env source.Env) (source.Source, error) {
	env.Keys, env.Table = o.Stream.RecordKeys, o.Stream.Table
	return postgres.Open(o.Sources[0], o.Read.Postgres, o.Read.Files.Text.MaxRecordSize, env)
}
