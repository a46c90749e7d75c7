package encode

import (
	"math"
	"strconv"
	"strings"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/schema"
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

// MetricsPrefix starts the names of the table properties that say what manifests may tell of a column.
const MetricsPrefix = "write.metadata.metrics."

const (
	// fullBound keeps a manifest readable when "full" meets a huge value. It is longer than any path.
	fullBound = 16 << 10
	// firstReservedID starts Iceberg's own columns, such as the paths that say which data files a delete file applies to.
	firstReservedID = math.MaxInt32 - 200
)

// Metrics says, by field id, what a manifest may record of each column.
type Metrics map[int]metricsMode

type metricsMode struct {
	kind   schema.Kind
	counts bool
	// boundLength is how many characters or bytes a bound keeps. With 0 there are no bounds.
	boundLength int
}

// NewMetrics reads a table's properties. A mode that it cannot read counts as none; NewLayout reports it.
func NewMetrics(columns schema.Schema, tableProperties map[string]string) Metrics {
	return (&properties{values: tableProperties}).metrics(columns)
}

func (p *properties) metrics(columns schema.Schema) Metrics {
	usual, inferred := p.metricsMode("default", metricsMode{counts: true, boundLength: 16}), int64(math.MaxInt64)
	if p.text(MetricsPrefix+"default") == "" {
		inferred = p.number(MetricsPrefix+"max-inferred-column-defaults", inferred, 0)
	}
	// A mode that is set for a nested column holds for its parts, unless they have their own.
	set, repeated, metrics := Metrics{}, map[int]bool{}, Metrics{}
	columns.WalkPaths(func(path, short string, field *schema.Field) {
		if int64(len(metrics)) >= inferred {
			usual = metricsMode{}
		}
		for _, name := range []string{"column." + short, "column." + path} {
			if p.text(MetricsPrefix+name) != "" {
				set[field.ID] = p.metricsMode(name, usual)
			}
		}
		mode, isSet := set[field.ID]
		for _, part := range field.Type.Fields {
			if repeated[part.ID] = repeated[field.ID] || field.Type.Kind != schema.Struct; isSet {
				set[part.ID] = mode
			}
		}
		if !isSet {
			mode = usual
		}
		if mode.kind = field.Type.Kind; repeated[field.ID] {
			mode.boundLength = 0
		}
		if !mode.kind.Nested() {
			metrics[field.ID] = mode
		}
	})
	return metrics
}

func (p *properties) metricsMode(name string, fallback metricsMode) metricsMode {
	switch mode := p.text(MetricsPrefix + name); mode {
	case "":
		return fallback
	case "none":
		return metricsMode{}
	case "counts":
		return metricsMode{counts: true}
	case "full":
		return metricsMode{counts: true, boundLength: fullBound}
	default:
		digits, opened := strings.CutPrefix(mode, "truncate(")
		digits, closed := strings.CutSuffix(digits, ")")
		length, err := strconv.Atoi(digits)
		if !opened || !closed || err != nil || length < 1 {
			p.refuse(MetricsPrefix+name, "none, counts, truncate(N) or full")
			return metricsMode{}
		}
		return metricsMode{counts: true, boundLength: min(length, fullBound)}
	}
}

// mode is none for a column that the table has dropped, whose property may have gone with it.
func (m Metrics) mode(id int) metricsMode {
	mode := m[id]
	if id >= firstReservedID {
		mode.counts, mode.boundLength = true, fullBound
	}
	return mode
}

// Restrict returns a copy of a file's metrics without what may not be recorded. The bounds that remain are true.
func (m Metrics) Restrict(columns []datafile.Stats) []datafile.Stats {
	allowed := make([]datafile.Stats, len(columns))
	for i, s := range columns {
		mode := m.mode(s.ID)
		if !mode.counts {
			s.Values, s.Nulls, s.NaNs = -1, -1, -1
		}
		if mode.kind == schema.Fixed {
			mode.kind = schema.Binary
		}
		if mode.boundLength == 0 {
			s.Lower, s.Upper = nil, nil
		} else {
			s.Lower, s.Upper = shorten(mode.kind, s.Lower, s.Upper, mode.boundLength)
		}
		allowed[i] = s
	}
	return allowed
}
