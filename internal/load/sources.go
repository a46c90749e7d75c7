package load

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/source/datahub"
	"github.com/lakeload/lakeload/internal/source/files"
	"github.com/lakeload/lakeload/internal/source/kafka"
	"github.com/lakeload/lakeload/internal/source/postgres"
	"github.com/lakeload/lakeload/internal/source/topic"
	"github.com/lakeload/lakeload/internal/sys/scheme"
)

// sourceType is one row of the table of sources.
type sourceType struct {
	schemes []string
	// kind decides which options suit it.
	kind option.Kind
	// check refuses options that do not go together, without I/O.
	check func(o *Options) error
	// open does no I/O that Plan could do.
	open func(o *Options, env source.Env) (source.Source, error)
}

// sourceTypes has every source. The first also takes paths.
var sourceTypes = []sourceType{
	{scheme.Storage(), option.Files, checkFiles, openFiles},
	{[]string{"postgres", "postgresql"}, option.Databases, checkPostgres, openPostgres},
	topicType("kafka", kafka.ParseAddress, func(address kafka.Address, _ text.Options, env source.Env) (topic.Topic, error) {
		return kafka.Open(address, env.Limits)
	}),
	topicType("datahub", datahub.ParseTopicAddress, func(address datahub.Address, options text.Options, _ source.Env) (topic.Topic, error) {
		return datahub.Open(address, options)
	}),
}

func (o *Options) sourceType() sourceType {
	for _, address := range o.Sources {
		given, _, isURL := strings.Cut(address, "://")
		for _, server := range sourceTypes[1:] {
			if isURL && slices.Contains(server.schemes, given) {
				return server
			}
		}
	}
	return sourceTypes[0]
}

func (o *Options) checkSources() error {
	if strings.Contains(o.Given.Text("table")+o.Given.Text("source-table"), "://") {
		return fault.New(fault.Usage, "--table and --source-table take a table's name, and not an address")
	}
	valid := fault.Address{Setting: "a source", Want: "a path, or " + scheme.Remote(), Paths: true, Schemes: scheme.Storage()}
	for _, t := range sourceTypes[1:] {
		valid.Schemes, valid.Want = append(valid.Schemes, t.schemes...), valid.Want+", or "+t.schemes[0]+"://…"
	}
	for _, address := range o.Sources {
		if err := valid.Check(address); err != nil {
			return err
		}
	}
	chosen := o.sourceType()
	switch {
	case len(o.Sources) == 0:
		return fault.New(fault.Usage, "no source is named").WithHint("name a file, a folder, a pattern, an address, or - for standard input")
	case len(o.Sources) > 1 && chosen.kind != option.Files:
		return fault.New(fault.Usage, "a %s:// source must be the only one of its load", chosen.schemes[0]).WithHint("run one load for each")
	case o.Given.Has("incremental") && chosen.kind != option.Files:
		return fault.New(fault.Usage, "--incremental is for files").
			WithHint("leave it out: a topic is always read from its checkpoint, and a database takes --cursor COLUMN")
	}
	if err := o.Given.Check(chosen.kind); err != nil {
		return err
	}
	return chosen.check(o)
}

func (o *Options) openSource(env source.Env) (source.Source, error) {
	if o.Mirrored != nil {
		env.Table = o.Given.Text("table")
		return o.Mirrored.Open(env), nil
	}
	if err := o.checkSources(); err != nil {
		return nil, err
	}
	return o.sourceType().open(o, env)
}

func checkFiles(o *Options) error {
	if o.Given.Has("checkpoint") && !o.Given.Has("incremental") {
		return fault.New(fault.Usage, "for files, --checkpoint goes with --incremental")
	}
	if err := o.whyNotSkip(); err != nil && o.skipsBadFiles() {
		return err
	}
	rejects := o.Given.Text("rejects")
	existing, err := os.Stat(rejects)
	for _, address := range o.Sources {
		if input, inputErr := os.Stat(address); err == nil && inputErr == nil && os.SameFile(existing, input) {
			return fault.New(fault.Usage, "--rejects would overwrite the input %s", address)
		}
		if rejects != "" && files.Covers(address, rejects) {
			return fault.New(fault.Usage, "--rejects names a file that the source %s takes as input", address).WithHint("put it in another folder")
		}
	}
	return nil
}

func openFiles(o *Options, env source.Env) (source.Source, error) {
	options := files.Options{Stdin: o.Stdin, Upload: o.Upload, SharedRecords: o.sharedRecords}
	o.Given.Fill(&options)
	options.OfferSkip = options.Incremental && !o.skipsBadFiles() && o.whyNotSkip() == nil
	return files.Open(o.Sources, options, env)
}

func checkPostgres(o *Options) error {
	if o.Given.Has("checkpoint") && !o.Given.Has("cursor") && !o.replacesTable() {
		return fault.New(fault.Usage, "for a postgres:// source, --checkpoint goes with --cursor, or with an overwrite of the whole table")
	}
	return option.Into[postgres.Options](o.Given).Validate(o.Sources[0], o.Given.List("key"))
}

func openPostgres(o *Options, env source.Env) (source.Source, error) {
	env.Keys, env.Table = inputKeys(o.Given, o.Given.List("key")), o.Given.Text("table")
	return postgres.Open(o.Sources[0], option.Into[postgres.Options](o.Given), option.Into[text.Options](o.Given).MaxRecordSize, env)
}

// topicType makes the row of a kind of broker.
func topicType[Address any](name string, parse func(string) (Address, error), open func(Address, text.Options, source.Env) (topic.Topic, error)) sourceType {
	check := func(o *Options) error {
		if o.Given.Has("from") && o.Operation() == commit.Overwrite {
			return fault.New(fault.Usage, "--from does not go with --mode overwrite, which reads its whole source")
		}
		_, err := parse(o.Sources[0])
		return cmp.Or(option.Into[topic.Options](o.Given).Validate(), err)
	}
	return sourceType{[]string{name}, option.Topics, check, func(o *Options, env source.Env) (source.Source, error) {
		address, _ := parse(o.Sources[0]) // check has passed it
		options := option.Into[topic.Options](o.Given)
		opened, err := open(address, options.Text, env)
		if err != nil {
			return nil, err
		}
		messages, err := topic.Open(opened, options, env)
		if err != nil || !env.Overwrite {
			return messages, err
		}
		return fromStart{messages}, nil
	}}
}

// fromStart is a topic that is read whole, wherever its checkpoint stands.
type fromStart struct{ source.Source }

func (s fromStart) Plan(ctx context.Context, _ *commit.Checkpoint) (source.Plan, error) {
	return s.Source.Plan(ctx, nil)
}
