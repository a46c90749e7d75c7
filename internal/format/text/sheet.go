package text

import (
	"context"
	"io"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format"
	"github.com/lakeload/lakeload/internal/format/csv"
	"github.com/lakeload/lakeload/internal/format/text/blocks"
	"github.com/lakeload/lakeload/internal/format/xlsx"
	"github.com/lakeload/lakeload/internal/source"
)

// NewSheet returns the format for a sheet of each Excel workbook. If the options are not valid, its methods say so.
func NewSheet(options Options, env source.Env) format.Format {
	// These may be given for other files of the load, and say nothing of a sheet.
	options.Delimiter, options.Quote, options.Escape = string(xlsx.Delimiter), `"`, string(xlsx.Escape)
	options.Encoding = "utf-8"
	return newFormat(options, env, sheetFormat, nil)
}

func sheetFormat(o Options, s settings, env source.Env, config blocks.Config) format.Format {
	options := xlsx.Options{Sheet: o.Sheet, FromColumnA: o.NoHeader, SkipFooter: o.SkipFooter, Comment: o.Comment, Nulls: o.Nulls, Note: config.Note}
	if o.SkipRows != nil {
		options.SkipRows = *o.SkipRows
	}
	if env.Private {
		options.Unread = csv.UnreadCell
	}
	reader := xlsx.NewReader(options, env.Limits)
	s.csv.Typed, s.csv.Private, s.csv.Unread = true, env.Private, reader.Unread
	return sheets{csv: csv.New(s.csv, s.rules, config), reader: reader}
}

// sheets shows workbooks to the CSV format as if they were its own files.
type sheets struct {
	csv    format.Format
	reader *xlsx.Reader
}

func (s sheets) asCSV(workbooks []format.File) []format.File {
	files := make([]format.File, len(workbooks))
	for i, workbook := range workbooks {
		files[i] = workbook
		files[i].Open = func(ctx context.Context) (io.ReadCloser, error) { return s.reader.Open(ctx, workbook) }
	}
	return files
}

func (s sheets) Discover(ctx context.Context, files []format.File, request source.Request) ([]schema.Input, error) {
	return s.csv.Discover(ctx, s.asCSV(files), request)
}

func (s sheets) Read(ctx context.Context, files []format.File, columns schema.Schema, emit func(int, *rows.Batch) error) error {
	return s.csv.Read(ctx, s.asCSV(files), columns, emit)
}
