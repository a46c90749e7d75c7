package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
)

// rowPrinter prints a scan as it goes. A bufio.Writer keeps its first error, so end need not return one.
type rowPrinter interface {
	start(columns schema.Schema) error
	row(batch *rows.Batch, row int) error
	// end is told the error that cut the scan short, if one did.
	end(err error)
}

func newRowPrinter(out *bufio.Writer, format string, oneObject, spreadsheet bool) (rowPrinter, error) {
	switch {
	case format != "table" && format != "csv" && format != "jsonl":
		return nil, fault.New(fault.Usage, "--format must be table, csv or jsonl")
	case oneObject || format == "jsonl":
		return &jsonPrinter{out: out, oneObject: oneObject}, nil
	case format == "csv":
		return &csvPrinter{out: out, spreadsheet: spreadsheet}, nil
	default:
		return &tablePrinter{out: out}, nil
	}
}

// jsonPrinter prints JSON Lines, or one object with "columns", "rows" and, if the scan fails, "error".
type jsonPrinter struct {
	out       *bufio.Writer
	oneObject bool
	keys      [][]byte
	documents []bool
	any       bool
}

func (p *jsonPrinter) start(columns schema.Schema) error {
	for _, column := range columns {
		key := rows.NewColumn(schema.Of(schema.String))
		key.AppendBytes([]byte(column.Name))
		p.documents = append(p.documents, column.HoldsJSON())
		p.keys = append(p.keys, append(scalar.AppendJSON(nil, key, 0), ':'))
	}
	if !p.oneObject {
		return nil
	}
	described, err := json.Marshal(load.Columns(columns, columns))
	if err == nil {
		_, err = p.out.WriteString(`{"columns":` + string(described) + `,"rows":[`)
	}
	return err
}

func (p *jsonPrinter) row(batch *rows.Batch, row int) error {
	line := p.out.AvailableBuffer()
	if p.oneObject && p.any {
		line = append(line, ',')
	}
	p.any, line = true, append(line, '{')
	for i, column := range batch.Columns {
		if i > 0 {
			line = append(line, ',')
		}
		if line = append(line, p.keys[i]...); p.documents[i] {
			line = appendDocument(line, column, row)
		} else {
			line = scalar.AppendJSON(line, column, row)
		}
	}
	if line = append(line, '}'); !p.oneObject {
		line = append(line, '\n')
	}
	_, err := p.out.Write(line)
	return err
}

// appendDocument prints a JSON document, or a list of them, as JSON. As a string it would load again as a JSON string.
func appendDocument(line []byte, c *rows.Column, row int) []byte {
	if c.IsNull(row) {
		return append(line, "null"...)
	}
	if c.Type.Kind != schema.List {
		// In valid JSON a line break can only be white space.
		return append(line, bytes.Map(func(r rune) rune {
			if r == '\n' || r == '\r' {
				return ' '
			}
			return r
		}, c.Bytes(row))...)
	}
	line = append(line, '[')
	for entry := c.Offsets[row]; entry < c.Offsets[row+1]; entry++ {
		if entry > c.Offsets[row] {
			line = append(line, ',')
		}
		line = appendDocument(line, c.Children[0], int(entry))
	}
	return append(line, ']')
}

func (p *jsonPrinter) end(err error) {
	if !p.oneObject {
		return
	}
	ending := "]"
	if err != nil {
		explained, _ := json.Marshal(load.Explain(err))
		ending += `,"status":"failed","error":` + string(explained)
	}
	_, _ = p.out.WriteString(ending + "}\n")
}

type csvPrinter struct {
	out         *bufio.Writer
	spreadsheet bool
	field       []byte
}

func (p *csvPrinter) start(columns schema.Schema) error {
	var line []byte
	for _, name := range columns.Names() {
		line = append(p.appendText(line, []byte(name)), ',')
	}
	return p.writeLine(line)
}

func (p *csvPrinter) row(batch *rows.Batch, row int) error {
	line := p.out.AvailableBuffer()
	for _, column := range batch.Columns {
		switch kind := column.Type.Kind; {
		case column.IsNull(row):
		case kind == schema.String || kind == schema.Binary || kind == schema.Fixed || kind.Nested():
			p.field = scalar.AppendText(p.field[:0], column, row)
			line = p.appendText(line, p.field)
		default:
			line = scalar.AppendText(line, column, row)
		}
		line = append(line, ',')
	}
	return p.writeLine(line)
}

// writeLine turns the last comma into the line's end.
func (p *csvPrinter) writeLine(line []byte) error {
	line[len(line)-1] = '\n'
	_, err := p.out.Write(line)
	return err
}

// appendText quotes whatever a reader could take for a NULL, for padding or for another dialect's delimiter or quote.
func (p *csvPrinter) appendText(line, text []byte) []byte {
	if p.spreadsheet && len(text) > 0 && strings.IndexByte("=+-@\t\r", text[0]) >= 0 {
		text = append([]byte{'\''}, text...)
	}
	marked := string(text) == `\N` || len(text) > 1 && text[0] == '\'' && text[len(text)-1] == '\''
	if len(text) > 0 && !marked && !bytes.ContainsAny(text, ",;|\t\"\r\n\ufeff") && len(bytes.TrimFunc(text, unicode.IsSpace)) == len(text) {
		return append(line, text...)
	}
	return append(append(append(line, '"'), bytes.ReplaceAll(text, []byte(`"`), []byte(`""`))...), '"')
}

func (p *csvPrinter) end(error) {}

// A table's widths are taken from its first rows, up to these limits, so that a long scan need not be held in memory.
const measuredRows, measuredBytes = 1000, 1 << 20

// maxAlignedWidth keeps one long value from pushing every row's other columns aside. The value itself is printed whole.
const maxAlignedWidth = 60

// tablePrinter prints aligned columns for people, with numbers to the right.
type tablePrinter struct {
	out     *bufio.Writer
	columns schema.Schema
	widths  []int
	held    [][]string
	size    int
}

func (p *tablePrinter) start(columns schema.Schema) error {
	names := columns.Names()
	for i := range names {
		names[i] = printable(names[i])
	}
	p.columns, p.held = columns, [][]string{names}
	return nil
}

func (p *tablePrinter) row(batch *rows.Batch, row int) error {
	cells := make([]string, len(batch.Columns))
	for i, column := range batch.Columns {
		if cells[i] = "NULL"; !column.IsNull(row) {
			cells[i] = printable(string(scalar.AppendText(nil, column, row)))
		}
		p.size += len(cells[i])
	}
	if p.held = append(p.held, cells); len(p.held) < measuredRows && p.size < measuredBytes {
		return nil
	}
	return p.flush()
}

func (p *tablePrinter) flush() (err error) {
	if p.widths == nil {
		p.widths = make([]int, len(p.columns))
		for _, cells := range p.held {
			for i, cell := range cells {
				p.widths[i] = max(p.widths[i], min(utf8.RuneCountInString(cell), maxAlignedWidth))
			}
		}
	}
	for _, cells := range p.held {
		for i, cell := range cells {
			padding := strings.Repeat(" ", max(p.widths[i]-utf8.RuneCountInString(cell), 0))
			switch kind := p.columns[i].Type.Kind; {
			case kind >= schema.Int && kind <= schema.Decimal:
				cells[i] = padding + cell
			case i < len(cells)-1:
				cells[i] = cell + padding
			}
		}
		_, err = p.out.WriteString(strings.Join(cells, "  ") + "\n")
	}
	clear(p.held)
	p.held, p.size = p.held[:0], 0
	return err
}

func (p *tablePrinter) end(error) { _ = p.flush() }
