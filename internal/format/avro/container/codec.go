package container

import (
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"
	"github.com/pierrec/lz4/v4"

	"github.com/lakeload/lakeload/internal/fault"
)

// Neither Snappy nor LZ4 can expand its input by more.
const maxBlockRatio = 256

var (
	errBlockSize = fmt.Errorf("it is larger than the limit of %d MiB", maxBlockSize>>20)
	errWrongSize = errors.New("it is not of its stated size")
)

var inflaters, zstdDecoders sync.Pool

// decompressor returns a block's content, in buffer if that is large enough, or errBlockSize if it is past the limit.
// It is nil for blocks that are not compressed.
type decompressor func(buffer, packed []byte, limit int) ([]byte, error)

func decompressorOf(codec string) (decompressor, error) {
	found, known := map[string]decompressor{
		"": nil, "null": nil, "deflate": inflate, "snappy": unsnappy, "zstandard": unzstd, "bzip2": bunzip2, "xz": unxz, "lz4": unlz4,
	}[codec]
	if !known {
		return nil, fault.New(fault.Unsupported, "the Avro file has the unknown compression codec %.40q", codec).
			WithHint("write it again with deflate, snappy, zstandard, bzip2 or xz")
	}
	return found, nil
}

func drain(buffer []byte, stream io.Reader, limit int) ([]byte, error) {
	data := bytes.NewBuffer(buffer[:0])
	n, err := data.ReadFrom(io.LimitReader(stream, int64(limit)+1))
	if n > int64(limit) {
		err = errBlockSize
	}
	return data.Bytes(), err
}

type inflater interface {
	io.Reader
	flate.Resetter
}

func inflate(buffer, packed []byte, limit int) ([]byte, error) {
	stream, pooled := inflaters.Get().(inflater)
	if !pooled {
		stream, _ = flate.NewReader(nil).(inflater)
	}
	defer inflaters.Put(stream)
	if err := stream.Reset(bytes.NewReader(packed), nil); err != nil {
		return nil, err
	}
	return drain(buffer, stream, limit)
}

func unzstd(buffer, packed []byte, limit int) (data []byte, err error) {
	decoder, pooled := zstdDecoders.Get().(*zstd.Decoder)
	if !pooled {
		if decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBlockSize)); err != nil {
			return nil, err
		}
	}
	defer zstdDecoders.Put(decoder)
	var header zstd.Header
	if header.Decode(packed) == nil && header.FrameContentSize > uint64(limit) {
		return nil, errBlockSize
	}
	// Only a stream can be stopped at the limit: a frame need not state its size, and more frames may follow.
	if err := decoder.Reset(bytes.NewReader(packed)); err != nil {
		return nil, err
	}
	return drain(buffer, decoder, limit)
}

func bunzip2(buffer, packed []byte, limit int) ([]byte, error) {
	return drain(buffer, bzip2.NewReader(bytes.NewReader(packed)), limit)
}

func unxz(buffer, packed []byte, limit int) ([]byte, error) {
	stream, err := xz.NewReader(bytes.NewReader(packed), xz.DefaultDictMax)
	if err != nil {
		return nil, err
	}
	return drain(buffer, stream, limit)
}

func sized(buffer, packed []byte, size, limit int) ([]byte, error) {
	if size < 0 || size/maxBlockRatio > len(packed) {
		return nil, errWrongSize
	}
	if size > limit {
		return nil, errBlockSize
	}
	return slices.Grow(buffer[:0], size)[:size], nil
}

// unsnappy reads a block that ends with the checksum of its content.
func unsnappy(buffer, packed []byte, limit int) ([]byte, error) {
	body := packed[:max(len(packed)-4, 0)]
	size, err := s2.DecodedLen(body)
	if err == nil {
		buffer, err = sized(buffer, body, size, limit)
	}
	if err == nil {
		buffer, err = s2.Decode(buffer, body)
	}
	if err == nil && crc32.ChecksumIEEE(buffer) != binary.BigEndian.Uint32(packed[len(body):]) {
		err = errors.New("it does not match its checksum")
	}
	return buffer, err
}

// unlz4 reads fastavro's addition to the standard codecs: a block after its length.
func unlz4(buffer, packed []byte, limit int) ([]byte, error) {
	if len(packed) < 4 {
		return nil, errWrongSize
	}
	buffer, err := sized(buffer, packed, int(binary.LittleEndian.Uint32(packed)), limit)
	if err != nil {
		return nil, err
	}
	n, err := lz4.UncompressBlock(packed[4:], buffer)
	if err == nil && n != len(buffer) {
		err = errWrongSize
	}
	return buffer, err
}
