package topic

import (
	"cmp"
	"context"
	"slices"

	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/source/topic/internal/connect"
)

const hintUntyped = "events without schemas do not say how decimals and times are encoded: " +
	"set the converter's schemas.enable=true, or load such columns as strings"

// debeziumFormat reads change events. It rewrites each event's row as plain JSON, for the JSON decoder, and takes the
// types of the columns from the events' schemas if they have any.
func (s *Source) debeziumFormat(ctx context.Context, request source.Request, scan Scan) (Layout, error) {
	types, untyped, err := s.rowTypes(ctx, scan)
	if err != nil {
		return Layout{}, err
	}
	typed := make([]schema.Input, len(types))
	for i, t := range types {
		chosen, err := convert.Choose(request.Choice, t.Columns())
		if err != nil {
			return Layout{}, err
		}
		typed[i] = schema.Input{Columns: schema.FieldsOf(chosen), Strict: true}
	}
	// The JSON decoder must use the schemas' types, so the guesser is given those columns as known ones.
	merged, err := request.Merge(typed...)
	if err != nil {
		return Layout{}, err
	}
	for _, position := range slices.Concat(merged.Positions...) {
		// Their values have types of their own, whatever JSON they are rewritten as.
		merged.Columns[position : position+1].Walk(func(_ string, field *schema.Field) { field.Declare(field.Type) })
	}
	if request.Known, request.Transient = merged.Columns, nil; untyped && request.Grow {
		s.env.Note("the events have no schemas, so new columns hold decimals and times as Debezium encoded them")
	}
	request.QuotedDocuments, request.Choice = true, request.Choice.Against(request.Known, request.Mapping)
	conclusion, err := s.guessJSON(request, func(observe func(*Message, []byte) error) error {
		for _, t := range types {
			if err := observe(&Message{}, nullsFor(nil, t.Columns(), request.Choice)); err != nil {
				return err
			}
		}
		if !untyped {
			return nil
		}
		events := s.newEvents(request)
		return scan(func(message *Message) error {
			row, _, err := events.row(ctx, message)
			if err == nil && row != nil {
				err = observe(message, row)
			}
			return ignoreBad(err)
		})
	})
	if err != nil {
		return Layout{}, err
	}
	inputs := typed
	if untyped {
		inputs = conclusion.Inputs()
	}
	return Layout{Inputs: inputs, NewDecoder: func(to schema.Merged) Decoder {
		events, decoder := s.newEvents(request), conclusion.NewDecoder(to.Columns)
		decoder.MarkOmitted = s.env.Upsert
		return func(ctx context.Context, batch *rows.Batch, message *Message) (rows.Mark, error) {
			row, event, err := events.row(ctx, message)
			switch bad := len(batch.Bad); {
			case err != nil:
				return rows.Put, rejectBad(batch, err)
			case event.deletes:
				return rows.Tombstone, &deletion{before: event.before, beforeType: event.beforeType}
			case event.afterType == nil && !untyped, event.afterType != nil && !slices.Contains(types, event.afterType):
				return rows.Put, source.ErrGuessWrong
			default:
				if err = decoder.Append(batch, row); len(batch.Bad) > bad && event.afterType == nil {
					hintAtEncoding(&batch.Bad[bad], to.Columns)
				}
				return rows.Put, err
			}
		}
	}}, nil
}

// rowTypes returns the types of the events' rows, and whether any event has none.
func (s *Source) rowTypes(ctx context.Context, scan Scan) (types []*connect.Type, untyped bool, err error) {
	events := s.newEvents(source.Request{})
	err = scan(func(message *Message) error {
		event, err := events.open(ctx, message)
		switch {
		case err != nil || event.deletes:
		case event.afterType == nil:
			untyped = true
		case !slices.Contains(types, event.afterType):
			types = append(types, event.afterType)
		}
		return ignoreBad(err)
	})
	return types, untyped, err
}

// nullsFor appends a record that shows which columns the input has, and nothing about their types.
func nullsFor(record []byte, columns schema.Schema, choice *schema.Choice) []byte {
	record = append(record, '{')
	for _, column := range columns {
		record = connect.AppendName(record, []byte(column.Name))
		if flat := choice.Flat(column.Name); flat != nil && column.Type.Kind == schema.Struct {
			record = nullsFor(record, column.Type.Fields, flat)
		} else {
			record = append(record, "null"...)
		}
	}
	return append(record, '}')
}

func hintAtEncoding(bad *rows.BadRow, columns schema.Schema) {
	encodable := []schema.Kind{schema.Decimal, schema.Time, schema.Timestamp, schema.Timestamptz}
	if index := columns.Index(bad.Column); index >= 0 && bad.Hint == "" && slices.Contains(encodable, columns[index].Type.Kind) {
		bad.Hint = hintUntyped
	}
}

