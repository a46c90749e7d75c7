package topic

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text"
	"github.com/lakeload/lakeload/internal/source"
)

// Discover implements source.Source.
func (s *Source) Discover(ctx context.Context, request source.Request) ([]schema.Input, error) {
	format, err := s.format()
	if err != nil {
		return nil, err
	}
	ranges := slices.Concat(s.detail.Slots...)
	layout, first, err := s.discoverIn(ctx, format, request, ranges)
	if err == nil && request.NoColumns(layout.Inputs) && first == nil && !s.options.fromEarliest() {
		// The table must be created now, to hold the checkpoint, so take its columns from the messages that --from skips.
		if ranges, err = s.latest(ctx); err == nil {
			layout, _, err = s.discoverIn(ctx, format, request, ranges)
		}
	}
	if err != nil {
		return nil, err
	}
	// If a choice has left no column, the load says why.
	if request.NoColumns(layout.Inputs) && !request.Choice.SawNames() {
		return nil, s.explainNoColumns(ctx, layout, first)
	}
	if s.layout = layout; s.options.MetaColumns {
		s.meta = metaColumns(request.Choice)
		return append(slices.Clip(layout.Inputs), schema.Input{Columns: s.meta, Meta: true}), nil
	}
	return layout.Inputs, nil
}

func (s *Source) format() (Format, error) {
	switch {
	case s.state.Format != nil && (s.options.Format != "" || s.options.Registry != "" || s.options.Envelope != ""):
		return nil, fault.New(fault.Usage, "%s has columns of its own, so --format, --registry and --envelope do not apply", s.name())
	case s.state.Format != nil:
		return s.state.Format, nil
	case s.options.Envelope != "":
		return s.debeziumFormat, nil
	case s.options.format() == "avro":
		return s.avroFormat, nil
	case s.options.format() == "raw":
		return rawFormat, nil
	default:
		return s.jsonFormat, nil
	}
}

type partitionMessage struct {
	partition int32
	message   Message
}

// discoverIn runs the format on a sample of the ranges, and on all of them if that is not enough. It also returns the
// first message that the format saw.
func (s *Source) discoverIn(ctx context.Context, format Format, request source.Request, ranges []Range) (layout Layout, first *partitionMessage, err error) {
	shown := ranges
	if !request.Whole {
		shown, request.Whole = sampleOf(ranges)
	}
	layout, err = format(ctx, request, func(visit func(*Message) error) error {
		return s.scan(ctx, shown, func(partition int32, message *Message) error {
			if first == nil {
				first = &partitionMessage{partition, *message}
			}
			return visit(message)
		})
	})
	if !request.Whole && (errors.Is(err, source.ErrGuessWrong) || errors.Is(err, fault.Ambiguous) || err == nil && request.NoColumns(layout.Inputs)) {
		request.Whole = true
		return s.discoverIn(ctx, format, request, ranges)
	}
	return layout, first, err
}

// scan passes over gaps, which Read will meet again.
func (s *Source) scan(ctx context.Context, ranges []Range, visit func(int32, *Message) error) error {
	for _, r := range ranges {
		first := true
		err := s.fetch(ctx, r, nil, nil, func(messages []Message) error {
			for i := range messages {
				message := &messages[i]
				err := s.checkSize(message)
				if err == nil && !message.isTombstone() {
					message.first, first = first, false
					err = visit(r.Partition, message)
				}
				if err != nil {
					return s.locate(err, r.Partition, message)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Source) checkSize(message *Message) error {
	if limit := cmp.Or(s.options.Text.MaxRecordSize, text.DefaultMaxRecordSize); int64(len(message.Value)) > limit {
		return fault.New(fault.Limit, "the message has %d bytes, above the limit of %d", len(message.Value), limit).WithHint("raise it with --max-record-size")
	}
	return nil
}

// latest returns the newest messages of each partition.
func (s *Source) latest(ctx context.Context) (ranges []Range, err error) {
	starts := map[int32]int64{}
	for _, partition := range s.state.Partitions {
		starts[partition.ID] = max(partition.First, partition.End-sampledRun)
	}
	reaches, err := s.readableEnds(ctx, starts)
	for _, partition := range s.state.Partitions {
		if reach, short := reaches[partition.ID]; short {
			partition.End = reach
		}
		ranges = append(ranges, Range{Partition: partition.ID, From: starts[partition.ID], To: partition.End})
	}
	return ranges, err
}

// explainNoColumns returns the error for a topic that gave no column. If the first message is a bad row, its reason is the more
// useful error.
func (s *Source) explainNoColumns(ctx context.Context, layout Layout, first *partitionMessage) error {
	if first == nil && s.options.fromEarliest() {
		return source.ErrNoRows
	}
	if first != nil {
		var batch rows.Batch
		if _, err := layout.NewDecoder(schema.Merged{})(ctx, &batch, &first.message); err == nil && len(batch.Bad) > 0 {
			return fault.New(fault.BadInput, "%s", batch.Bad[0].Reason).At(s.place(first.partition, &first.message)).
				WithHint("%s", cmp.Or(batch.Bad[0].Hint, hintFormat))
		}
	}
	return fault.New(fault.BadInput, "no message shows which columns the new table needs").At(s.name()).WithHint("give them with --schema")
}

const hintFormat = "say what the messages are with --format json, avro or raw"
