package topic

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/avro"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/source/topic/internal/registry"
)

// frameSize is the length of Confluent's framing: a zero byte, and the id of the writer's schema.
const frameSize = 5

func isFramed(data []byte) bool { return len(data) >= frameSize && data[0] == 0 }

func unframe(data []byte) (id uint32, datum []byte, err error) {
	if !isFramed(data) {
		return 0, nil, badMessage{reason: "the message does not start with the id of an Avro schema", hint: hintFormat}
	}
	return binary.BigEndian.Uint32(data[1:]), data[frameSize:], nil
}

// appendDatum adds one row, or none if it returns a badMessage.
func appendDatum(decoder *avro.Decoder, batch *rows.Batch, datum []byte) error {
	before, bad := batch.Len, len(batch.Bad)
	rest, err := decoder.Append(batch, datum)
	switch {
	case errors.Is(err, fault.Limit):
		return err
	case err != nil:
		return badMessage{reason: fault.From(err).Message}
	case len(rest) > 0:
		// Avro has no other sign that the data was written with another schema. Reject cuts the columns back.
		batch.Len, batch.Bad = before, batch.Bad[:bad]
		return badMessage{reason: fmt.Sprintf("the Avro data does not fit its schema: %d bytes are left over", len(rest))}
	default:
		return nil
	}
}

// avroFormat reads each message with the schema that it names.
func (s *Source) avroFormat(ctx context.Context, request source.Request, scan Scan) (Layout, error) {
	// writers are the schemas that the columns are made for.
	writers := map[uint32]*avro.Schema{}
	err := scan(func(message *Message) error {
		id, _, err := unframe(message.Value)
		if err == nil && writers[id] == nil {
			var writer *avro.Schema
			if writer, err = s.writerSchema(ctx, id); err == nil {
				writers[id] = writer
			}
		}
		return ignoreBad(err)
	})
	if err != nil {
		return Layout{}, err
	}
	var inputs []schema.Input
	for _, id := range slices.Sorted(maps.Keys(writers)) {
		place := fmt.Sprintf("Avro schema %d", id)
		chosen, err := convert.Choose(request.Choice, writers[id].Columns())
		if err != nil {
			return Layout{}, fault.From(err).At(place)
		}
		inputs = append(inputs, schema.Input{Place: place, Columns: schema.FieldsOf(chosen), Strict: true})
	}
	options := convert.Options{Naming: request.Naming, TruncateNanos: request.TruncateNanos, Row: s.env.Limits.Row(), LikeText: true, Choice: request.Choice}
	if options.Zone, err = s.options.Text.Zone(); err != nil {
		return Layout{}, err
	}
	return Layout{Inputs: inputs, NewDecoder: func(to schema.Merged) Decoder {
		decoders := map[uint32]*avro.Decoder{}
		addDecoder := func(ctx context.Context, id uint32) error {
			writer, err := s.writerSchema(ctx, id)
			if err != nil {
				return err
			}
			if writers[id] == nil {
				return source.ErrGuessWrong
			}
			decoders[id], err = avro.NewDecoder(writer, to.Columns, options)
			return err
		}
		return func(ctx context.Context, batch *rows.Batch, message *Message) (rows.Mark, error) {
			id, datum, err := unframe(message.Value)
			if err == nil && decoders[id] == nil {
				err = addDecoder(ctx, id)
			}
			if err == nil {
				err = appendDatum(decoders[id], batch, datum)
			}
			return rows.Put, rejectBad(batch, err)
		}
	}}, nil
}

func (s *Source) writerSchema(ctx context.Context, id uint32) (*avro.Schema, error) {
	writer, err := s.registry.Schema(ctx, id)
	if unusable, ok := errors.AsType[registry.Unusable](err); ok {
		return nil, badMessage{reason: string(unusable), hint: "check --registry and --format"}
	}
	return writer, err
}
