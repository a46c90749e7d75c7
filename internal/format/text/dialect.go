package text

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/csv"
)

// forCSV checks the options that say how delimited text is laid out.
func (o Options) forCSV() (options csv.Options, err error) {
	options = csv.Options{
		Comment: o.Comment, SkipRows: o.SkipRows, NoHeader: o.NoHeader, HeaderRows: o.HeaderRows, SkipFooter: o.SkipFooter,
		RepeatedHeader: o.RepeatedHeader, KeepEmptyRows: o.KeepEmptyRows, NullMark: slices.Contains(o.Nulls, `\N`),
	}
	var errs [3]error
	options.Delimiter, errs[0] = parseDelimiter(o.Delimiter)
	options.Quote, errs[1] = parseMark("--quote", o.Quote, options.Delimiter)
	options.Escape, errs[2] = parseMark("--escape", o.Escape, options.Delimiter)
	quote := *cmp.Or(options.Quote, new(byte('"')))
	if o.Comment != "" && (o.Comment[0] == quote || o.Comment[0] == options.Delimiter || strings.ContainsAny(o.Comment, "\r\n")) {
		return options, fault.New(fault.Usage, "--comment %q cannot start comments", o.Comment).
			WithHint("give a text like # that has no line end, and starts with neither the quote nor the separator")
	}
	return options, cmp.Or(errs[:]...)
}

// parseMark reads a quote or an escape.
func parseMark(flag, text string, delimiter byte) (*byte, error) {
	separators := ",;|"
	if delimiter != 0 {
		separators = string(rune(delimiter))
	}
	switch {
	case text == "":
		return nil, nil
	case strings.EqualFold(text, "none"):
		return new(byte(0)), nil
	case len(text) > 1 || !unicode.In(rune(text[0]), unicode.Punct, unicode.Symbol) || text[0] > unicode.MaxASCII:
		return nil, fault.New(fault.Usage, "%s cannot be %q", flag, text).WithHint("give one ASCII punctuation mark, or the word none")
	case strings.Contains(separators, text):
		return nil, fault.New(fault.Usage, "%s %q would also separate the fields", flag, text).WithHint("name another separator with --delimiter")
	}
	return new(text[0]), nil
}

func parseDelimiter(text string) (byte, error) {
	named := map[string]byte{"": 0, "tab": '\t', `\t`: '\t', "comma": ',', "semicolon": ';', "pipe": '|', "space": ' ', `\x01`: 1, `\001`: 1}
	if delimiter, found := named[strings.ToLower(text)]; found {
		return delimiter, nil
	}
	if len(text) == 1 && csv.IsDelimiter(text[0]) {
		return text[0], nil
	}
	return 0, fault.New(fault.Usage, "--delimiter %q cannot separate fields", text).
		WithHint("give one ASCII character other than a quote or a line end, or the word tab")
}
