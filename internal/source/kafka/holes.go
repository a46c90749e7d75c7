package kafka

import (
	"encoding/binary"

	"github.com/lakeload/lakeload/internal/source/topic"
)

// Where a record batch's header has its fields.
const (
	lengthAt, magicAt, attributesAt, lastDeltaAt, countAt, headerSize = 8, 16, 21, 23, 57, 61

	controlBatch = 0x20
)

// findHoles tells onHole of the offsets in r that have neither a message nor, among the batches, a transaction's marker
// or aborted record.
func findHoles(batches []byte, messages []topic.Message, r topic.Range, onHole func(topic.Gap) error) error {
	if int64(len(messages)) == r.To-r.From {
		return nil
	}
	whole := wholeBatches(batches)
	for r.From < r.To {
		next := r.To
		if len(messages) > 0 {
			next = messages[0].Offset
		}
		if len(whole) > 0 {
			next = min(next, whole[0].From)
		}
		switch {
		case next > r.From:
			if err := onHole(topic.Gap{From: r.From, Next: next}); err != nil {
				return err
			}
			r.From = next
		case len(whole) > 0 && whole[0].From == next:
			r.From, whole = max(r.From, whole[0].To), whole[1:]
		default:
			r.From, messages = max(r.From, next+1), messages[1:]
		}
	}
	return nil
}

// wholeBatches returns the offsets of the batches that have lost no message. Compaction keeps a batch's first and last
// offset, and lowers its count. The formats before magic 2 have no transactions, so their messages tell all.
func wholeBatches(batches []byte) (whole []topic.Range) {
	for len(batches) >= headerSize {
		size := lengthAt + 4 + int64(binary.BigEndian.Uint32(batches[lengthAt:]))
		if size > int64(len(batches)) {
			break
		}
		first, span := int64(binary.BigEndian.Uint64(batches)), int64(binary.BigEndian.Uint32(batches[lastDeltaAt:]))+1
		isControl := binary.BigEndian.Uint16(batches[attributesAt:])&controlBatch != 0
		if batches[magicAt] == 2 && (isControl || int64(binary.BigEndian.Uint32(batches[countAt:])) == span) {
			whole = append(whole, topic.Range{From: first, To: first + span})
		}
		batches = batches[size:]
	}
	return whole
}
