package encode

import (
	"bytes"
	"cmp"
	"io"
	"slices"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/lakeload/lakeload/internal/format/parquet/encode/zframe"
)

// codec is a compression codec. The numbers are the format's.
type codec int32

const (
	codecNone   codec = 0
	codecSnappy codec = 1
	codecGzip   codec = 2
	codecBrotli codec = 4
	codecZstd   codec = 6
	codecLZ4    codec = 7
)

// compressor keeps each codec's state from page to page, and sets it up only when a page needs it.
type compressor struct {
	frames    zframe.Encoder
	zstd      *zstd.Encoder
	zstdLevel zstd.EncoderLevel
	gzip      *gzip.Writer
	gzipLevel int
}

// compress returns the compressed page in out, which must be empty. cache may be nil.
func (c *compressor) compress(out []byte, body zframe.Page, o *options, cache *zframe.MethodCache) ([]byte, error) {
	page := body.Data
	switch o.codec {
	case codecZstd:
		if o.level <= 1 && len(page) <= zframe.MaxPage {
			return c.frames.Compress(out, body, cache), nil
		}
		return c.compressZstd(out, page, zstd.EncoderLevelFromZstd(o.level))
	case codecSnappy:
		return s2.EncodeSnappy(out[:cap(out)], page), nil
	case codecGzip:
		return c.compressGzip(out, page, min(max(cmp.Or(o.level, 5), gzip.BestSpeed), gzip.BestCompression))
	case codecBrotli:
		buffer := bytes.NewBuffer(out)
		err := writeAll(brotli.NewWriterLevel(buffer, min(max(o.level, 1), brotli.BestCompression)), page)
		return buffer.Bytes(), err
	case codecLZ4:
		out, _ = extend(out, lz4.CompressBlockBound(len(page)))
		size, err := lz4.CompressBlock(page, out, nil)
		return out[:size], err
	default:
		return append(out, page...), nil
	}
}

func (c *compressor) compressZstd(out, page []byte, level zstd.EncoderLevel) ([]byte, error) {
	if c.zstd == nil || c.zstdLevel != level {
		// Pages have a checksum of their own.
		encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(level), zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false),
			zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true), zstd.WithAllLitEntropyCompression(true))
		if err != nil {
			return nil, err
		}
		c.zstd, c.zstdLevel = encoder, level
	}
	return c.zstd.EncodeAll(page, slices.Grow(out, c.zstd.MaxEncodedSize(len(page)))), nil
}

func (c *compressor) compressGzip(out, page []byte, level int) ([]byte, error) {
	if c.gzip == nil || c.gzipLevel != level {
		writer, err := gzip.NewWriterLevel(nil, level)
		if err != nil {
			return nil, err
		}
		c.gzip, c.gzipLevel = writer, level
	}
	buffer := bytes.NewBuffer(out)
	c.gzip.Reset(buffer)
	err := writeAll(c.gzip, page)
	return buffer.Bytes(), err
}

func writeAll(w io.WriteCloser, data []byte) error {
	if _, err := w.Write(data); err != nil {
		return err
	}
	return w.Close()
}
