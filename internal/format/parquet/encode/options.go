package encode

import (
	"math"
	"strconv"
	"strings"

	"github.com/lakeload/lakeload/internal/fault"
)

// options are what a table's properties say about its data files.
type options struct {
	codec codec
	// level is 0 unless the table asks for one.
	level           int
	delta           bool
	fileBytes       int64
	groupBytes      int64
	groupRows       int64
	pageBytes       int64
	dictionaryBytes int64
}

// DeltaProperty is the table property that allows DELTA_BINARY_PACKED for integers.
const DeltaProperty = "lakeload.parquet.delta-encoding"

// properties reads a table's properties, and keeps the first error.
type properties struct {
	values map[string]string
	err    error
}

func (p *properties) options() options {
	o := options{
		codec:           p.codec(),
		level:           int(p.number("write.parquet.compression-level", 0, math.MinInt32)),
		delta:           p.flag(DeltaProperty, true),
		fileBytes:       p.number("write.target-file-size-bytes", 128<<20, 1),
		groupBytes:      p.number("write.parquet.row-group-size-bytes", 32<<20, 1),
		groupRows:       p.number("write.parquet.row-group-limit", 1<<20, 1),
		pageBytes:       min(p.number("write.parquet.page-size-bytes", 512<<10, 1), maxPageBytes),
		dictionaryBytes: min(p.number("write.parquet.dict-size-bytes", 2<<20, 0), 64<<20),
	}
	o.groupBytes = min(o.groupBytes, o.fileBytes)
	return o
}

func (p *properties) text(name string) string {
	return strings.ToLower(strings.TrimSpace(p.values[name]))
}

func (p *properties) refuse(name, expected string) {
	if p.err == nil {
		p.err = fault.New(fault.Unsupported, "the table property %s is %.40q", name, p.values[name]).
			WithHint("set it to %s, or remove it", expected)
	}
}

func (p *properties) number(name string, fallback, least int64) int64 {
	if p.text(name) == "" {
		return fallback
	}
	number, err := strconv.ParseInt(p.text(name), 10, 64)
	if err != nil || number < least {
		p.refuse(name, "a positive whole number")
		return fallback
	}
	return number
}

func (p *properties) flag(name string, fallback bool) bool {
	if p.text(name) == "" {
		return fallback
	}
	flag, err := strconv.ParseBool(p.text(name))
	if err != nil {
		p.refuse(name, "true or false")
	}
	return flag
}

func (p *properties) codec() codec {
	const name = "write.parquet.compression-codec"
	found, known := map[string]codec{
		"": codecZstd, "zstd": codecZstd, "snappy": codecSnappy, "gzip": codecGzip, "brotli": codecBrotli,
		"lz4": codecLZ4, "lz4_raw": codecLZ4, "uncompressed": codecNone, "none": codecNone,
	}[p.text(name)]
	if !known {
		p.refuse(name, "zstd, snappy, gzip, brotli, lz4 or uncompressed")
	}
	return found
}
