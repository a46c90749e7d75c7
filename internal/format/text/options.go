package text

import (
	"cmp"
	"strings"
	"time"
	_ "time/tzdata" // --timezone must work on a machine that has no zone files

	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/csv"
	"github.com/lakeload/lakeload/internal/format/text/blocks"
	"github.com/lakeload/lakeload/internal/format/text/guess"
	"github.com/lakeload/lakeload/internal/format/text/spelling"
)

// DefaultMaxRecordSize is the limit on a record unless Options set another.
const DefaultMaxRecordSize = 64 << 20

// greatestMaxRecordSize keeps every offset in a block within 32 bits, also after a change of encoding.
const greatestMaxRecordSize = 512 << 20

// Options settle what would otherwise be detected. The zero value detects everything.
type Options struct {
	// Delimiter is one ASCII character, `\t`, or one of the names tab, comma, semicolon, pipe and space.
	Delimiter string `option:"delimiter"`
	// SkipRows is how many lines come before the header. Any number, also 0, turns the detection of titles and headers off.
	SkipRows *int `option:"skip-rows"`
	NoHeader bool `option:"no-header"`
	// Encoding is a name such as windows-1252. A byte-order mark overrules it.
	Encoding string `option:"encoding"`
	// DecimalComma says, if set, whether the comma or the point is the decimal mark.
	DecimalComma *bool `option:"decimal-comma"`
	// DateFormat is a pattern such as DD/MM/YYYY or %m/%d/%y.
	DateFormat string `option:"date-format"`
	// Timezone is a name such as Europe/Berlin or an offset such as +02:00.
	Timezone string `option:"timezone"`
	// Nulls are the texts that stand for NULL.
	Nulls         []string `option:"null"`
	KeepEmptyRows bool     `option:"keep-empty-rows"`
	// MaxRecordSize is in bytes; 0 means DefaultMaxRecordSize.
	MaxRecordSize int64 `option:"max-record-size"`
}

// settings are options that have been checked and parsed.
type settings struct {
	rules         guess.Rules
	encoding      blocks.Encoding
	delimiter     byte
	maxRecordSize int64
}

// Validate returns a Usage fault for the first option that is wrong.
func (o Options) Validate() error {
	_, err := o.parse()
	return err
}

func (o Options) parse() (s settings, err error) {
	if o.MaxRecordSize > greatestMaxRecordSize {
		return s, fault.New(fault.Usage, "--max-record-size must be between 1 byte and %d MiB", greatestMaxRecordSize>>20)
	}
	s.maxRecordSize, s.rules.Nulls = cmp.Or(o.MaxRecordSize, DefaultMaxRecordSize), o.Nulls
	if o.DecimalComma != nil {
		if s.rules.Mark = spelling.Point; *o.DecimalComma {
			s.rules.Mark = spelling.Comma
		}
	}
	var errs [4]error
	s.delimiter, errs[0] = parseDelimiter(o.Delimiter)
	s.encoding, errs[1] = blocks.ParseEncoding(o.Encoding)
	s.rules.Dates, errs[2] = spelling.ParseDateFormat(o.DateFormat)
	s.rules.Scalar.Zone, errs[3] = ParseZone(o.Timezone)
	return s, cmp.Or(errs[:]...)
}

func parseDelimiter(text string) (byte, error) {
	named := map[string]byte{"": 0, "tab": '\t', `\t`: '\t', "comma": ',', "semicolon": ';', "pipe": '|', "space": ' '}
	if delimiter, found := named[strings.ToLower(text)]; found {
		return delimiter, nil
	}
	if len(text) == 1 && csv.IsDelimiter(text[0]) {
		return text[0], nil
	}
	return 0, fault.New(fault.Usage, "--delimiter %q cannot separate fields", text).
		WithHint("give one ASCII character other than a quote or a line end, or the word tab")
}

// ParseZone reads the value of --timezone. It returns nil for an empty one, and never the machine's own zone.
func ParseZone(name string) (*time.Location, error) {
	if name == "" {
		return nil, nil
	}
	if clock, ok := scalar.ScanClock([]byte("00:00 " + name)); ok {
		return time.FixedZone(name, int(clock.Offset)), nil
	}
	if strings.EqualFold(name, "utc") {
		return time.UTC, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" || name == "localtime" {
		return nil, fault.New(fault.Usage, "--timezone %q is not a time zone", name).WithHint("use a name such as UTC or Europe/Berlin, or an offset such as +02:00")
	}
	return zone, nil
}
