package drift

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

type kind int

const (
	null kind = iota
	number
	text
	boolean
	date
	timestamp
	instant
	object
	list
)

// value is what the input means, with how it is written.
type value struct {
	kind kind
	text string
	// members are an object's, or a list's items, which are all called "element".
	members []member
	// load is the number of the load that brings it.
	load int
}

type member struct {
	// name is the input's, and column the table's. A column that starts with ~ may have any name, but no other's.
	name, column string
	value
}

func (v value) get(column string) value {
	if i := slices.IndexFunc(v.members, func(m member) bool { return m.column == column }); i >= 0 {
		return v.members[i].value
	}
	return value{}
}

// with returns a copy in which a column has another value.
func (v value) with(column string, other value) value {
	v.members = slices.DeleteFunc(slices.Clone(v.members), func(m member) bool { return m.column == column })
	v.members = append(v.members, member{column, column, other})
	return v
}

func (v value) json() string {
	var parts []string
	switch v.kind {
	case null:
		return "null"
	case number, boolean:
		return v.text
	case object:
		for _, m := range v.members {
			parts = append(parts, strconv.Quote(m.name)+":"+m.json())
		}
		return "{" + strings.Join(parts, ",") + "}"
	case list:
		for _, m := range v.members {
			parts = append(parts, m.json())
		}
		return "[" + strings.Join(parts, ",") + "]"
	}
	return strconv.Quote(v.text)
}

// written is the value as a string column holds it.
func (v value) written() string {
	if v.kind >= object {
		return v.json()
	}
	return v.text
}

// pool is values that a guess treats alike. A # in one stands for any digit but 0.
type pool struct {
	kind      kind
	spellings []string
	// only is the format that can write them, if not all can.
	only string
}

func (p pool) draw(d dice) value {
	spelling := pick(d, p.spellings...)
	for strings.Contains(spelling, "#") {
		spelling = strings.Replace(spelling, "#", fmt.Sprint(1+d.IntN(9)), 1)
	}
	return value{kind: p.kind, text: spelling}
}

func poolOf(k kind, spellings ...string) pool { return pool{kind: k, spellings: spellings} }

const dayFirst = "02/01/2006"

var (
	wholes     = poolOf(number, "#", "##", "-#", "0", "#####", "3#########")
	fractions  = poolOf(number, "#.#", "##.##", "-0.#", "#.#0", "#.###", "0.30000000000000004")
	pastDouble = poolOf(number, "9007199254740993", "-9007199254740993", "1234567890123456789")
	pastLong   = poolOf(number, "1234567890123456789012#", "-9223372036854775809")
	dates      = poolOf(date, "2026-0#-0#", "2026-0#-1#", "1969-12-2#")
	timestamps = poolOf(timestamp, "2026-0#-1#T1#:30:00", "2026-0#-0# 0#:15:0#.25", "1969-12-31T23:59:5#")
	instants   = poolOf(instant, "2026-0#-1#T1#:30:00Z", "2026-0#-0#T00:15:00+05:30")
	booleans   = poolOf(boolean, "true", "false")
	words      = poolOf(text, "nut", "A#", "Zürich #", "n/a")
	codes      = poolOf(text, "00#", "0####", "+49301##")

	// A family's pools are of one kind, so a column that keeps to them never has a reason to stop.
	numbers = []pool{
		wholes, wholes, wholes, fractions, fractions, fractions, pastDouble, pastLong,
		poolOf(number, "#.0", "##.00"), poolOf(number, "0.1234567890123456789#", "#.00000000000000000001"),
		poolOf(number, "#.5e-7", "1.#e3"), poolOf(number, "9007199254740992", "#00000000000000000000"),
	}
	times    = []pool{dates, dates, timestamps, poolOf(timestamp, "2026-0#-1#T00:00:00")}
	families = [][]pool{numbers, numbers, numbers, numbers, times, times, {instants}, {booleans}, {words, codes, wholes, dates}}

	// strangers may turn up in any column. Several would fit a column of another kind, if they were altered.
	strangers = []pool{
		words, codes, codes, wholes, booleans, dates, instants, poolOf(text, "yes", "t"), poolOf(number, "1", "20260131"),
		poolOf(number, "1.5e300", "1234567890123456789012345678901234567890#"),
		{number, []string{"NaN"}, "csv"}, {text, []string{"##", "#.5", "true", ""}, "jsonl"},
	}
)

