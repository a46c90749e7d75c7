package decode

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/lakeload/lakeload/internal/fault"
)

type codec int

const (
	codecNone codec = iota
	codecSnappy
	codecGzip
	codecLZO
	codecBrotli
	codecHadoopLZ4
	codecZstd
	codecLZ4
)

const (
	// trustedSize is the most that is allocated just because a page header asks for it.
	trustedSize = 16 << 20
	// Neither Snappy nor LZ4 can expand its input by more.
	maxBlockRatio = 256
)

var errWrongSize = errors.New("it is not of its stated size")

var zstdDecoders, gzipReaders sync.Pool

func (c codec) check() error {
	const hint = "write the file again with zstd, Snappy, gzip, Brotli or LZ4"
	switch {
	case c == codecLZO:
		return fault.New(fault.Unsupported, "the Parquet file is compressed with LZO").WithHint(hint)
	case c < codecNone || c > codecLZ4:
		return fault.New(fault.Unsupported, "the Parquet file has the unknown compression codec %d", c).WithHint(hint)
	default:
		return nil
	}
}

// decompress returns exactly size bytes, with slack, in buffer if that is large enough.
func (c codec) decompress(buffer, packed []byte, size int) (data []byte, err error) {
	switch {
	case c == codecZstd:
		data, err = unzstd(buffer, packed, size)
	case c == codecGzip:
		data, err = gunzip(buffer, packed, size)
	case c == codecBrotli:
		data, err = readStream(buffer, brotli.NewReader(bytes.NewReader(packed)), size)
	case size/maxBlockRatio > len(packed):
		err = errWrongSize
	case c == codecSnappy:
		data, err = unsnappy(resized(buffer, size), packed)
	default:
		data, err = unlz4(resized(buffer, size), packed, c == codecHadoopLZ4)
	}
	if err == nil && len(data) != size {
		err = errWrongSize
	}
	if err != nil {
		return nil, damaged("a page does not decompress: %v", err)
	}
	return data, nil
}

func unsnappy(data, packed []byte) ([]byte, error) {
	if size, err := s2.DecodedLen(packed); err != nil || size != len(data) {
		return nil, errWrongSize
	}
	return s2.Decode(data, packed)
}

func unzstd(buffer, packed []byte, size int) (data []byte, err error) {
	decoder, pooled := zstdDecoders.Get().(*zstd.Decoder)
	if !pooled {
		decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(false),
			zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxWindow(128<<20), zstd.WithDecodeBuffersBelow(0))
		if err != nil {
			return nil, err
		}
	}
	var header zstd.Header
	if size <= trustedSize || header.Decode(packed) == nil && header.FrameContentSize == uint64(size) {
		defer zstdDecoders.Put(decoder)
		return decoder.DecodeAll(packed, resized(buffer, size)[:0])
	}
	defer decoder.Close()
	if err := decoder.Reset(bytes.NewReader(packed)); err != nil {
		return nil, err
	}
	return readStream(buffer, decoder, size)
}

func gunzip(buffer, packed []byte, size int) ([]byte, error) {
	reader, pooled := gzipReaders.Get().(*gzip.Reader)
	if !pooled {
		reader = new(gzip.Reader)
	}
	defer gzipReaders.Put(reader)
	if err := reader.Reset(bytes.NewReader(packed)); err != nil {
		return nil, err
	}
	return readStream(buffer, reader, size)
}

// readStream reads a stream to its end, so that its checksum is checked. The buffer grows only as data really comes.
func readStream(buffer []byte, stream io.Reader, size int) ([]byte, error) {
	data := resized(buffer, min(size, trustedSize))[:0]
	for len(data) <= size {
		if cap(data)-len(data) <= slack {
			data = slices.Grow(data, min(len(data), size-len(data))+slack+1)
		}
		n, err := stream.Read(data[len(data) : cap(data)-slack])
		if data = data[:len(data)+n]; errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
	}
	return data, nil
}

// unlz4 also takes a bare block under the Hadoop codec's name, as older C++ writers made it.
func unlz4(data, packed []byte, hadoop bool) ([]byte, error) {
	if hadoop && unframeLZ4(data, packed) {
		return data, nil
	}
	n, err := lz4.UncompressBlock(packed, data)
	return data[:max(n, 0)], err
}

// unframeLZ4 reads Hadoop's framing: an uncompressed length, then blocks, each after its length, until that is reached.
func unframeLZ4(data, packed []byte) bool {
	for due := uint64(0); len(packed) >= 4; {
		length := uint64(binary.BigEndian.Uint32(packed))
		if packed = packed[4:]; due == 0 {
			due = length
			continue
		}
		if length > uint64(len(packed)) || due > uint64(len(data)) {
			return false
		}
		n, err := lz4.UncompressBlock(packed[:length], data[:due])
		if err != nil {
			return false
		}
		data, packed, due = data[n:], packed[length:], due-uint64(n)
	}
	return len(data) == 0 && len(packed) == 0
}
