package files

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format"
	"github.com/lakeload/lakeload/internal/source"
)

// opinion is what one format makes of its files, if it is asked alone.
type opinion struct {
	group
	reader  format.Format
	columns schema.Schema
	types   map[string]schema.Type // by path
}

// commonColumns returns columns that suit several formats. Each format is asked about the whole of its files,
// since none can take a guess back once another has settled the type.
func (s *files) commonColumns(ctx context.Context, groups []group, request source.Request) (common schema.Schema, err error) {
	request.Whole, common = true, request.Known
	opinions := make([]opinion, len(groups))
	for i, g := range groups {
		o := opinion{group: g, reader: s.newFormat(g.format), types: map[string]schema.Type{}}
		if o.columns, err = o.reader.Discover(ctx, g.inputs, request); err != nil {
			return nil, err
		}
		if common, err = (schema.Naming{Keep: true}).Merge(common, o.columns, schema.Growth{Allowed: true}); err != nil {
			return nil, err
		}
		o.columns.Walk(func(path string, field *schema.Field) { o.types[path] = field.Type })
		opinions[i] = o
	}
	known := map[string]bool{}
	request.Known.Walk(func(path string, field *schema.Field) { known[path] = field.Type.Kind != schema.Unknown })
	unsure := map[string]*digits{}
	common.Walk(func(path string, field *schema.Field) {
		if err == nil && !known[path] && !field.Type.Kind.Nested() {
			field.Type, err = agree(path, opinions, unsure)
		}
	})
	for i := 0; i < len(opinions) && err == nil && len(unsure) > 0; i++ {
		err = opinions[i].measure(ctx, unsure)
	}
	if err != nil {
		return nil, err
	}
	common.Walk(func(path string, field *schema.Field) {
		if measured := unsure[path]; measured != nil {
			field.Type = measured.numberType()
		}
		differs := func(o opinion) bool { return o.types[path].Kind != schema.Unknown && !o.types[path].Equal(field.Type) }
		if at := slices.IndexFunc(opinions, differs); at >= 0 && !known[path] && !field.Type.Kind.Nested() {
			s.env.Note(fmt.Sprintf("column %q is loaded as %s to suit all files, though in %s it is %s",
				path, field.Type, opinions[at].inputs[0].Name, opinions[at].types[path]))
		}
	})
	return common, nil
}

// agree returns the type of a column in all formats. If only its values can tell, it is entered in unsure.
func agree(path string, opinions []opinion, unsure map[string]*digits) (common schema.Type, err error) {
	stated, onlyNumbers := false, true
	for _, o := range opinions {
		next, nextStated := o.types[path], !o.format.isText()
		if next.Kind == schema.Unknown {
			continue
		}
		if next.Kind.Nested() && nextStated {
			return common, fault.New(fault.SchemaMismatch, "column %q is %s here, but %s in other files", path, next, common).
				At(o.inputs[0].Name).WithHint("load the files separately")
		}
		onlyNumbers = onlyNumbers && isNumber(next)
		common, stated = commonType(common, next, stated, nextStated), stated || nextStated
	}
	if onlyNumbers && common.Kind == schema.String {
		unsure[path] = new(digits)
	}
	return common, nil
}

func isNumber(t schema.Type) bool { return t.Kind >= schema.Int && t.Kind <= schema.Decimal }

// commonType returns a type that holds every value of two others unaltered, at worst as its text.
// A type is stated if a file declares it, and otherwise was guessed from text.
func commonType(a, b schema.Type, aStated, bStated bool) schema.Type {
	if b.Kind < a.Kind {
		a, b, aStated, bStated = b, a, bStated, aStated
	}
	switch {
	case a.Kind == schema.Unknown, a.Equal(b), a.WidensTo(b):
		return b
	case b.WidensTo(a):
		return a
	case (a.Kind == schema.Date || a.Kind == schema.Timestamp) && (b.Kind == schema.Timestamp || b.Kind == schema.Timestamptz):
		return b
	// Text is never guessed to be of these types, so its strings may well be.
	case a.Kind == schema.Time && b.Kind == schema.String && !bStated:
		return a
	case a.Kind == schema.String && !aStated && b.Kind == schema.UUID:
		return b
	default:
		return schema.Of(schema.String)
	}
}

// digits says what a type needs to hold some numbers.
type digits struct {
	whole, scale          int
	pastDouble, nonFinite bool
	// floating says that some file has the column as a float or a double, and decimal that some has it as a decimal.
	floating, decimal bool
}

func (d *digits) numberType() schema.Type {
	switch {
	case d.floating && !d.pastDouble && (!d.decimal || d.nonFinite):
		return schema.Of(schema.Double)
	case !d.nonFinite && d.whole+d.scale <= schema.MaxPrecision:
		return schema.DecimalOf(schema.MaxPrecision, d.scale)
	default:
		return schema.Of(schema.String)
	}
}

// measure reads the files once more, if they have one of the columns.
func (o opinion) measure(ctx context.Context, unsure map[string]*digits) error {
	concerned := false
	for path, d := range unsure {
		kind := o.types[path].Kind
		concerned = concerned || kind != schema.Unknown
		d.floating, d.decimal = d.floating || kind == schema.Float || kind == schema.Double, d.decimal || kind == schema.Decimal
	}
	if !concerned {
		return nil
	}
	columns := o.columns.Settle()
	return o.reader.Read(ctx, o.inputs, columns, func(_ int, batch *rows.Batch) error {
		measureColumns("", columns, batch.Columns, unsure)
		return nil
	})
}

func measureColumns(prefix string, fields []schema.Field, columns []*rows.Column, unsure map[string]*digits) {
	for i, column := range columns {
		path := prefix + fields[i].Name
		switch d := unsure[path]; {
		case column == nil:
		case column.Type.Kind.Nested():
			measureColumns(path+".", fields[i].Type.Fields, column.Children, unsure)
		case d != nil && isNumber(column.Type):
			d.observe(column)
		}
	}
}

func (d *digits) observe(column *rows.Column) {
	var text []byte
	for row := range column.Len {
		if column.IsNull(row) {
			continue
		}
		text = scalar.AppendText(text[:0], column, row)
		if kind := column.Type.Kind; kind == schema.Float || kind == schema.Double {
			value, _ := strconv.ParseFloat(string(text), 64) // NaN and the infinities parse too
			d.nonFinite = d.nonFinite || math.IsNaN(value) || math.IsInf(value, 0)
			text = strconv.AppendFloat(text[:0], value, 'f', -1, 64)
		} else {
			number, _ := scalar.ScanNumber(text)
			_, faithful := number.Double(text)
			d.pastDouble = d.pastDouble || !faithful
		}
		whole, fraction, _ := bytes.Cut(bytes.TrimPrefix(text, []byte("-")), []byte("."))
		d.whole, d.scale = max(d.whole, len(whole)), max(d.scale, len(fraction))
	}
}
