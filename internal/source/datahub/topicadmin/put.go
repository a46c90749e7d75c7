package topicadmin

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	hub "github.com/lakeload/lakeload/datahub"
	"github.com/lakeload/lakeload/internal/fault"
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
