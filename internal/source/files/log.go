package files

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/versioned"
)

// A log entry is this byte and a zstd frame of records in the order of their addresses. A record is the address and
// the file column, each after its length as a varint, and then its recordTail. A later record replaces an earlier one.
const entryVersion = 1

// trailersFrame begins a skippable zstd frame before the records, if any has a trailer. It has 8 bytes for each of them.
// The first release passes over it.
const trailersFrame = "\x50\x2a\x4d\x18"

// recordTail is the size and the stamp, both little-endian, and the low half of the 128-bit XXH3 sum.
const recordTail = 8 + 8 + 8

// record is a file that a checkpoint lists.
type record struct {
	address string
	size    int64
	stamp   uint64
	// sum is of the content, or on S3 of the ETag. It is never compared without the size, so 64 bits do.
	sum [8]byte
	// trailer is the end of a gzip file, or 0: the CRC-32 of what it unpacks to, and in the high half its size.
	trailer uint64
	// column is the file column that the rows were loaded with, if any.
	column string
}

func (f *file) record(column string) record {
	return record{address: f.address, size: f.size, stamp: f.storedStamp(), sum: [8]byte(f.sum[8:]), trailer: f.trailer, column: column}
}

// afterMove is what stays listed of a file that is now listed under another address too. It has no stamp, and no column,
// since its rows go on naming this address and must not be replaced with those of a later file there.
func (r record) afterMove() record {
	return record{address: r.address, size: r.size, sum: r.sum, trailer: r.trailer}
}

// hasMoved also holds for a record whose rows were removed, which has no content either.
func (r record) hasMoved() bool { return r.stamp == 0 }

// holds reports whether a file that has been summed has a record's content.
func (f *file) holds(r record) bool { return f.size == r.size && [8]byte(f.sum[8:]) == r.sum }

// totals is the part of a checkpoint's value that shows whether its log is whole.
type totals struct {
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
}

// value is all of a checkpoint's value.
type value struct {
	totals
	// Overwrite says that the list began with an overwrite of the whole table.
	Overwrite bool `json:"overwrite,omitempty"`
}

func beganWithOverwrite(checkpoint *commit.Checkpoint) bool {
	var stated value
	return checkpoint != nil && json.Unmarshal(checkpoint.Value, &stated) == nil && stated.Overwrite
}

func totalsOf(loaded map[string]record) totals {
	sum := totals{Files: len(loaded)}
	for _, r := range loaded {
		sum.Bytes += r.size
	}
	return sum
}

// Loaded returns the addresses of a checkpoint's files, in order. That of another kind of source has none.
func Loaded(checkpoint commit.Checkpoint) ([]string, error) {
	if checkpoint.Source != checkpointName {
		return nil, nil
	}
	loaded, err := readLog(&checkpoint)
	return slices.Sorted(maps.Keys(loaded)), err
}

func encodeEntry(records []record) ([]byte, error) {
	slices.SortFunc(records, func(a, b record) int { return strings.Compare(a.address, b.address) })
	var raw, trailers []byte
	for _, r := range records {
		for _, text := range []string{r.address, r.column} {
			raw = append(binary.AppendUvarint(raw, uint64(len(text))), text...)
		}
		raw = binary.LittleEndian.AppendUint64(raw, uint64(r.size))
		raw = append(binary.LittleEndian.AppendUint64(raw, r.stamp), r.sum[:]...)
		trailers = binary.LittleEndian.AppendUint64(trailers, r.trailer)
	}
	entry := []byte{entryVersion}
	if slices.ContainsFunc(records, func(r record) bool { return r.trailer != 0 }) {
		entry = append(binary.LittleEndian.AppendUint32(append(entry, trailersFrame...), uint32(len(trailers))), trailers...)
	}
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithLowerEncoderMem(true))
	if err != nil {
		return nil, err
	}
	defer encoder.Close()
	return encoder.EncodeAll(raw, entry), nil
}

func readLog(checkpoint *commit.Checkpoint) (map[string]record, error) {
	loaded := map[string]record{}
	if checkpoint == nil {
		return loaded, nil
	}
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(1<<30))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	for i := 0; i < len(checkpoint.Log) && err == nil; i++ {
		err = decodeEntry(decoder, checkpoint.Log[i], loaded)
	}
	if errors.Is(err, versioned.ErrNewer) {
		return nil, versioned.Newer("checkpoint " + strconv.Quote(checkpoint.Name))
	}
	var stated totals
	if err == nil {
		err = json.Unmarshal(checkpoint.Value, &stated)
	}
	if err == nil && stated != totalsOf(loaded) {
		err = errors.New("a part of it is missing")
	}
	if err != nil {
		return nil, fault.New(fault.BadInput, "the list of files in checkpoint %q cannot be read: %w", checkpoint.Name, err).
			WithHint(startAgain)
	}
	return loaded, nil
}

func decodeEntry(decoder *zstd.Decoder, entry []byte, loaded map[string]record) error {
	switch {
	case len(entry) == 0 || entry[0] < entryVersion:
		return errors.New("it is damaged")
	case entry[0] > entryVersion:
		return versioned.ErrNewer
	}
	raw, err := decoder.DecodeAll(entry[1:], nil)
	var trailers []byte
	if err == nil && len(entry) >= 9 && string(entry[1:5]) == trailersFrame {
		trailers = entry[9:]
	}
	for len(raw) > 0 && err == nil {
		var texts [2]string
		for i := range texts {
			length, n := binary.Uvarint(raw)
			if room := len(raw) - n - recordTail; n <= 0 || room < 0 || length > uint64(room) {
				return errors.New("a record is cut off")
			}
			texts[i], raw = string(raw[n:n+int(length)]), raw[n+int(length):]
		}
		r := record{
			address: texts[0], column: texts[1],
			size: int64(binary.LittleEndian.Uint64(raw)), stamp: binary.LittleEndian.Uint64(raw[8:]), sum: [8]byte(raw[16:]),
		}
		if len(trailers) >= 8 {
			r.trailer, trailers = binary.LittleEndian.Uint64(trailers), trailers[8:]
		}
		loaded[r.address], raw = r, raw[recordTail:]
	}
	return err
}
