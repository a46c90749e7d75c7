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
	layout, first, err := s.inspect(ctx, format, request, ranges)
	if err == nil && request.NoColumns(layout.Inputs) && first == nil && !s.options.fromEarliest() {
		// The table must be made now, to hold the checkpoint, and the messages that are skipped can lend it columns.
		if ranges, err = s.latest(ctx); err == nil {
			layout, _, err = s.inspect(ctx, format, request, ranges)
		}
	}
	if err != nil {
		return nil, err
	}
	if request.NoColumns(layout.Inputs) {
		return nil, s.explainNoColumns(ctx, layout, first)
	}
	if s.layout = layout; s.options.MetaColumns {
		return append(slices.Clip(layout.Inputs), schema.Input{Columns: metaColumns()}), nil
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
		return debeziumFormat{s}, nil
	case s.options.format() == "avro":
		return avroFormat{s.registry, s.env.Limits.Row()}, nil
	case s.options.format() == "raw":
		return rawFormat{}, nil
	default:
		return s.jsonFormat(), nil
	}
}

// placedMessage is a message and where it is from.
type placedMessage struct {
	partition int32
	message   Message
}

// inspect shows the format a sample of the ranges, or all of them if it must. It also returns the first message shown.
func (s *Source) inspect(ctx context.Context, format Format, request source.Request, ranges []Range) (layout Layout, first *placedMessage, err error) {
	shown := ranges
	if !request.Whole {
		shown, request.Whole = sampleOf(ranges)
	}
	layout, err = format.Discover(ctx, request, func(visit func(*Message) error) error {
		return s.scan(ctx, shown, func(partition int32, message *Message) error {
			if first == nil {
				first = &placedMessage{partition, *message}
			}
			return visit(message)
		})
	})
	if !request.Whole && (errors.Is(err, source.ErrGuessWrong) || errors.Is(err, fault.Ambiguous) || err == nil && request.NoColumns(layout.Inputs)) {
		request.Whole = true
		return s.inspect(ctx, format, request, ranges)
	}
	return layout, first, err
}

// scan passes over gaps, which Read will meet again.
func (s *Source) scan(ctx context.Context, ranges []Range, visit func(int32, *Message) error) error {
	for _, r := range ranges {
		err := s.fetch(ctx, r, nil, nil, func(messages []Message) error {
			for i := range messages {
				message := &messages[i]
				err := s.checkSize(message)
				if err == nil && !message.isTombstone() {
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
	reaches, err := s.reaches(ctx, starts)
	for _, partition := range s.state.Partitions {
		if reach, short := reaches[partition.ID]; short {
			partition.End = reach
		}
		ranges = append(ranges, Range{Partition: partition.ID, From: starts[partition.ID], To: partition.End})
	}
	return ranges, err
}

// explainNoColumns reports why the first message is a bad row, which says more than that no message gave a column.
func (s *Source) explainNoColumns(ctx context.Context, layout Layout, first *placedMessage) error {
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
