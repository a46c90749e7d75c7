package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/datafile/read"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/pgcopy"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
)

// Enough is encoded ahead to keep the server busy while the next row group is fetched and decoded.
const chunkSize, chunksAhead = 256 << 10, 32

// transfer is one COPY of some columns of a run of files.
type transfer struct {
	*load
	run     run
	columns schema.Schema
	encoder pgcopy.Encoder
}

func (l *load) newTransfer(run run, columns []*binding) *transfer {
	t := &transfer{load: l, run: run}
	for _, b := range columns {
		t.add(b.field, b.wire())
	}
	return t
}

func (t *transfer) add(field schema.Field, wire pgcopy.Type) {
	field.Required = false
	t.columns = append(t.columns, field)
	t.encoder.Add(field.Type, wire)
}

func (l *load) copyToTable(ctx context.Context, run run) error {
	given := l.given(run.shape)
	if len(given) == 0 {
		inserted, err := l.exec(ctx, fmt.Sprintf("INSERT INTO %s SELECT FROM generate_series(1, %d)", l.table.name.sql(), run.rows))
		if err != nil {
			return err
		}
		return l.expect("inserted", inserted, run.rows)
	}
	return l.newTransfer(run, given).send(ctx, l.table.name.sql()+" ("+join(given, ", ", (*binding).name)+")")
}

// send reads and encodes on one goroutine while another feeds the server.
func (t *transfer) send(ctx context.Context, into string) error {
	producing, stop := context.WithCancel(ctx)
	defer stop()
	pipe := &chunks{full: make(chan []byte, chunksAhead), free: make(chan []byte, chunksAhead+2)}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer close(pipe.full)
		pipe.err = t.produce(producing, pipe)
	}()
	tag, err := pgclient.CopyFrom(ctx, t.tx.Conn().PgConn(), pipe, "COPY "+into+" FROM STDIN (FORMAT binary)")
	stop()
	<-done
	const copyAbandoned = "57014"
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case pipe.err != nil && !errors.Is(pipe.err, context.Canceled) && (err == nil || pgclient.State(err) == copyAbandoned):
		return pipe.err
	case err != nil:
		return t.locateError(ctx, err)
	}
	return t.expect("inserted", tag.RowsAffected(), t.run.rows)
}

func (t *transfer) produce(ctx context.Context, pipe *chunks) error {
	chunk, sent, reported := []byte(pgcopy.Header), int64(0), time.Now()
	for _, file := range t.run.files {
		var position int64
		err := t.read(ctx, file, func(batch *rows.Batch) (err error) {
			t.noteIDs(batch)
			for row := range batch.Len {
				if chunk, err = t.encoder.AppendRow(chunk, batch.Columns, row); err != nil {
					return t.refuse(err, batch, row)
				}
				if len(chunk) >= chunkSize {
					if chunk, err = pipe.swap(ctx, chunk); err != nil {
						return err
					}
				}
			}
			if position += int64(batch.Len); time.Since(reported) > 5*time.Second {
				t.report("copied %d of %d rows", sent+position, t.run.rows)
				reported = time.Now()
			}
			return nil
		})
		if err != nil {
			return explainFile(file, err)
		}
		if sent += position; position != file.Rows {
			return fault.New(fault.Refused, "a staged file has %d rows instead of %d", position, file.Rows).At(file.Location).WithHint("load the input again")
		}
	}
	_, err := pipe.swap(ctx, append(chunk, pgcopy.Trailer...))
	return err
}

func (t *transfer) read(ctx context.Context, file datafile.File, emit func(*rows.Batch) error) error {
	options := read.Options{Schema: t.columns, Limits: t.limits, Serial: true, NoPositions: true}
	return read.Live(ctx, t.storage, datafile.Live{File: file}, options, func(batch *rows.Batch, _ []int64) error { return emit(batch) })
}

func (t *transfer) refuse(err error, batch *rows.Batch, row int) error {
	value, ok := errors.AsType[*pgcopy.ValueError](err)
	if !ok {
		return err
	}
	return fault.New(fault.Refused, "%s; the row is %s", value.Reason, t.rowText(batch, row)).
		At(t.table.place(t.columns[value.Column].Name)).
		WithHint("mend the value and load again, or widen the column and run `loader stream retry %s`", t.job.StreamID)
}

// locateError adds the row at which the server stopped, which it gives only by number in a binary COPY.
func (t *transfer) locateError(ctx context.Context, err error) error {
	server, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || pgclient.Transient(err) {
		return err
	}
	place := regexp.MustCompile(`(?m)^COPY .*, line (\d+)(?:, column (.*))?$`).FindStringSubmatch(server.Where)
	if place == nil {
		return err
	}
	failure := pgclient.Explain(err, setting, fault.Refused).At("table " + t.table.name.String())
	for _, b := range t.bindings {
		if t.source == "" && b.column.Name == place[2] || t.source != "" && b.alias() == place[2] {
			failure.Location = t.table.place(b.column.Name)
		}
	}
	line, _ := strconv.ParseInt(place[1], 10, 64)
	if text := t.findRow(ctx, line-1); text != "" {
		failure.Message += "; the row is " + text
	}
	return failure
}

// findRow reads a row of the run again. It gives nothing if it cannot, since it only adds to another error.
func (t *transfer) findRow(ctx context.Context, number int64) (text string) {
	for _, file := range t.run.files {
		if number >= file.Rows {
			number -= file.Rows
			continue
		}
		_ = t.read(ctx, file, func(batch *rows.Batch) error {
			if number >= int64(batch.Len) {
				number -= int64(batch.Len)
				return nil
			}
			text = t.rowText(batch, int(max(number, 0)))
			return io.EOF
		})
		break
	}
	return text
}

func (t *transfer) rowText(batch *rows.Batch, row int) string {
	const longestValue, mostColumns = 80, 30
	var parts []string
	for i, field := range t.columns {
		if field.ID >= datafile.MarkID {
			break
		}
		if i == mostColumns {
			parts = append(parts, "…")
			break
		}
		value := string(scalar.AppendJSON(nil, batch.Columns[i], row))
		if len(value) > longestValue {
			value = strings.ToValidUTF8(value[:longestValue], "") + "…"
		}
		parts = append(parts, field.Name+"="+value)
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

// chunks is a pipe with room for several buffers, which go round.
type chunks struct {
	full, free chan []byte
	// err is set before full is closed.
	err error

	current []byte
	offset  int
}

// swap hands a buffer to the reader and returns an empty one.
func (c *chunks) swap(ctx context.Context, chunk []byte) ([]byte, error) {
	select {
	case c.full <- chunk:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	select {
	case empty := <-c.free:
		return empty[:0], nil
	default:
		return nil, nil
	}
}

func (c *chunks) Read(into []byte) (int, error) {
	if c.offset == len(c.current) {
		// A buffer that one huge row has stretched is not kept.
		if c.current != nil && cap(c.current) <= 4*chunkSize {
			c.free <- c.current
		}
		var open bool
		c.offset = 0
		if c.current, open = <-c.full; !open {
			if c.err != nil {
				return 0, errors.New("the loader gave up")
			}
			return 0, io.EOF
		}
	}
	n := copy(into, c.current[c.offset:])
	c.offset += n
	return n, nil
}
