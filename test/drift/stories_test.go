package drift

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// textStory is CSV or JSON that drifts, in files or in a topic. Its key is "id", its order "seq" and its mark "gone".
type textStory struct {
	topic bool
	mode  string
	// An upsert may have these.
	ordered, deletes, soft, nullKeys, mergeOnRead, defaultMissing bool
	partitionBy                                                   string
	// decimalComma also makes semicolons the separator.
	decimalComma bool
	loads        []batch
}

// batch is the input of one load.
type batch struct {
	format string
	rows   []row
	// headerOnly says that the rows only give their names.
	headerOnly bool
	// redone says that an Iceberg table is rolled back after the load, which then runs again.
	redone bool
}

type row struct {
	value
	deletes, tombstone bool
}

func newTextStory(d dice, topic bool) story {
	s := textStory{topic: topic, mode: pick(d, "append", "append", "upsert", "upsert", "upsert", "overwrite")}
	formats := pick(d, []string{"csv"}, []string{"csv"}, []string{"jsonl"}, []string{"jsonl"}, []string{"csv", "jsonl"})
	if topic {
		// An overwrite reads the whole topic, however it was cut.
		formats, s.mode = []string{"jsonl"}, strings.Replace(s.mode, "overwrite", "append", 1)
	}
	if s.mode == "upsert" {
		s.ordered, s.soft, s.nullKeys, s.mergeOnRead, s.defaultMissing = d.oneIn(2), d.oneIn(2), d.oneIn(6), d.oneIn(2), topic && d.oneIn(2)
		// A plain delete leaves no trace of its order value, so the rule does not hold for it.
		s.deletes = s.soft || !s.ordered && d.oneIn(2)
	}
	nests := slices.Contains(formats, "jsonl")
	s.decimalComma = !nests && d.oneIn(5)
	if d.oneIn(2) {
		s.partitionBy = pick(d, "region", "bucket(3,id)", "truncate(2,id)", "month(at)", "at", "grade")
	}
	respell := s.conventions(d.oneIn(6))
	fields, keys, orders := newFields(d, 0, nests), newKeys(d), pick(d, orderFamilies...)
	serial := 0
	for i := range 2 + d.IntN(3) {
		m := maker{d, pick(d, formats...), respell}
		b := batch{format: m.format, redone: i > 0 && d.oneIn(8)}
		b.headerOnly = m.format == "csv" && s.mode != "overwrite" && s.partitionBy != "month(at)" && d.oneIn(8)
		others, fixed := m.objects(fields), s.fixedColumns(m, keys, orders)
		for j := range 1 + d.IntN(5) {
			r := row{value: others(), deletes: s.deletes && (i > 0 || j > 0) && d.oneIn(3)}
			if r.deletes && !d.oneIn(4) {
				r.members = nil
			}
			r.members = append(fixed(), r.members...)
			if serial++; s.mode != "upsert" {
				r.members[0].value = value{kind: number, text: strconv.Itoa(serial)}
			}
			if r.deletes && topic && !s.ordered && slices.Contains(smallKeys.spellings, r.get("id").text) && d.oneIn(3) {
				r.tombstone, r.members = true, r.members[:1]
			}
			b.rows = append(b.rows, r)
		}
		if !topic && d.oneIn(12) {
			b.rows[0].value = b.rows[0].with("padding", value{kind: text, text: padding})
		}
		s.loads = append(s.loads, b)
	}
	return s
}

// conventions returns what gives numbers a decimal comma and dates their day first, if the story has them so.
func (s textStory) conventions(daysFirst bool) func(value) value {
	return func(v value) value {
		switch {
		case v.kind == number && s.decimalComma:
			v.text = strings.Replace(v.text, ".", ",", 1)
		case v.kind == date && daysFirst:
			day, _ := time.Parse(time.DateOnly, v.text)
			v.text = day.Format(dayFirst)
		}
		return v
	}
}

var (
	smallKeys = poolOf(number, "1", "2", "3", "7")
	// Few values, so that ties are common, and some whose order as text is wrong.
	orderFamilies = [][]pool{
		{poolOf(number, "8", "9", "10", "11")},
		{poolOf(number, "9", "10"), poolOf(number, "9.5", "10.0", "10.25"), poolOf(number, "9007199254740992", "9007199254740993")},
		{poolOf(date, "2026-01-13", "2026-01-14"), poolOf(timestamp, "2026-01-13T00:00:00", "2026-01-13T09:00:00")},
	}
)

// newKeys returns keys that grow or change their kind, but not both: 7 in a decimal becomes the string 7.0.
func newKeys(d dice) []pool {
	return pick(d,
		[]pool{smallKeys},
		[]pool{smallKeys},
		[]pool{smallKeys, poolOf(number, "1.5", "2.0"), poolOf(number, "9007199254740993", "12345678901234567890123")},
		[]pool{smallKeys, smallKeys, poolOf(text, "007", "A7")},
	)
}

