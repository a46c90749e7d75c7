// Package json reads JSON objects as rows: from files of objects, from the arrays of documents, or one record at a time.
package json

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"unicode/utf8"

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
	Records Path
	// Comment starts the lines that are no records.
	Comment       string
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
	lines      lines
	conclusion *Conclusion

	// columns are the names of the known ones.
	columns []string
	// advised counts the files that were begun, and wrapper is the path of the array that the first to seem so wraps.
	advised atomic.Int64
	wrapper atomic.Pointer[string]
}

// Within makes the decoders of the guesser's conclusion refuse a row that is past a ceiling.
func (g *Guesser) Within(row resource.Ceiling) { g.rules.Scalar.Row = row }

// New returns the format for one load.
func New(options Options, rules guess.Rules, config blocks.Config) *Format {
	return &Format{options: options, rules: rules, config: config, lines: lines{comment: []byte(options.Comment)}}
}

// Discover implements format.Format.
func (f *Format) Discover(ctx context.Context, files []format.File, request source.Request) ([]schema.Input, error) {
	var guesser *Guesser
	f.columns = request.Known.Names()
	err := blocks.Discover(ctx, f.config, files, request.Whole, func() blocks.Walk[*Guesser] {
		guesser = NewGuesser(f.rules, request)
		return f.examine(guesser, len(files) == 1)
	}, func(whole bool) (sure bool, err error) {
		if f.conclusion, err = guesser.Conclude(whole); err != nil {
			return false, err
		}
		// The writer refuses input that lacks such a column, so a sample must not be the judge of that.
		mustHave := func(field schema.Field) bool { return f.conclusion.Lacks(field, f.options.Upsert) }
		return f.conclusion.Sure() && !slices.ContainsFunc(request.Expected(), mustHave) && len(f.conclusion.root.fields) > 0, nil
	})
	if err != nil {
		return nil, f.explain(err)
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
		return fault.New(fault.BadInput, "%s", bad.Reason).At(batch.Origin.Place(bad.Row)).WithHint("%s", bad.Hint)
	})
}

func (f *Format) examine(guesser *Guesser, oneFile bool) blocks.Walk[*Guesser] {
	begin := func(reader *blocks.Reader) (blocks.Job[*Guesser], error) {
		cut, err := f.begin(reader, oneFile)
		return blocks.Job[*Guesser]{Cut: cut, Parse: func(block *blocks.Block) (*Guesser, error) {
			fork := guesser.Fork()
			_, err := f.each(block, 0, func(start, end int, proven bool) (bool, error) {
				fork.at = start
				return true, fork.observe(block.Data[start:end], proven)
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
	var rowless tally
	err := blocks.Read(ctx, f.config, files, columns, func(reader *blocks.Reader) (blocks.Filler, error) {
		cut, err := f.begin(reader, false)
		return blocks.Filler{Cut: cut, Present: present, Fill: func(out *blocks.Output) error {
			decoder, _ := decoders.Get().(*Decoder)
			defer decoders.Put(decoder)
			defer rowless.take(out.Block)
			return f.fill(decoder, out)
		}}, err
	}, emit)
	if err == nil && rowless.count > 0 {
		f.config.Note("rowless", "%s is missing or null in %d of the documents, first in %s; they are taken for pages without rows", f.options.Records, rowless.count, rowless.file)
	}
	return f.explain(err)
}

// tally counts the documents that an optional path has let pass. It is safe for concurrent use.
type tally struct {
	lock  sync.Mutex
	count int
	file  string
}

func (t *tally) take(block *blocks.Block) {
	if w, _ := block.Carry.(*walker); w != nil && w.rowless > 0 {
		t.lock.Lock()
		defer t.lock.Unlock()
		if t.count == 0 || block.Name < t.file {
			t.file = block.Name
		}
		t.count, w.rowless = t.count+w.rowless, 0
	}
}

func (f *Format) fill(decoder *Decoder, out *blocks.Output) (err error) {
	decoder.MarkOmitted = f.options.Upsert
	valid := out.Block.Valid()
	out.At, err = f.each(out.Block, out.At, func(start, end int, proven bool) (bool, error) {
		record := out.Block.Data[start:end]
		if out.Defers(record) {
			return false, errDeferred
		}
		if len(record) == 0 {
			if !f.options.KeepEmptyRows {
				out.SkipEmpty(start)
				return true, nil
			}
			record = []byte("{}")
		}
		if err := decoder.append(&out.Batch, record, valid, proven); err != nil {
			return false, err
		}
		if record[0] != '{' && (valid || utf8.Valid(record)) {
			out.Bad[len(out.Bad)-1].Hint = f.hintFor(out.Block, start, end)
		}
		out.Trace(start, end)
		return !out.Full(end - start), nil
	})
	return err
}
