package schema

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/lakeload/lakeload/internal/fault"
)

// Parse reads a column list such as `id long not null, amount decimal(12,2), tags list<string>`.
// It takes Iceberg's type names and the usual SQL ones. The fields have no ids yet.
func Parse(text string) (Schema, error) {
	p := &parser{text: text}
	fields := p.fields(1)
	if err := p.finish(); err != nil {
		return nil, err
	}
	return fields, fields.Validate()
}

// ParseType reads one type.
func ParseType(text string) (Type, error) {
	p := &parser{text: text}
	parsed := p.typ(1)
	if err := p.finish(); err != nil {
		return Type{}, err
	}
	return parsed, Schema{{Name: text, Type: parsed}}.Validate()
}

var plainTypes = map[string]Kind{
	"boolean": Boolean, "bool": Boolean,
	"int": Int, "integer": Int, "smallint": Int, "tinyint": Int, "int2": Int, "int4": Int, "int32": Int,
	"long": Long, "bigint": Long, "int8": Long, "int64": Long,
	"float": Float, "real": Float, "float4": Float, "float32": Float,
	"double": Double, "float8": Double, "float64": Double,
	"date": Date, "time": Time, "timestamp": Timestamp, "datetime": Timestamp, "timestamp_ntz": Timestamp,
	"timestamptz": Timestamptz, "timestamp_ltz": Timestamptz,
	"string": String, "text": String, "varchar": String, "char": String, "character": String,
	"uuid": UUID, "binary": Binary, "bytea": Binary, "varbinary": Binary, "blob": Binary, "bytes": Binary,
}

// parser keeps its first error, after which nothing more is accepted.
type parser struct {
	text string
	at   int
	err  error
}

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fault.New(fault.Usage, format, args...).At(fmt.Sprintf("schema, character %d", p.at+1)).
			WithHint("write it like 'id long not null, amount decimal(12,2), tags list<string>'")
	}
}

func (p *parser) finish() error {
	if rest := p.rest(); rest != "" {
		p.fail("unexpected %.20q", rest)
	}
	return p.err
}

func (p *parser) rest() string {
	rest := strings.TrimLeftFunc(p.text[p.at:], unicode.IsSpace)
	p.at = len(p.text) - len(rest)
	return rest
}

func isWordRune(r rune) bool {
	return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
}

func (p *parser) word() string {
	rest := p.rest()
	length := len(rest) - len(strings.TrimLeftFunc(rest, isWordRune))
	p.at += length
	return rest[:length]
}

func (p *parser) symbol(symbol string) bool {
	found := p.err == nil && strings.HasPrefix(p.rest(), symbol)
	if found {
		p.at += len(symbol)
	}
	return found
}

func (p *parser) expect(symbol string) {
	if !p.symbol(symbol) {
		p.fail("expected %q", symbol)
	}
}

func (p *parser) keywords(words ...string) bool {
	start := p.at
	for _, word := range words {
		if !strings.EqualFold(p.word(), word) {
			p.at = start
			return false
		}
	}
	return true
}

func (p *parser) number() int {
	number, err := strconv.Atoi(p.word())
	if err != nil {
		p.fail("expected a number")
	}
	return number
}

// quoted reads up to the closing quote; a doubled quote stands for itself.
func (p *parser) quoted(quote string) string {
	var text strings.Builder
	for {
		part, rest, closed := strings.Cut(p.text[p.at:], quote)
		if !closed {
			p.fail("the quote %s never closes", quote)
			return ""
		}
		text.WriteString(part)
		p.at += len(part) + len(quote)
		if !strings.HasPrefix(rest, quote) {
			return text.String()
		}
		text.WriteString(quote)
		p.at += len(quote)
	}
}

func (p *parser) name() string {
	for _, quote := range []string{`"`, "`"} {
		if p.symbol(quote) {
			return p.quoted(quote)
		}
	}
	name := p.word()
	if name == "" {
		p.fail("expected a column name")
	}
	return name
}

func (p *parser) fields(depth int) Schema {
	var fields Schema
	for more := true; more; more = p.symbol(",") {
		name := p.name()
		p.symbol(":")
		field := p.field(name, depth)
		if p.keywords("comment") {
			p.expect("'")
			field.Doc = p.quoted("'")
		}
		fields = append(fields, field)
	}
	return fields
}

func (p *parser) field(name string, depth int) Field {
	field := Field{Name: name, Type: p.typ(depth)}
	field.Required = p.keywords("not", "null") || p.keywords("required")
	if !field.Required {
		p.keywords("null")
	}
	return field
}

func (p *parser) typ(depth int) Type {
	if depth > MaxDepth+1 {
		p.fail("types nest deeper than the limit of %d", MaxDepth)
		return Type{}
	}
	var parsed Type
	switch name := strings.ToLower(p.word()); name {
	case "decimal", "numeric":
		parsed = p.decimal()
	case "fixed":
		closer := "]"
		if !p.symbol("[") {
			p.expect("(")
			closer = ")"
		}
		parsed = FixedOf(p.number())
		p.expect(closer)
	case "struct", "list", "array", "map":
		p.expect("<")
		parsed = p.nested(name, depth+1)
		p.expect(">")
	default:
		parsed = p.plain(name)
	}
	for p.symbol("[]") {
		parsed = ListOf(parsed)
	}
	return parsed
}

func (p *parser) decimal() Type {
	if !p.symbol("(") {
		p.fail("a decimal needs its precision and scale")
	}
	parsed := DecimalOf(p.number(), 0)
	if p.symbol(",") {
		parsed.Scale = p.number()
	}
	p.expect(")")
	return parsed
}

func (p *parser) nested(name string, depth int) Type {
	switch name {
	case "struct":
		return StructOf(p.fields(depth)...)
	case "map":
		key := p.field("key", depth)
		key.Required = true
		p.expect(",")
		return Type{Kind: Map, Fields: []Field{key, p.field("value", depth)}}
	default:
		return Type{Kind: List, Fields: []Field{p.field("element", depth)}}
	}
}

func (p *parser) plain(name string) Type {
	kind, known := plainTypes[name]
	if !known {
		p.at -= min(p.at, len(name))
		p.fail("unknown type %q", name)
	}
	_ = kind == Double && p.keywords("precision") || kind == String && p.keywords("varying")
	// Iceberg has no bounded strings and one time precision, so varchar(20) and timestamp(3) lose their argument.
	if (kind == String || kind == Binary || kind == Time || kind == Timestamp || kind == Timestamptz) && p.symbol("(") {
		p.number()
		p.expect(")")
	}
	if kind == Timestamp && p.keywords("with", "time", "zone") {
		return Of(Timestamptz)
	}
	if kind == Timestamp || kind == Time {
		p.keywords("without", "time", "zone")
	}
	return Of(kind)
}
