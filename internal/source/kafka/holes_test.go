package kafka

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lakeload/lakeload/internal/source/topic"
	"github.com/lakeload/lakeload/internal/testkit"
)

func TestHolesAreWhatCompactionRemoved(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 1))
	for round := range 2000 {
		from := random.Int64N(10)
		r := topic.Range{From: from, To: from + 1 + random.Int64N(30)}
		var batches []byte
		var messages []topic.Message
		var want, got []int64
		for first := int64(0); first < r.To; {
			const aborted, marker, thinned, removed = 1, 2, 3, 4
			kind, span := random.IntN(5), 1+random.Int64N(4)
			batch := kmsg.RecordBatch{FirstOffset: first, Magic: 2, LastOffsetDelta: int32(span - 1)}
			for offset := first; offset < first+span; offset++ {
				gone := kind == removed || kind == thinned && random.IntN(2) == 0
				if !gone && kind != marker {
					batch.NumRecords++
				}
				switch {
				case offset < r.From || offset >= r.To || kind == aborted || kind == marker:
				case gone:
					want = append(want, offset)
				default:
					messages = append(messages, topic.Message{Offset: offset})
				}
			}
			if kind == marker {
				batch.Attributes = controlBatch
			}
			if first += span; kind != removed {
				encoded := batch.AppendTo(nil)
				binary.BigEndian.PutUint32(encoded[lengthAt:], uint32(len(encoded)-12))
				batches = append(batches, encoded...)
			}
		}
		testkit.Check(t, findHoles(batches, messages, r, func(hole topic.Gap) error {
			for offset := hole.From; offset < hole.Next; offset++ {
				got = append(got, offset)
			}
			return nil
		}))
		if !slices.Equal(got, want) {
			t.Fatalf("round %d: got %v, want %v", round, got, want)
		}
	}
}