// field is how one column, field or element of the input behaves.
type field struct {
	column string
	// names are the spellings of its name, of which each load uses one.
	names []string
	// kind is object or list if it has fields, and else it has pools.
	kind   kind
	fields []field
	pools  []pool
	// steady says that it meets no stranger.
	steady bool
}

var (
	fieldNames = [][]string{
		{"a"}, {"b"}, {"c", "C"}, {"price", "Price", "PRICE"}, {"zip"}, {"order_date", "Order Date", "orderDate", "order-date"},
		{"unit_cost", "Unit Cost", "UnitCost"}, {"note"},
	}
	lookAlikes = [][2]string{{"Margin", "Margin %"}, {"size", "size#"}, {"cost €", "cost £"}, {"F", "F++"}}
)

func newFields(d dice, depth int, nests bool) (fields []field) {
	for _, i := range d.Perm(len(fieldNames))[:1+d.IntN(max(2, 6-3*depth))] {
		fields = append(fields, newField(d, fieldNames[i], depth, nests))
	}
	if d.oneIn(7) {
		pair := pick(d, lookAlikes...)
		if depth > 0 && d.oneIn(2) {
			pair = [2]string{"+1", "-1"}
		}
		for _, name := range pair {
			fields = append(fields, field{column: "~" + name, names: []string{name}, pools: []pool{wholes, fractions}, steady: true})
		}
	}
	return fields
}

func newField(d dice, names []string, depth int, nests bool) field {
	f := field{column: names[0], names: names}
	switch {
	case nests && depth < 3 && d.oneIn(5):
		f.kind, f.fields = object, newFields(d, depth+1, nests)
	case nests && depth < 3 && d.oneIn(5):
		f.kind, f.fields = list, []field{newField(d, []string{"element"}, depth+1, nests)}
	default:
		f.pools = pick(d, families...)
	}
	return f
}

// maker makes the values of one load.
type maker struct {
	dice
	format string
	// respell applies the story's conventions.
	respell func(value) value
}

// objects decides how the fields behave in this load, and returns what makes an object of them.
func (m maker) objects(fields []field) func() value {
	var makers []func() member
	for _, f := range fields {
		if m.oneIn(5) || f.kind != null && m.format == "csv" {
			continue
		}
		name, next := pick(m.dice, f.names...), m.values(f)
		makers = append(makers, func() member { return member{name, f.column, next()} })
	}
	return func() value {
		v := value{kind: object}
		for _, next := range makers {
			if member := next(); member.kind != null || !m.oneIn(3) {
				v.members = append(v.members, member)
			}
		}
		return v
	}
}

func (m maker) values(f field) func() value {
	var next func() value
	switch stranger := pick(m.dice, strangers...); {
	case m.oneIn(5):
		return func() value { return value{} }
	case !f.steady && m.oneIn(14) && (stranger.only == "" || stranger.only == m.format):
		next = m.scalars(stranger)
	case f.kind == object:
		next = m.objects(f.fields)
	case f.kind == list:
		item := m.values(f.fields[0])
		next = func() value {
			v := value{kind: list}
			for range m.IntN(3) {
				v.members = append(v.members, member{"element", "element", item()})
			}
			return v
		}
	case m.oneIn(4):
		next = m.scalars(pick(m.dice, f.pools...), pick(m.dice, f.pools...))
	default:
		next = m.scalars(pick(m.dice, f.pools...))
	}
	return func() value {
		if m.oneIn(6) {
			return value{}
		}
		return next()
	}
}

func (m maker) scalars(pools ...pool) func() value {
	return func() value { return m.respell(pick(m.dice, pools...).draw(m.dice)) }
}
