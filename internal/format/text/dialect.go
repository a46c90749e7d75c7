package text

import (
	"strings"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/csv"
)

// forCSV checks the options that say how delimited text is laid out.
func (o Options) forCSV() (options csv.Options, err error) {
	options = csv.Options{
		Comment: o.Comment, SkipRows: o.SkipRows, NoHeader: o.NoHeader, HeaderRows: o.HeaderRows, SkipFooter: o.SkipFooter,
		RepeatedHeader: o.RepeatedHeader, KeepEmptyRows: o.KeepEmptyRows,
	}
	options.Delimiter, err = parseDelimiter(o.Delimiter)
	return options, err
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
