package kafka

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// recordCost is about what a message takes beside its bytes, as a kgo.Record and as a topic.Message.
const recordCost = 256

var errEnough = errors.New("enough is unpacked")

// parser unpacks the answers of one read. It lends franz-go the same record structs for each answer, which would
// otherwise be more garbage than the messages themselves. The bytes that they point to are never reused.
type parser struct {
	decompressor kgo.Decompressor
	records      []kgo.Record
	// budget is the memory after which the rest of an answer is left, since messages may grow a thousand times over.
	budget int64
	// packed is how many bytes of the latest answer were decompressed, and spent what its messages take.
	packed, spent int64
}

func (t *Topic) newParser() *parser {
	return &parser{decompressor: t.decompressor, budget: t.unpackBytes}
}

// parse returns the committed records from an offset on, which hold until the next call, and the offset after all that
// it covered. What it leaves must be fetched again: an answer's list of aborted transactions holds only from its start.
func (p *parser) parse(answer *kmsg.FetchResponseTopicPartition, from int64) (kgo.FetchPartition, int64) {
	clear(p.records)
	p.records, p.packed, p.spent = p.records[:0], 0, 0
	options := kgo.ProcessFetchPartitionOpts{Offset: from, IsolationLevel: kgo.ReadCommitted(), Pools: []kgo.Pool{p}}
	parsed, next := kgo.ProcessFetchPartition(options, answer, p, nil)
	if errors.Is(parsed.Err, errEnough) {
		parsed.Err = nil
	}
	return parsed, next
}

// fetchSize returns how many bytes, up to most, fit in the budget if they grow as those of the latest answer did.
func (p *parser) fetchSize(most int32) int32 {
	if p.packed == 0 {
		return most
	}
	return int32(min(p.budget/(p.spent/p.packed+1)+1, int64(most)))
}

// Decompress implements kgo.Decompressor.
func (p *parser) Decompress(packed []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if p.spent > p.budget {
		return nil, errEnough
	}
	unpacked, err := p.decompressor.Decompress(packed, codec)
	p.packed += int64(len(packed))
	p.spent += int64(cap(unpacked))
	return unpacked, err
}

// GetRecords implements kgo.PoolRecords. All of an answer's batches hold theirs at once.
func (p *parser) GetRecords(n int) []kgo.Record {
	p.spent += int64(n) * recordCost
	if cap(p.records)-len(p.records) < n {
		p.records = make([]kgo.Record, 0, max(n, 2*cap(p.records)))
	}
	used := len(p.records)
	p.records = p.records[:used+n]
	return p.records[used : used+n : used+n]
}

// PutRecords implements kgo.PoolRecords.
func (*parser) PutRecords([]kgo.Record) {}
