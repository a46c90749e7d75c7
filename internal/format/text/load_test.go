package text

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format"
	"github.com/lakeload/lakeload/internal/format/text/blocks"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

// sizes are the settings that must never change a result. Zero keeps the default.
type sizes struct{ block, sample, workers int }

// job is a load as the pipeline runs it.
type job struct {
	format  constructor
	options Options
	request source.Request
	sizes   sizes
}

// outcome is what a job gave.
type outcome struct {
	columns   schema.Schema
	rows      []string // bad ones start with "!"
	badTexts  []string
	lacking   []string
	notes     []string
	restarted bool
	err       error
}

// summary has the columns, the rows and any error, one on each line.
func (o outcome) summary() string {
	if o.err != nil {
		return fmt.Sprintf("%s: %v", string(fault.From(o.err).Code), o.err)
	}
	return strings.Join(append([]string{o.columns.String()}, o.rows...), "\n")
}

type countedFile struct {
	io.Reader
	open *atomic.Int64
}

func (f countedFile) Close() error {
	f.open.Add(-1)
	return nil
}

// load names the files a, b and so on.
func (j job) load(t testing.TB, contents ...string) outcome {
	t.Helper()
	var open atomic.Int64
	files := make([]format.File, len(contents))
	for i, content := range contents {
		files[i] = format.File{Name: string(rune('a' + i%26)), Open: func(context.Context) (io.ReadCloser, error) {
			open.Add(1)
			return countedFile{strings.NewReader(content), &open}, nil
		}}
	}
	o := j.loadFiles(t, files)
	if open.Load() != 0 {
		t.Errorf("%d files are still open", open.Load())
	}
	return o
}

func (j job) loadFiles(t testing.TB, files []format.File) (o outcome) {
	t.Helper()
	var mutex sync.Mutex
	env := source.Env{Limits: resource.New(0, j.sizes.workers, ""), Note: func(text string) {
		mutex.Lock()
		defer mutex.Unlock()
		o.notes = append(o.notes, text)
	}}
	format := newFormat(j.options, env, j.format, func(config *blocks.Config) {
		if j.sizes.block > 0 {
			config.BlockSize = j.sizes.block
		}
		if j.sizes.sample > 0 {
			config.SampleSize = j.sizes.sample
		}
	})
	j.request.Grow = j.request.Grow || j.request.Known == nil
	if o.err = o.read(t, format, files, j.request); errors.Is(o.err, source.ErrGuessWrong) && !j.request.Whole {
		j.request.Whole, o.restarted = true, true
		o.err = o.read(t, format, files, j.request)
	}
	if errors.Is(o.err, source.ErrGuessWrong) {
		t.Errorf("a guess from the whole input was wrong: %v", o.err)
	}
	return o
}

func discover(t testing.TB, format format.Format, files []format.File, request source.Request) (schema.Schema, error) {
	inputs, err := format.Discover(t.Context(), files, request)
	if err != nil {
		return nil, err
	}
	return testkit.Must(request.Merge(inputs...)).Columns, nil
}

func (o *outcome) read(t testing.TB, format format.Format, files []format.File, request source.Request) error {
	columns, err := discover(t, format, files, request)
	if err != nil {
		return err
	}
	o.columns, o.rows, o.badTexts, o.lacking = columns.Settle(), nil, nil, nil
	return format.Read(t.Context(), files, o.columns, func(_ int, batch *rows.Batch) error {
		for i, column := range batch.Columns {
			if name := o.columns[i].Name; column == nil && !slices.Contains(o.lacking, name) {
				o.lacking = append(o.lacking, name)
			} else if column != nil && column.Len != batch.Len {
				return fmt.Errorf("column %s has %d rows of %d", name, column.Len, batch.Len)
			}
		}
		lines := randomrows.Lines(batch)
		for _, bad := range batch.Bad {
			lines[bad.Row] = fmt.Sprintf("! %s [%s] %s | %s", batch.Origin.Place(bad.Row), bad.Column, bad.Reason, bad.Hint)
			o.badTexts = append(o.badTexts, string(batch.Origin.Text(bad.Row)))
		}
		o.rows = append(o.rows, lines...)
		return nil
	})
}

// example is an input and what must come of it.
type example struct {
	name  string
	input string // files are set apart by form feeds
	// want has a line for each line of the summary. In it, "…" stands for any text.
	want    string
	known   string
	grow    bool
	options Options
	request source.Request
	note    string
}

func matches(got, want string) bool {
	parts := strings.Split(want, "…")
	rest, ok := strings.CutPrefix(got, parts[0])
	for _, part := range parts[1:] {
		if !ok {
			return false
		}
		_, rest, ok = strings.Cut(rest, part)
	}
	return ok && (rest == "" || strings.HasSuffix(want, "…"))
}

// runExamples loads each as it is, and then with a sample of one row, so that every guess is put to the test.
func runExamples(t *testing.T, format constructor, examples []example) {
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			j := job{format: format, options: e.options, request: e.request}
			if j.request.Grow = e.grow; e.known != "" {
				j.request.Known = randomrows.MustSchema(e.known)
			}
			for _, j.sizes = range []sizes{{workers: 1}, {block: 1, sample: 1, workers: 8}, {block: 23, sample: 9, workers: 2}} {
				o := j.load(t, strings.Split(e.input, "\f")...)
				if !slices.EqualFunc(strings.Split(o.summary(), "\n"), strings.Split(e.want, "\n"), matches) {
					t.Fatalf("with %+v, got\n%s\nwant\n%s", j.sizes, o.summary(), e.want)
				}
				if e.note != "" && j.sizes.sample == 0 && strings.Count(strings.Join(o.notes, "\n"), e.note) != 1 {
					t.Errorf("the notes are %q, want one with %q", o.notes, e.note)
				}
			}
		})
	}
}

func types(t *testing.T, columns string) map[string]schema.Type {
	t.Helper()
	settled := map[string]schema.Type{}
	for _, field := range randomrows.MustSchema(columns) {
		settled[field.Name] = field.Type
	}
	return settled
}
