package topicadmin

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	hub "github.com/lakeload/lakeload/datahub"
	"github.com/lakeload/lakeload/internal/data/jsonscan"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source/datahub"
	"github.com/lakeload/lakeload/internal/sys/disk"
)

// maxLine is well above any record that fits in a request.
const maxLine = 32 << 20

// PutOptions say where records go.
type PutOptions struct {
	// Keys are the fields whose values make a record's key.
	Keys  []string
	Shard string
}

// Put writes each line of the input as a record, and returns how many. It checks all of them before it sends any, and
// keeps a copy in a temporary file meanwhile.
func (t *Topic) Put(ctx context.Context, name string, input io.Reader, options PutOptions) (int, error) {
	info, err := t.Handle.Info(ctx)
	if err != nil {
		return 0, err
	}
	parser, err := newLineParser(info.Schema, options)
	if err != nil {
		return 0, err
	}
	spool, err := disk.CreateTemp("", "lakeload-put-")
	if err != nil {
		return 0, fault.New(fault.Unavailable, "%w", err)
	}
	defer spool.Close()
	if err := copyUntil(ctx, spool, input); err != nil {
		return 0, fault.New(fault.BadInput, "%w", err).At(name)
	}
	if err := parser.each(ctx, name, spool.File, info.Schema.CheckRecord); err != nil {
		return 0, err
	}
	return t.send(ctx, parser, name, spool.File)
}

