package load

import (
	"context"
	"reflect"

	"github.com/spf13/pflag"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/source/files"
	"github.com/lakeload/lakeload/internal/source/kafka"
	"github.com/lakeload/lakeload/internal/source/topic"
)

func (o *Options) bindTopic() Group {
	t := &o.Read.Topic
	return group("Topics", func(f *pflag.FlagSet) {
		f.StringVar(&t.From, "from", "", "`START` when there is no checkpoint: earliest (default), latest, or a time")
		f.StringVar(&t.OnGap, "on-gap", "", "`ACTION` if messages expired unread, or the topic was made again: fail (default) or skip")
		f.StringVar(&t.Registry, "registry", "", "`URL` of the schema registry; the default format is then avro, and otherwise json")
		f.StringVar(&t.Envelope, "envelope", "", "`KIND` of change events that the messages are: debezium")
		f.BoolVar(&t.MetaColumns, "meta-columns", false, "store each message's key, partition, offset and time, as _meta_key and so on")
	})
}

// topicOptions adds the options that topics share with files.
func (o *Options) topicOptions() topic.Options {
	options := o.Read.Topic
	options.Format, options.Text = o.Read.Files.Format, o.Read.Files.Text
	return options
}

// checkTopic is the check for every kind of topic.
func checkTopic(o *Options, operation commit.Operation) error {
	given := o.Read.Files.Text
	shared := files.Options{Format: o.Read.Files.Format, Text: text.Options{
		DateFormat: given.DateFormat, Timezone: given.Timezone, Nulls: given.Nulls, MaxRecordSize: given.MaxRecordSize,
	}}
	switch {
	case len(o.Sources) > 1:
		return fault.New(fault.Usage, "a topic must be the only source of its load").WithHint("run one load for each")
	case o.Read.Files.Incremental:
		return fault.New(fault.Usage, "--incremental is for files").WithHint("leave it out: a topic is always read from its checkpoint")
	case !reflect.DeepEqual(o.Read.Files, shared):
		return fault.New(fault.Usage, "of the flags for files, a topic takes only --format, --date-format, --timezone, --null and --max-record-size")
	case o.Read.Topic.From != "" && operation == commit.Overwrite:
		return fault.New(fault.Usage, "--from does not go with --mode overwrite, which reads its whole source")
	default:
		return o.topicOptions().Validate()
	}
}

// refuseTopicFlags is for the other kinds of source.
func refuseTopicFlags(o *Options) error {
	if flag := o.Read.Topic.Given(); flag != "" {
		return fault.New(fault.Usage, "%s is for topics", flag)
	}
	return nil
}

func checkKafka(o *Options, operation commit.Operation) error {
	if err := checkTopic(o, operation); err != nil {
		return err
	}
	_, err := kafka.ParseAddress(o.Sources[0])
	return err
}

func openKafka(o *Options, env source.Env) (source.Source, error) {
	address, err := kafka.ParseAddress(o.Sources[0])
	if err != nil {
		return nil, err
	}
	opened, err := kafka.Open(address, env.Limits)
	if err != nil {
		return nil, err
	}
	return openTopic(opened, o, env)
}

func openTopic(opened topic.Topic, o *Options, env source.Env) (source.Source, error) {
	messages, err := topic.Open(opened, o.topicOptions(), env)
	if err != nil || !env.Overwrite {
		return messages, err
	}
	return fromStart{messages}, nil
}

// fromStart is a topic that is read whole, wherever its checkpoint stands.
type fromStart struct{ source.Source }

func (s fromStart) Plan(ctx context.Context, _ *commit.Checkpoint) (source.Plan, error) {
	return s.Source.Plan(ctx, nil)
}
