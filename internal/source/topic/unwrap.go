package topic

import (
	"bytes"
	"context"
	"unicode/utf8"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/jsonscan"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format/avro"
	"github.com/lakeload/lakeload/internal/source/topic/internal/connect"
)

// unwrapper decodes keys and change events to JSON, with their Connect type if they have a schema. It takes plain JSON, JSON with
// an embedded schema, and Avro. It is for one goroutine.
type unwrapper struct {
	source  *Source
	readers map[uint32]*avroReader
	json    []byte
	// ignoresNames takes Avro values for what their own types say.
	ignoresNames bool
	// lastText is the latest schema that came inside a message. The next message most likely has the same.
	lastText []byte
	lastType *connect.Type
}

type avroReader struct {
	writer      *avro.Schema
	connectType *connect.Type
	decoder     *avro.Decoder
	batch       *rows.Batch
	// record views the batch's columns as one value.
	record rows.Column
}

func (s *Source) newUnwrapper() *unwrapper {
	return &unwrapper{source: s, readers: map[uint32]*avroReader{}}
}

// unwrap returns one well-formed JSON value, which holds until the next call.
func (u *unwrapper) unwrap(ctx context.Context, data []byte, isAvro bool) ([]byte, *connect.Type, error) {
	if isAvro {
		return u.fromAvro(ctx, data)
	}
	if data = bytes.TrimSpace(u.source.skipSchemaID(data)); len(data) > 0 && utf8.Valid(data) {
		if payload, text := u.split(data); payload != nil {
			t, err := u.typeOf(text)
			return payload, t, err
		}
		if jsonscan.Value(data, 0, 0) == len(data) {
			return data, nil, nil
		}
	}
	return nil, nil, badMessage{reason: scalar.Quote(data) + " is not JSON", hint: "for Avro, name the registry with --registry URL"}
}

// split returns the two parts of an object that has a schema and a payload, and nothing else.
func (u *unwrapper) split(data []byte) (payload, schemaText []byte) {
	if data[0] != '{' {
		return nil, nil
	}
	at, more := jsonscan.Open(data, 0, '}')
	for more {
		name, start := jsonscan.Key(data, at)
		isSchema, end := string(name) == "schema", start+len(u.lastText)
		if start < 0 || !isSchema && string(name) != "payload" {
			return nil, nil
		}
		if !isSchema || u.lastText == nil || !bytes.HasPrefix(data[start:], u.lastText) {
			end = jsonscan.Value(data, start, 0)
		}
		switch {
		case end < 0:
			return nil, nil
		case isSchema:
			schemaText = data[start:end]
		default:
			payload = data[start:end]
		}
		at, more = jsonscan.Next(data, end, '}')
	}
	if at != len(data) || schemaText == nil || schemaText[0] != '{' && schemaText[0] != 'n' {
		return nil, nil
	}
	return payload, schemaText
}

func (u *unwrapper) typeOf(text []byte) (*connect.Type, error) {
	if bytes.Equal(text, u.lastText) {
		return u.lastType, nil
	}
	known, found := u.source.types.Load(string(text))
	if !found {
		parsed, err := connect.Parse(text)
		if err != nil {
			return nil, badMessage{reason: "the schema in the message is malformed: " + err.Error()}
		}
		known, _ = u.source.types.LoadOrStore(string(text), parsed)
	}
	u.lastText = append(u.lastText[:0], text...)
	u.lastType, _ = known.(*connect.Type)
	return u.lastType, nil
}

func (u *unwrapper) fromAvro(ctx context.Context, data []byte) ([]byte, *connect.Type, error) {
	id, datum, err := unframe(data)
	if err != nil {
		return nil, nil, err
	}
	reader := u.readers[id]
	if reader == nil {
		if reader, err = u.newReader(ctx, id); err != nil {
			return nil, nil, err
		}
		u.readers[id] = reader
	}
	reader.batch.Reset()
	if err := appendDatum(reader.decoder, reader.batch, datum); err != nil {
		return nil, nil, err
	}
	if bad := reader.batch.Bad; len(bad) > 0 {
		return nil, nil, badMessage{column: bad[0].Column, reason: bad[0].Reason, hint: bad[0].Hint}
	}
	if !reader.writer.IsRecord() {
		u.json = scalar.AppendJSON(u.json[:0], reader.batch.Columns[0], 0)
		return u.json, reader.connectType.Field("value"), nil
	}
	u.json = scalar.AppendJSON(u.json[:0], &reader.record, 0)
	return u.json, reader.connectType, nil
}

func (u *unwrapper) newReader(ctx context.Context, id uint32) (*avroReader, error) {
	writer, err := u.source.writerSchema(ctx, id)
	if err != nil {
		return nil, err
	}
	columns := writer.Columns().Settle()
	reader := &avroReader{writer: writer, batch: rows.NewBatch(columns)}
	reader.record = rows.Column{Type: schema.StructOf(columns...), Len: 1, Children: reader.batch.Columns}
	if u.ignoresNames {
		reader.connectType = connect.FromAvro(writer, nil)
	} else {
		known, _ := u.source.types.LoadOrStore(writer, connect.FromAvro(writer, writer.ConnectNames()))
		reader.connectType, _ = known.(*connect.Type)
	}
	reader.decoder, err = avro.NewDecoder(writer, columns, convert.Options{Naming: schema.Naming{Keep: true}})
	return reader, err
}