// copyUntil does not wait for a read of a terminal or a pipe once ctx has ended.
func copyUntil(ctx context.Context, to io.Writer, from io.Reader) error {
	done := make(chan error, 1)
	go func() {
		_, err := io.Copy(to, from)
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// send stops at the first record that fails for good.
func (t *Topic) send(ctx context.Context, parser *lineParser, name string, file io.ReadSeeker) (stored int, err error) {
	producer, err := t.Handle.NewProducer(ctx, hub.ProducerConfig{})
	if err != nil {
		return 0, err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var failure error
	outcome := func(err error) {
		if err == nil {
			stored++
		} else {
			failure = cmp.Or(failure, err)
			stop()
		}
	}
	err = parser.each(ctx, name, file, func(record hub.Record) error { return producer.SendAsync(ctx, record, outcome) })
	closeErr := producer.Close(ctx)
	if err = cmp.Or(failure, err, closeErr); err == nil {
		return stored, nil
	}
	explained := fault.From(t.Address.Explain(err))
	if _, refused := errors.AsType[*hub.Error](err); refused && stored == 0 && !errors.Is(err, hub.ErrUnavailable) {
		return 0, explained
	}
	return stored, fault.New(fault.OutcomeUnknown, "stopped after %d records were stored, and perhaps more: %s", stored, explained.Message).
		At(explained.Location).WithHint("putting the same input again repeats them")
}

// each visits the record of each line that is not blank.
func (p *lineParser) each(ctx context.Context, name string, file io.ReadSeeker, visit func(hub.Record) error) error {
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, maxLine)
	number := 1
	place := func() string { return fmt.Sprintf("%s, line %d", name, number) }
	for ; lines.Scan() && ctx.Err() == nil; number++ {
		line := lines.Bytes()
		if number == 1 {
			line = bytes.TrimPrefix(line, []byte("\ufeff"))
		}
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		record, err := p.parse(line)
		if err == nil {
			if err = visit(record); err != nil && !errors.Is(err, hub.ErrMalformedRecord) {
				return err
			}
		}
		if err != nil {
			return fault.New(fault.BadRow, "%s", strings.TrimPrefix(err.Error(), "datahub: malformed record: ")).At(place()).
				WithHint("nothing was sent; see the topic's fields with: loader topic show")
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fault.New(fault.Limit, "the line does not fit in a request of 4 MiB").At(place())
	}
	return cmp.Or(lines.Err(), ctx.Err())
}

// lineParser turns a line into a record: a JSON object by its members' names, or for a BLOB topic the line as it is.
type lineParser struct {
	blob bool
	// fields are the topic's, or for a BLOB topic only the keys.
	fields  hub.Schema
	matcher *schema.Matcher
	scratch []*rows.Column
	keys    []int
	shard   string
}

func newLineParser(fields hub.Schema, options PutOptions) (*lineParser, error) {
	if options.Shard != "" && len(options.Keys) > 0 {
		return nil, fault.New(fault.Usage, "--key and --shard do not go together")
	}
	p := &lineParser{blob: fields == nil, fields: fields, shard: options.Shard}
	for _, key := range options.Keys {
		if p.blob {
			p.fields = append(p.fields, hub.Field{Name: key, Type: hub.String})
		}
		i, err := findField(p.fields, "--key", key)
		if err != nil {
			return nil, err
		}
		p.keys = append(p.keys, i)
	}
	var columns schema.Schema
	for _, field := range p.fields {
		column := schema.Field{Name: field.Name, Type: datahub.ColumnType(field.Type)}
		columns, p.scratch = append(columns, column), append(p.scratch, rows.NewColumn(column.Type))
	}
	p.matcher = schema.Naming{}.Matcher(columns)
	return p, nil
}

func (p *lineParser) parse(line []byte) (record hub.Record, err error) {
	record.Shard = p.shard
	if len(p.fields) > 0 {
		if record.Values, err = p.values(line); err != nil {
			return record, err
		}
	}
	parts := make([]string, len(p.keys))
	for i, key := range p.keys {
		if record.Values[key] == nil {
			return record, fmt.Errorf("the key %s is missing or null", p.fields[key].Name)
		}
		parts[i] = fmt.Sprint(record.Values[key])
	}
	if record.Key = strings.Join(parts, ","); len(parts) > 0 && record.Key == "" {
		record.Key = `""` // Without a key the record could go to any shard.
	}
	if p.blob {
		record.Values, record.Data = nil, line
	}
	return record, nil
}

func (p *lineParser) values(line []byte) ([]any, error) {
	notObject := errors.New("the line is not one JSON object")
	at := jsonscan.Space(line, 0)
	if jsonscan.Peek(line, at) != '{' || !utf8.Valid(line) {
		return nil, notObject
	}
	if end := jsonscan.Value(line, at, 0); end < 0 || jsonscan.Space(line, end) != len(line) {
		return nil, notObject
	}
	values, seen := make([]any, len(p.fields)), make([]bool, len(p.fields))
	for at, more := jsonscan.Open(line, at, '}'); more; at, more = jsonscan.Next(line, at, '}') {
		raw, start := jsonscan.Key(line, at)
		name, _ := jsonscan.Unescape(nil, raw) // A broken name matches no field.
		at = jsonscan.Value(line, start, 1)
		i, err := p.matcher.Find(string(name))
		switch {
		case err != nil:
			return nil, err
		case i < 0 && p.blob:
			continue
		case i < 0:
			return nil, fmt.Errorf("the topic has no field %s", scalar.Quote(name))
		case seen[i]:
			return nil, fmt.Errorf("field %s is given twice", p.fields[i].Name)
		}
		seen[i] = true
		if values[i], err = p.value(i, line[start:at]); err != nil {
			return nil, fmt.Errorf("field %s: %w", p.fields[i].Name, err)
		}
	}
	return values, nil
}

func (p *lineParser) value(field int, text []byte) (any, error) {
	switch fieldType := p.fields[field].Type; {
	case string(text) == "null":
		return nil, nil
	case fieldType == hub.JSON:
		return string(text), nil
	case fieldType == hub.Timestamp:
		if micros, err := strconv.ParseInt(string(text), 10, 64); err == nil {
			return time.UnixMicro(micros).UTC(), nil
		}
	}
	column := p.scratch[field]
	column.Truncate(0)
	if err := (scalar.Options{Zone: scalar.ZoneOf(time.UTC)}).ParseJSON(column, text); err != nil || column.IsNull(0) {
		return nil, err
	}
	switch column.Type.Kind {
	case schema.Int:
		return rows.Values[int32](column)[0], nil
	case schema.Long:
		return rows.Values[int64](column)[0], nil
	case schema.Float:
		return rows.Values[float32](column)[0], nil
	case schema.Double:
		return rows.Values[float64](column)[0], nil
	case schema.Boolean:
		return rows.Values[bool](column)[0], nil
	case schema.Timestamptz:
		return time.UnixMicro(rows.Values[int64](column)[0]).UTC(), nil
	default:
		return string(column.Bytes(0)), nil
	}
}
