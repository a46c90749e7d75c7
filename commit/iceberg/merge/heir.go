package merge

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/sys/spill"
)

// heir tells where each value of a winner's row comes from: the winner, an earlier staged row, or the table.
// It goes through the winners in the order of their numbers.
type heir struct {
	*roles
	// records is nil if no winner inherits.
	records *spill.Cursor

	// For the winner in hand. fresh says that nothing of the table's row stays.
	isPut, fresh, inherits bool
	omitted                []byte
	inherited              []inherited
}

// inherited is a value from an earlier row, as appendValue writes it. It is empty for the winner's own.
type inherited struct {
	value    []byte
	replaces bool
}

func (w *work) newHeir(from, to uint64) *heir {
	h := &heir{roles: &w.roles, inherited: make([]inherited, len(w.columns))}
	if w.inheritances != nil {
		h.records = w.inheritances.Scan(from, to)
	}
	return h
}

// stagedColumns returns what to read of the staged files, for a heir that is to see these columns.
func (r *roles) stagedColumns(columns schema.Schema) schema.Schema {
	optional := datafile.KeyedSchema(columns)[:len(columns)]
	if len(r.keptAt) > 0 {
		return append(optional, datafile.OmittedField())
	}
	return optional
}

// moveTo takes up a winner, which is a row of a batch of stagedColumns.
func (h *heir) moveTo(d decision, batch *rows.Batch, row int) error {
	h.isPut, h.fresh = d.traits&deletes == 0, d.file == nil || h.startsAfresh(d)
	h.omitted = h.appendOmitted(h.omitted[:0], batch, row)
	if h.records == nil {
		return nil
	}
	for i := 0; h.inherits && i < len(h.inherited); i++ {
		h.inherited[i].value = h.inherited[i].value[:0]
	}
	h.inherits = false
	for h.records.SkipTo(d.number); h.records.Valid() && h.records.Key() == d.number; h.records.Next() {
		rank, shares := cutSized(h.records.Payload())
		applies := len(rank) == 0 || bytes.Compare(rank, d.tableOrder) >= 0
		h.fresh = h.fresh || len(shares) == 0 && applies
		for len(shares) > 0 {
			share, width := binary.Uvarint(shares)
			var value []byte
			value, shares = cutSized(shares[width:])
			h.inherits, h.inherited[share/2] = true, inherited{value: slices.Clone(value), replaces: share%2 == 1 && applies}
		}
	}
	return h.records.Err()
}

// takes reports whether the row gets a column's value from the input, and not from the table.
// isNull is about the winner's own value.
func (h *heir) takes(column int, isNull bool) bool {
	switch {
	case h.fresh:
		return true
	case h.inherits && len(h.inherited[column].value) > 0:
		return h.inherited[column].replaces
	default:
		return h.gives(h.isPut, h.omitted, column, isNull)
	}
}

// takesNull reports whether the row gets a NULL from the input.
func (h *heir) takesNull(column int, isNull bool) bool {
	if value := h.inherited[column].value; len(value) > 0 {
		return value[0] == tagNull && h.takes(column, isNull)
	}
	return isNull && h.takes(column, isNull)
}

// appendEdit adds the edit that turns the table's row into the winner's.
func (h *heir) appendEdit(dst []byte, batch *rows.Batch, row int) []byte {
	for i, column := range batch.Columns[:len(h.columns)] {
		switch {
		case !h.takes(i, column.IsNull(row)):
			dst = append(dst, tagKeep)
		case h.inherits && len(h.inherited[i].value) > 0:
			dst = append(dst, h.inherited[i].value...)
		default:
			dst = appendValue(dst, column, row)
		}
	}
	return dst
}

// startsAfresh reports whether a tombstone took the table's row away. A soft delete leaves its values.
func (r *roles) startsAfresh(d decision) bool { return d.traits&voids != 0 && r.flag == none }

// gives reports whether a staged row changes a column in a row that its key has.
func (r *roles) gives(isPut bool, omitted []byte, column int, isNull bool) bool {
	if !isPut {
		return column == r.flag || column == r.order && !isNull
	}
	if len(omitted) > 0 {
		if bit := r.keptBit[column]; bit != none && omitted[bit/8]&(1<<(bit%8)) != 0 {
			return false
		}
	}
	return r.updated[column]
}

// omittedSize is how many bytes appendOmitted adds.
func (r *roles) omittedSize() int { return (len(r.keptAt) + 7) / 8 }

// appendOmitted adds a bit for each column that may be kept, from the batch's last column, which is datafile.OmittedField.
func (r *roles) appendOmitted(dst []byte, batch *rows.Batch, row int) []byte {
	if len(r.keptAt) == 0 {
		return dst
	}
	start, column := len(dst), batch.Columns[len(batch.Columns)-1]
	if dst = append(dst, make([]byte, r.omittedSize())...); column.IsNull(row) {
		return dst
	}
	text := column.Bytes(row)
	for bit, position := range r.keptAt {
		if position < len(text) && text[position] == datafile.Omitted {
			dst[start+bit/8] |= 1 << (bit % 8)
		}
	}
	return dst
}
