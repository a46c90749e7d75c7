package topic

import (
	"cmp"
	"slices"
	"time"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text"
	"github.com/lakeload/lakeload/internal/source/topic/internal/registry"
)

// Options say how a topic is read.
type Options struct {
	From        string `option:"from"`
	Envelope    string `option:"envelope"`
	MetaColumns bool   `option:"meta-columns"`
	OnGap       string `option:"on-gap"`
	Registry    string `option:"registry"`
	Format      string `option:"format"`
	NullKeys    string `option:"null-keys"`
	Text        text.Options
}

// Validate returns a Usage fault for the first option that is wrong.
func (o Options) Validate() error {
	switch format := o.format(); {
	case !slices.Contains([]string{"json", "avro", "raw"}, format):
		return fault.New(fault.Usage, "for a topic, --format must be json, avro or raw")
	case o.Envelope != "" && format == "raw":
		return fault.New(fault.Usage, "--envelope does not go with --format raw")
	case format == "avro" && o.Registry == "":
		return fault.New(fault.Usage, "--format avro needs the schemas of the messages").WithHint("name their registry with --registry URL")
	}
	if o.Registry != "" {
		if _, err := registry.New(o.Registry); err != nil {
			return err
		}
	}
	_, err := o.fromTime()
	return err
}

func (o Options) format() string {
	if o.Format == "" && o.Registry != "" {
		return "avro"
	}
	return cmp.Or(o.Format, "json")
}

func (o Options) fromEarliest() bool { return o.From == "" || o.From == "earliest" }

// fromTime returns the zero time unless From is one.
func (o Options) fromTime() (time.Time, error) {
	if o.fromEarliest() || o.From == "latest" {
		return time.Time{}, nil
	}
	zone, err := o.Text.Zone()
	if err != nil {
		return time.Time{}, err
	}
	moment, isMoment := scalar.ScanMoment([]byte(o.From))
	micros, fits := moment.UnixMicro()
	if !isMoment || !fits {
		return time.Time{}, fault.New(fault.Usage, "--from takes earliest, latest or a time like 2026-12-25T08:00:00Z, and not %q", o.From)
	}
	if zone != nil {
		at := rows.NewColumn(schema.Of(schema.Timestamptz))
		if err := (scalar.Options{Zone: zone, TruncateNanos: true}).Parse(at, []byte(o.From)); err != nil {
			return time.Time{}, fault.New(fault.Usage, "in --from, %w", err)
		}
		micros = rows.Values[int64](at)[0]
	}
	return time.UnixMicro(micros).UTC(), nil
}
