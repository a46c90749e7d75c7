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
	// Quote is one ASCII character or "none", and Escape is one ASCII character.
	Quote  string `option:"quote"`
	Escape string `option:"escape"`
	// Comment starts the lines that are no rows.
	Comment string `option:"comment"`
	// HeaderRows and SkipFooter count rows. Any number turns their detection off.
	HeaderRows int  `option:"header-rows"`
	SkipFooter *int `option:"skip-footer"`
	// RepeatedHeader is skip or keep.
	RepeatedHeader string `option:"repeated-header"`
	// Records is the path of the array that holds a JSON document's rows.
	Records string `option:"records"`
	// Sheet names the sheet of a workbook.
	Sheet string `option:"sheet"`
	// Encoding is a name such as windows-1252. A byte-order mark overrules it.
	Encoding string `option:"encoding"`
	// DecimalComma says, if set, whether the comma or the point is the decimal mark.
	DecimalComma *bool `option:"decimal-comma"`
	// DateFormat is a pattern such as DD/MM/YYYY or %m/%d/%y.
	DateFormat string `option:"date-format"`
	// Timezone is a name such as Europe/Berlin or an offset such as +02:00.
	Timezone string `option:"timezone"`
	// RepeatedHour is earlier or later.
	RepeatedHour string `option:"repeated-hour"`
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
	csv           csv.Options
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
	s.csv, errs[0] = o.forCSV()
	s.encoding, errs[1] = blocks.ParseEncoding(o.Encoding)
	s.rules.Dates, errs[2] = spelling.ParseDateFormat(o.DateFormat)
	s.rules.Scalar.Zone, errs[3] = o.Zone()
	return s, cmp.Or(errs[:]...)
}

// Zone returns the time zone that the options give, or nil.
func (o Options) Zone() (*scalar.Zone, error) {
	location, err := parseZone(o.Timezone)
	if location == nil {
		return nil, err
	}
	return &scalar.Zone{Location: location, Repeated: o.RepeatedHour}, nil
}

// parseZone reads the value of --timezone. It returns nil for an empty one, and never the machine's own zone.
func parseZone(name string) (*time.Location, error) {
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
