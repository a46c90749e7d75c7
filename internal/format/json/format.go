// Package json reads JSON objects as rows: from files of lines or of one array, or one record at a time.
package json

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/lakeload/lakeload/internal/data/jsonscan"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format"
	"github.com/lakeload/lakeload/internal/format/text/blocks"
	"github.com/lakeload/lakeload/internal/format/text/guess"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/resource"
)

// Options say how files are read.
type Options struct {
	// Records is the path of the array that holds the rows, or empty.
	Records       string
	SkipRows      int
	KeepEmptyRows bool
	// Upsert says that the load is refused if the input lacks a column.
	Upsert bool
}

// Format is the format.Format for JSON.
type Format struct {
	options    Options
	rules      guess.Rules
	config     blocks.Config
	conclusion *Conclusion
}

// Within makes the decoders of the guesser's conclusion refuse a row that is past a ceiling.
func (g *Guesser) Within(row resource.Ceiling) { g.rules.Scalar.Row = row }

// New returns the format for one load.
func New(options Options, rules guess.Rules, config blocks.Config) *Format {
	return &Format{options: options, rules: rules, config: config}
}

func (f *Format) begin(reader *blocks.Reader) (framing, error) {
	if err := reader.SkipLines(f.options.SkipRows); err != nil {
		return 0, err
	}
	return readFraming(reader)
}

// errDeferred makes each stop before the record that it has just visited.
var errDeferred = errors.New("the record waits for its turn")

// each visits the records of a block from a position on, while visit asks for more. It returns where it stopped.
func (f *Format) each(frames framing, block *blocks.Block, at int, visit func(start, end int) (more bool, err error)) (int, error) {
	for more := true; more; {
		start, end, next, err := frames.next(block, at)
		if err != nil || start < 0 {
			return next, err
		}
		if int64(end-start) > f.config.MaxRecordSize {
			return next, block.Locate(f.config.TooLong(), start)
		}
		if more, err = visit(start, end); errors.Is(err, errDeferred) {
			return at, nil
		} else if err != nil {
			return next, block.Locate(err, start)
		}
		at = next
	}
	return at, nil
}

// Discover implements format.Format.
func (f *Format) Discover(ctx context.Context, files []format.File, request source.Request) ([]schema.Input, error) {
	var guesser *Guesser
	err := blocks.Discover(ctx, f.config, files, request.Whole, func() blocks.Walk[*Guesser] {
		guesser = NewGuesser(f.rules, request)
		return f.examine(guesser)
	}, func(whole bool) (sure bool, err error) {
		if f.conclusion, err = guesser.Conclude(whole); err != nil {
			return false, err
		}
		// The writer refuses input that lacks such a column, so a sample must not be the judge of that.
		mustHave := func(field schema.Field) bool {
			return (field.Required || f.options.Upsert) && !f.conclusion.Has(field.Name) && !slices.Contains(request.Generated, field.Name)
		}
		return f.conclusion.Sure() && !slices.ContainsFunc(request.Expected(), mustHave) && len(f.conclusion.root.fields) > 0, nil
	})
	if err != nil {
		return nil, err
	}
	for _, note := range f.conclusion.Notes() {
		f.config.Note(note, "%s", note)
	}
	if inputs := f.conclusion.Inputs(); !request.NoColumns(inputs) {
		return inputs, nil
	}
	return nil, f.explainNoColumns(ctx, files)
}

// explainNoColumns reports the first bad row of input that has no good one, which says more than that it has no columns.
func (f *Format) explainNoColumns(ctx context.Context, files []format.File) error {
	return f.Read(ctx, files, nil, func(_ int, batch *rows.Batch) error {
		if len(batch.Bad) == 0 {
			return nil
		}
		bad := batch.Bad[0]
		return fault.New(fault.BadInput, "%s", bad.Reason).At(batch.Origin.Place(bad.Row)).WithHint(hintFraming)
	})
}

func (f *Format) examine(guesser *Guesser) blocks.Walk[*Guesser] {
	begin := func(reader *blocks.Reader) (blocks.Job[*Guesser], error) {
		frames, err := f.begin(reader)
		return blocks.Job[*Guesser]{Cut: frames.cut, Parse: func(block *blocks.Block) (*Guesser, error) {
			fork := guesser.Fork()
			_, err := f.each(frames, block, 0, func(start, end int) (bool, error) {
				fork.at = start
				return true, fork.Observe(block.Data[start:end])
			})
			return fork, err
		}}, err
	}
	return blocks.Walk[*Guesser]{Begin: begin, Consume: func(block *blocks.Block, fork *Guesser) error {
		if err := guesser.Join(fork, block.Name, block.Place); err != nil {
			return block.Locate(err, 0)
		}
		return nil
	}}
}

// Read implements format.Format.
func (f *Format) Read(ctx context.Context, files []format.File, columns schema.Schema, emit func(int, *rows.Batch) error) error {
	conclusion := f.conclusion
	if conclusion == nil || len(columns) < len(conclusion.root.concluded.Fields) {
		return errors.New("the columns to read are not those that were discovered")
	}
	var present []int
	for position, field := range conclusion.root.concluded.Fields {
		if conclusion.Has(field.Name) {
			present = append(present, position)
		}
	}
	decoders := sync.Pool{New: func() any { return conclusion.NewDecoder(columns) }}
	return blocks.Read(ctx, f.config, files, columns, func(reader *blocks.Reader) (blocks.Filler, error) {
		frames, err := f.begin(reader)
		return blocks.Filler{Cut: frames.cut, Present: present, Fill: func(out *blocks.Output) error {
			decoder, _ := decoders.Get().(*Decoder)
			defer decoders.Put(decoder)
			return f.fill(frames, decoder, out)
		}}, err
	}, emit)
}

func (f *Format) fill(frames framing, decoder *Decoder, out *blocks.Output) (err error) {
	decoder.MarkOmitted = f.options.Upsert
	appendRecord := decoder.Append
	if out.Block.Valid() {
		appendRecord = decoder.appendValid
	}
	out.At, err = f.each(frames, out.Block, out.At, func(start, end int) (bool, error) {
		record := out.Block.Data[start:end]
		if out.Defers(record) {
			return false, errDeferred
		}
		if jsonscan.Space(record, 0) == len(record) {
			if !f.options.KeepEmptyRows {
				out.SkipEmpty(start)
				return true, nil
			}
			record = []byte("{}")
		}
		out.Trace(start, end)
		err := appendRecord(&out.Batch, record)
		return !out.Full(end - start), err
	})
	return err
}
