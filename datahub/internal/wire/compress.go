package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// MaxRawSize is the most that a body or a batch may hold, compressed or not.
const MaxRawSize = 32 << 20

// ErrTooLarge says that data is past MaxRawSize.
var ErrTooLarge = errors.New("the data is larger than 32 MiB")

// The options are constants, so neither constructor can fail.
var (
	zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithLowerEncoderMem(true))
		return encoder
	})
	zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true))
		return decoder
	})
)

// Compress returns data compressed, or false if the codec is unknown or gains nothing.
func Compress(codec string, data []byte) ([]byte, bool) {
	var packed []byte
	switch codec {
	case "lz4":
		packed = make([]byte, lz4.CompressBlockBound(len(data)))
		n, err := lz4.CompressBlock(data, packed, nil)
		if err != nil {
			return nil, false
		}
		packed = packed[:n]
	case "zlib", "deflate":
		var buffer bytes.Buffer
		writer := zlib.NewWriter(&buffer)
		_, _ = writer.Write(data) // A bytes.Buffer cannot fail.
		_ = writer.Close()
		packed = buffer.Bytes()
	case "zstd":
		packed = zstdEncoder().EncodeAll(data, nil)
	}
	return packed, len(packed) > 0 && len(packed) < len(data)
}

// Decompress returns exactly size bytes.
func Decompress(codec string, packed []byte, size int) ([]byte, error) {
	switch {
	case size < 0:
		return nil, damaged("the uncompressed size is negative")
	case size > MaxRawSize:
		return nil, ErrTooLarge
	}
	// The spare byte shows data that is longer than stated.
	data := make([]byte, size+1)
	var n int
	var err error
	switch codec {
	case "lz4":
		n, err = lz4.UncompressBlock(packed, data)
	case "zlib", "deflate":
		n, err = inflate(packed, data)
	case "zstd":
		data, err = zstdDecoder().DecodeAll(packed, data[:0])
		n = len(data)
	default:
		err = errors.New("unknown compression")
	}
	if err == nil && n != size {
		err = fmt.Errorf("the data is not of the stated %d bytes", size)
	}
	if err != nil {
		return nil, damaged("%q: %v", codec, err)
	}
	return data[:size], nil
}

// inflate reads until a clean end, where zlib checks its sum, or until data is full.
func inflate(packed, data []byte) (int, error) {
	reader, err := zlib.NewReader(bytes.NewReader(packed))
	total := 0
	for err == nil && total < len(data) {
		var n int
		n, err = reader.Read(data[total:])
		total += n
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return total, err
}