// fixedColumns returns what makes the members that every row of a load has, of which the first is the key.
func (s textStory) fixedColumns(m maker, keys, orders []pool) func() []member {
	names := []string{"id", "region"}
	makers := []func() value{m.scalars(smallKeys, pick(m.dice, keys...)), m.scalars(poolOf(text, "eu", "us"))}
	add := func(name string, next func() value) { names, makers = append(names, name), append(makers, next) }
	if s.ordered {
		add("seq", m.scalars(pick(m.dice, orders...)))
	}
	switch s.partitionBy {
	case "month(at)", "at":
		add("at", m.scalars(pick(m.dice, times...)))
	case "grade":
		add("grade", m.values(field{pools: []pool{wholes, fractions, pastDouble}}))
	}
	return func() (members []member) {
		for i, name := range names {
			members = append(members, member{name, name, makers[i]()})
		}
		if s.nullKeys && m.oneIn(3) {
			members[0].value = value{}
		}
		return members
	}
}

func (s textStory) flags(target target) []string {
	flags := []string{"--mode", s.mode}
	add := func(wanted bool, more ...string) {
		if wanted {
			flags = append(flags, more...)
		}
	}
	add(s.mode == "upsert", "--key", "id")
	add(s.mode == "upsert" && !s.defaultMissing, "--missing", "null")
	add(s.ordered, "--order-by", "seq")
	add(s.deletes, "--delete-when", "op=D")
	add(s.soft, "--soft-delete", "gone")
	add(s.nullKeys, "--null-keys", "match")
	add(s.mergeOnRead && target == iceberg, "--merge-mode", "merge-on-read")
	add(s.partitionBy != "" && target == iceberg, "--partition-by", s.partitionBy)
	return flags
}

// record is a row as the input has it.
func (s textStory) record(r row) value {
	if !s.deletes {
		return r.value
	}
	return r.with("op", value{kind: text, text: map[bool]string{false: "U", true: "D"}[r.deletes]})
}

func (s textStory) content(b batch) string {
	var lines, names, columns []string
	for _, r := range b.rows {
		lines = append(lines, s.record(r).json())
		for _, m := range s.record(r).members {
			if !slices.Contains(columns, m.column) {
				names, columns = append(names, m.name), append(columns, m.column)
			}
		}
	}
	if b.format == "csv" {
		separator := map[bool]string{false: ",", true: ";"}[s.decimalComma]
		lines = []string{strings.Join(names, separator)}
		for _, r := range b.loaded() {
			cells := make([]string, len(columns))
			for i, column := range columns {
				cells[i] = s.record(r).get(column).text
			}
			lines = append(lines, strings.Join(cells, separator))
		}
	}
	return strings.Join(lines, "\n") + "\n"
}

func (b batch) loaded() []row {
	if b.headerOnly {
		return nil
	}
	return b.rows
}

func (s textStory) smaller() (stories []story) {
	add := func(change func(*textStory)) {
		other := s
		other.loads = slices.Clone(s.loads)
		change(&other)
		stories = append(stories, other)
	}
	for i := len(s.loads) - 1; i >= 0 && len(s.loads) > 1; i-- {
		add(func(s *textStory) { s.loads = without(s.loads, i) })
	}
	for _, path := range s.columns(0, len(s.loads)).paths("") {
		if name := path[1:]; name != "id" && name != "seq" && !strings.Contains(s.partitionBy, name) {
			add(func(s *textStory) {
				for i, b := range s.loads {
					s.loads[i].rows = slices.Clone(b.rows)
					for j, r := range b.rows {
						s.loads[i].rows[j].value = r.dropping(path, "")
					}
				}
			})
		}
	}
	for i, b := range s.loads {
		for j := 0; j < len(b.rows) && len(b.rows) > 1; j++ {
			add(func(s *textStory) { s.loads[i].rows = without(b.rows, j) })
		}
		if b.redone {
			add(func(s *textStory) { s.loads[i].redone = false })
		}
	}
	if s.mergeOnRead {
		add(func(s *textStory) { s.mergeOnRead = false })
	}
	if s.partitionBy != "" {
		add(func(s *textStory) { s.partitionBy = "" })
	}
	return stories
}

// dropping returns a copy without the members at a path. own is the value's.
func (v value) dropping(path, own string) value {
	members := v.members
	v.members = nil
	for _, m := range members {
		if inner := own + "/" + m.column; inner != path {
			m.value = m.dropping(path, inner)
			v.members = append(v.members, m)
		}
	}
	return v
}
