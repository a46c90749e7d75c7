package json

import (
	"errors"
	"unicode/utf8"

	"github.com/lakeload/lakeload/internal/data/jsonscan"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// Decoder parses JSON objects straight into columns. It is for one goroutine.
//
// It reads a record to its end whatever it meets, because a malformed record is only a bad row, and takes no part
// in guessing, while a value after a bad one may still show that a guess was wrong.
type Decoder struct {
	*Conclusion
	// MarkOmitted tells a record that has no key for a column from one that has null, which only an upsert needs.
	MarkOmitted bool

	plan    *plan
	scratch []byte
	copier  copier
	// columnless counts the keys that are kept and have no column.
	columnless int
	// covered has the record's keys whose objects are flattened.
	covered []*fork
	// room is what the elements of the record's lists may still take.
	room int64
	// bad is the record's first bad value, and err the first thing in it that ends the reading.
	bad rows.BadRow
	err error
}

// NewDecoder returns a decoder for the conclusion's columns, after Settle, perhaps with more at the end.
func (c *Conclusion) NewDecoder(columns schema.Schema) *Decoder {
	return &Decoder{Conclusion: c, plan: c.newPlan(c.root, schema.StructOf(columns...), c.sieve)}
}

// Append adds a record as the batch's next row, or as a bad row. Each column of the batch that is not nil gets a value,
// NULL where the record has no key for it. On an error the batch is unchanged. That is source.ErrGuessWrong, or
// a fault that ends the load and names no place.
func (d *Decoder) Append(batch *rows.Batch, record []byte) error {
	return d.append(batch, record, false, true)
}

// append takes a record that may be known to be valid UTF-8, or be only likely to be one record.
func (d *Decoder) append(batch *rows.Batch, record []byte, valid, proven bool) error {
	if !valid && !utf8.Valid(record) {
		if !proven {
			return errUnproven
		}
		batch.Reject("", "the record is not valid UTF-8", "if the input has another encoding, name it with --encoding")
		return nil
	}
	d.bad, d.err, d.room, d.covered = rows.BadRow{}, nil, d.rules.Scalar.Row.Bytes(), d.covered[:0]
	start := jsonscan.Space(record, 0)
	if jsonscan.Peek(record, start) != '{' {
		reason := scalar.Quote(record) + " is not a JSON object"
		batch.Reject("", reason, hintFraming)
		return nil
	}
	end := d.object(d.plan, batch.Columns, batch.Len, record, start, 0)
	switch {
	case end == jsonscan.TooDeep:
		d.err = errTooDeep()
	case !proven && end != len(record):
		d.err = errUnproven
	case end < 0 || jsonscan.Space(record, end) < len(record):
		_, why := whyMalformed(record)
		d.bad, d.err = rows.BadRow{Reason: why.Message, Hint: why.Hint}, nil
	}
	switch {
	case d.err != nil:
		for _, c := range batch.Columns {
			if c != nil {
				c.Truncate(batch.Len)
			}
		}
	case d.bad.Reason != "":
		batch.Reject(d.bad.Column, d.bad.Reason, d.bad.Hint)
		batch.Bad[len(batch.Bad)-1].Wider = d.bad.Wider
	default:
		batch.Len++
	}
	return d.err
}

// fail records what went wrong with a value.
func (d *Decoder) fail(p *plan, err error) {
	if refusal, isBadValue := errors.AsType[*scalar.Error](err); !isBadValue && d.err == nil {
		d.err = err
	} else if isBadValue && d.bad.Reason == "" {
		d.bad = rows.BadRow{Column: p.node.Column.Path + refusal.Path, Reason: refusal.Reason, Hint: refusal.Hint, Wider: refusal.Wider}
	}
}

// object fills the given row of the columns of a struct or of the batch.
func (d *Decoder) object(p *plan, columns []*rows.Column, row int, text []byte, open, depth int) int {
	filled := 0
	at, more := jsonscan.Open(text, open, '}')
	for expected := &p.first; more; {
		k := *expected
		if k != nil && (k.startsShort(text[at:]) || k.starts(text[at:])) {
			at = jsonscan.Space(text, at+len(k.written))
		} else if k, at = d.lookUp(p, text, at); at < 0 {
			return at
		}
		end, done := 0, false
		if k != nil && k.fork != nil {
			end, done = d.divert(p, k, columns, row, text, at, depth+1)
		}
		switch {
		case done:
			if at = end; !k.passing {
				*expected, expected = k, &k.next
			}
		case k == nil:
			at = jsonscan.Value(text, at, depth+1)
		case columns[k.position] == nil:
			d.fail(p, d.errUnseen())
			at = jsonscan.Value(text, at, depth+1)
		default:
			c := columns[k.position]
			if filled++; c.Len > row {
				d.fail(p, d.repeated(p, k))
				c.Truncate(row)
				filled--
			}
			if *expected != k || k.plan.filledBy != k {
				*expected, k.plan.filledBy = k, k
			}
			expected, at = &k.next, d.value(k.values, c, text, at, depth+1)
		}
		if jsonscan.Peek(text, at) == ',' {
			at = jsonscan.Space(text, at+1)
		} else {
			at, more = jsonscan.Next(text, at, '}')
		}
	}
	if p.flat {
		return at
	} else if depth == 0 && len(d.covered) > 0 {
		d.nullCovered(columns, row)
	}
	for i := 0; filled < len(columns) && i < len(columns); i++ {
		switch c := columns[i]; {
		case c == nil || c.Len != row:
		case d.MarkOmitted && depth == 0:
			c.AppendOmitted()
		default:
			c.AppendNull()
		}
	}
	return at
}

// lookUp returns no key for one that has no column.
func (d *Decoder) lookUp(p *plan, text []byte, at int) (*key, int) {
	raw, next := jsonscan.Key(text, at)
	if k := p.keys[string(raw)]; k != nil || next < 0 {
		return k, next
	}
	name, ok := unescape(raw, true, &d.scratch)
	if !ok {
		d.fail(p, scalar.Refusal(raw, schema.Of(schema.String), scalar.ErrSurrogate))
		return nil, next
	}
	k, err := d.learnKey(p, string(raw), string(name))
	if err != nil {
		d.fail(p, err)
	}
	return k, next
}

// repeated explains a second value for a field. The same key twice is a bad row; two keys are a clash of names.
func (d *Decoder) repeated(parent *plan, second *key) error {
	first := second.plan.filledBy
	if first.path != second.path {
		return errFlatClash(first, second)
	}
	if first.name != second.name {
		if second.plan.node.joined && !d.whole {
			return source.ErrGuessWrong
		}
		other := parent.node.pathTo(second.name)
		return schema.NameClash(parent.node.pathTo(first.name), other, second.plan.node.Column.Path).
			WithHint("give the second a column of its own with --rename %s, and --evolve if the table exists", shell.Join(other+"="+second.plan.node.name+"_2"))
	}
	return scalar.RepeatedKey([]byte(second.name))
}
