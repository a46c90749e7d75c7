package decode

import (
	"cmp"
	"errors"
)

// The numbers in this file are the field ids and enum values of parquet.thrift.

type physicalType int

const (
	physicalGroup physicalType = iota - 1
	physicalBoolean
	physicalInt32
	physicalInt64
	physicalInt96
	physicalFloat
	physicalDouble
	physicalBytes
	physicalFixed
)

const (
	repetitionRequired = iota
	repetitionOptional
	repetitionRepeated
)

var errStopParsing = errors.New("the rest of the footer is not wanted")

type footer struct {
	*layout
	groups    []rowGroup
	createdBy string
	// typeOrdered says for each leaf that its statistics follow the order of its logical type.
	typeOrdered []bool
	encrypted   bool
}

// element is one entry of the schema, which the footer lists depth first.
type element struct {
	name       string
	id         int
	physical   physicalType
	length     int
	repetition int
	children   int
	annotation annotation
}

type rowGroup struct {
	rows   int64
	chunks []chunk
}

// chunk is one leaf column of one row group.
type chunk struct {
	physical     physicalType
	codec        codec
	values       int64
	start, size  int64
	uncompressed int64
	// lower and upper follow the column's order; signedLower and signedUpper are the older, always signed, form.
	lower, upper             []byte
	signedLower, signedUpper []byte
	inOtherFile              bool
}

func parseFooter(data []byte, opener *Opener, schemaOnly bool) (f footer, err error) {
	t := &thrift{data: data, kind: thriftStruct}
	t.fields(func(id int) {
		switch id {
		case 2:
			if f.layout, err = opener.parseLayout(t); err != nil || schemaOnly {
				t.fail(errStopParsing)
			}
		case 4:
			t.list(func() { f.groups = append(f.groups, f.parseRowGroup(t)) })
		case 6:
			f.createdBy = string(t.binary())
		case 7:
			t.list(func() { f.typeOrdered = append(f.typeOrdered, parseUnion(t) == 1) })
		case 8:
			f.encrypted = true
		}
	})
	switch {
	case f.encrypted:
		return f, encrypted()
	case err != nil, errors.Is(t.err, errStopParsing):
		return f, err
	case t.err != nil || f.layout == nil:
		return f, damaged("its footer %v", cmp.Or(t.err, errMalformed))
	default:
		return f, nil
	}
}

// parseUnion returns which member is set.
func parseUnion(t *thrift) (member int) {
	t.fields(func(id int) { member = id })
	return member
}

func parseElement(t *thrift) element {
	e := element{physical: physicalGroup}
	named, converted, precision, scale := false, -1, 0, 0
	t.fields(func(id int) {
		switch id {
		case 1:
			e.physical = physicalType(t.int())
		case 2:
			e.length = t.int()
		case 3:
			e.repetition = t.int()
		case 4:
			e.name, named = string(t.binary()), true
		case 5:
			e.children = t.int()
		case 6:
			converted = t.int()
		case 7:
			scale = t.int()
		case 8:
			precision = t.int()
		case 9:
			e.id = t.int()
		case 10:
			e.annotation = parseLogicalType(t)
		}
	})
	if !named || e.children < 0 || e.repetition < repetitionRequired || e.repetition > repetitionRepeated {
		t.fail(errMalformed)
	}
	if e.annotation.kind == logicalNone {
		e.annotation = convertedTypes[converted]
		e.annotation.precision, e.annotation.scale = precision, scale
	}
	return e
}

func (f *footer) parseRowGroup(t *thrift) rowGroup {
	group := rowGroup{rows: -1}
	if f.layout != nil {
		group.chunks = make([]chunk, 0, f.leaves)
	}
	t.fields(func(id int) {
		switch id {
		case 1:
			t.list(func() { group.chunks = append(group.chunks, f.parseChunk(t)) })
		case 3:
			group.rows = t.int64()
		}
	})
	if group.rows < 0 || f.layout != nil && len(group.chunks) != f.leaves {
		t.fail(errMalformed)
	}
	return group
}

func (f *footer) parseChunk(t *thrift) chunk {
	c := chunk{values: -1, size: -1}
	t.fields(func(id int) {
		switch id {
		case 1:
			c.inOtherFile = len(t.binary()) > 0
		case 3:
			c.parseMetadata(t)
		case 8, 9:
			f.encrypted = true
		}
	})
	if c.values < 0 || c.size < 0 {
		t.fail(errMalformed)
	}
	return c
}

func (c *chunk) parseMetadata(t *thrift) {
	var dictionary int64
	t.fields(func(id int) {
		switch id {
		case 1:
			c.physical = physicalType(t.int())
		case 4:
			c.codec = codec(t.int())
		case 5:
			c.values = t.int64()
		case 6:
			c.uncompressed = t.int64()
		case 7:
			c.size = t.int64()
		case 9:
			c.start = t.int64()
		case 11:
			dictionary = t.int64()
		case 12:
			c.parseStatistics(t)
		}
	})
	// Some writers give an offset of 0 for a dictionary that is not there.
	if dictionary > 0 && dictionary < c.start {
		c.start = dictionary
	}
}

func (c *chunk) parseStatistics(t *thrift) {
	t.fields(func(id int) {
		switch id {
		case 1:
			c.signedUpper = t.binary()
		case 2:
			c.signedLower = t.binary()
		case 5:
			c.upper = t.binary()
		case 6:
			c.lower = t.binary()
		}
	})
}
