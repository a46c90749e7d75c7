package wire

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// appendRecords writes a record that holds a batch as a batch entry. It writes a sequence only for stored records, which are
// those that have a time.
func appendRecords(dst []byte, number protowire.Number, records []Record) []byte {
	var message, list, item []byte
	for i := range records {
		r := &records[i]
		message = message[:0]
		if r.Batch != nil {
			if r.SystemTime != 0 {
				message = appendInteger(appendInteger(message, 3, r.Sequence), 4, r.SystemTime)
			}
			message = appendBytes(message, 6, r.Batch)
			dst = appendBytes(dst, number, message)
			continue
		}
		for n, text := range [...]string{r.Shard, r.HashKey, r.PartitionKey} {
			if text != "" {
				message = appendText(message, protowire.Number(n+1), text)
			}
		}
		if r.SystemTime != 0 {
			message = appendInteger(appendInteger(message, 6, r.Sequence), 7, r.SystemTime)
		}
		list = list[:0]
		for key, value := range r.Attributes {
			item = appendText(appendText(item[:0], 1, key), 2, value)
			list = appendBytes(list, 1, item)
		}
		message, list = appendBytes(message, 8, list), list[:0]
		for _, value := range r.Values {
			if item = item[:0]; value.Valid {
				item = appendText(item, 1, value.Text)
			}
			list = appendBytes(list, 1, item)
		}
		message = appendBytes(message, 9, list)
		dst = appendBytes(dst, number, message)
	}
	return dst
}

func (p *parser) record(message []byte, batch bool) Record {
	if batch {
		return p.entry(message)
	}
	r := Record{Sequence: -1}
	for f := range p.fields(message) {
		switch f.number {
		case 1:
			r.Shard = p.text(f)
		case 2:
			r.HashKey = p.text(f)
		case 3:
			r.PartitionKey = p.text(f)
		case 6:
			r.Sequence = p.integer(f)
		case 7:
			r.SystemTime = p.integer(f)
		case 8:
			r.Attributes = p.attributes(p.bytes(f))
		case 9:
			r.Values = p.values(p.bytes(f))
		}
	}
	if r.Values == nil && p.err == nil {
		p.err = damaged("a record has no data")
	}
	return r
}

func (p *parser) entry(message []byte) Record {
	r := Record{Sequence: -1}
	for f := range p.fields(message) {
		switch f.number {
		case 3:
			r.Sequence = p.integer(f)
		case 4:
			r.SystemTime = p.integer(f)
		case 6:
			r.Batch = p.bytes(f)
		}
	}
	if len(r.Batch) == 0 && p.err == nil {
		p.err = damaged("an entry has no batch")
	}
	return r
}

func (p *parser) attributes(message []byte) (attributes map[string]string) {
	for pair := range p.fields(message) {
		if pair.number != 1 {
			continue
		}
		var key, value string
		for f := range p.fields(p.bytes(pair)) {
			switch f.number {
			case 1:
				key = p.text(f)
			case 2:
				value = p.text(f)
			}
		}
		if attributes == nil {
			attributes = map[string]string{}
		}
		attributes[key] = value
	}
	return attributes
}

func (p *parser) values(message []byte) []Value {
	values := p.scratch[:0]
	for item := range p.fields(message) {
		if item.number != 1 {
			continue
		}
		var value Value
		for f := range p.fields(p.bytes(item)) {
			if f.number == 1 {
				value = Text(p.text(f))
			}
		}
		values = append(values, value)
	}
	if p.scratch = values; len(values) == 0 {
		return nil
	}
	return slices.Clone(values)
}