// event is one change. after and before are JSON objects, or nil.
type event struct {
	deletes       bool
	after, before []byte
	// The types are nil for an event without a schema. beforeType is set only for a delete.
	afterType, beforeType *connect.Type
}

// events reads change events, for one goroutine.
type events struct {
	unwrapper *unwrapper
	isAvro    bool
	request   source.Request
	matcher   *schema.Matcher
	// untyped caches, by a field's name, the type that its column implies.
	untyped map[string]*connect.Type
	// chosen caches the types of rows as the choice wants them rewritten.
	chosen map[*connect.Type]*connect.Type
	plain  []byte
}

func (s *Source) newEvents(request source.Request) *events {
	return &events{
		unwrapper: s.newUnwrapper(), isAvro: s.options.format() == "avro",
		request: request, matcher: request.Naming.Matcher(request.Known), untyped: map[string]*connect.Type{},
		chosen: map[*connect.Type]*connect.Type{},
	}
}

func (e *events) open(ctx context.Context, message *Message) (event, error) {
	payload, t, err := e.unwrapper.unwrap(ctx, message.Value, e.isAvro)
	if err != nil {
		return event{}, err
	}
	if payload[0] == 'n' {
		// Some converters write a tombstone as a null payload.
		return event{deletes: true}, nil
	}
	var operation, before, after []byte
	for name, value := range connect.Members(payload) {
		switch isObject := value[0] == '{'; {
		case string(name) == "op":
			operation = value
		case string(name) == "before" && isObject:
			before = value
		case string(name) == "after" && isObject:
			after = value
		}
	}
	switch op := string(operation); {
	case (op == `"c"` || op == `"r"` || op == `"u"`) && after != nil:
		return event{after: after, before: before, afterType: t.Field("after")}, nil
	case op == `"d"`:
		return event{deletes: true, before: before, beforeType: t.Field("before")}, nil
	case op == `"t"`:
		return event{}, fault.New(fault.Unsupported, "the source table was truncated here, which a load cannot apply").
			WithHint("load what came after it into a new table, with --from TIME")
	default:
		return event{}, badMessage{reason: scalar.Quote(payload) + " is no Debezium event that changes a row"}
	}
}

// row returns an event's row as plain JSON, which holds until the next call. It is nil for a delete.
func (e *events) row(ctx context.Context, message *Message) ([]byte, event, error) {
	change, err := e.open(ctx, message)
	if err != nil || change.deletes {
		return nil, change, err
	}
	plain, rowType := append(e.plain[:0], '{'), e.chosen[change.afterType]
	if rowType == nil {
		rowType = change.afterType.Within(e.request.Choice)
		e.chosen[change.afterType] = rowType
	}
	for name, value := range connect.Members(change.after) {
		if connect.IsUnavailable(value) && e.reads(string(name)) {
			if value = change.unchanged(name); value == nil {
				return nil, change, badMessage{
					column: string(name), reason: "the event has Debezium's placeholder for a value that the database did not send",
					hint: "set REPLICA IDENTITY FULL on the source table, or use the connector's post processor that reselects columns",
				}
			}
		}
		t, hint := rowType.Field(string(name)), ""
		if change.afterType == nil {
			t, hint = e.impliedType(name), hintUntyped
		}
		if plain, err = t.Plain(connect.AppendName(plain, name), value); err != nil {
			bad := asBadMessage(string(name), err)
			bad.hint = cmp.Or(hint, bad.hint)
			return nil, change, bad
		}
	}
	e.plain = append(plain, '}')
	return e.plain, change, nil
}

// reads reports whether a field of the rows, or some part of it, goes to a column.
func (e *events) reads(name string) bool {
	verdict := e.request.Choice.Of(name)
	position, _ := e.matcher.Find(name)
	return verdict == schema.Take || verdict == schema.Enter && position >= 0
}

// unchanged looks in before for the value of a column that is unavailable in after, and returns nil if it is not there. Only
// large values are ever unavailable, so a blank value in before is a placeholder too.
func (c event) unchanged(column []byte) []byte {
	for name, value := range connect.Members(c.before) {
		if string(name) == string(column) && value[0] != 'n' && !connect.IsUnavailable(value) && !connect.IsBlank(value) {
			return value
		}
	}
	return nil
}

func (e *events) impliedType(name []byte) *connect.Type {
	t, found := e.untyped[string(name)]
	if !found {
		var column schema.Type
		// The decoder reports an ambiguous name.
		if index, _ := e.matcher.Find(string(name)); index >= 0 {
			column = e.request.Known[index].Type
		} else {
			column, _ = e.request.TypeFor(schema.Field{Name: e.request.Naming.NewName(string(name))}, string(name))
		}
		// Names that are skipped may be without number.
		if t = connect.Untyped(column).For(e.request.Choice, string(name)); len(e.untyped) < 2*schema.MaxColumns {
			e.untyped[string(name)] = t
		}
	}
	return t
}
