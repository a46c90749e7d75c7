package files

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/fault"
)

// checkRecords keeps --records from passing unnoticed over files that are not JSON. What is new since a checkpoint may well
// have none that is.
func (s *files) checkRecords() error {
	if s.options.Text.Records == "" {
		return nil
	}
	isJSON := func(g group) bool { return strings.HasPrefix(g.format.name(), "json") }
	for _, g := range s.discovered {
		switch {
		case isJSON(g):
		case slices.ContainsFunc(s.discovered, isJSON), s.options.SharedRecords, s.options.Incremental && len(s.selection.chosen) < len(s.all):
			s.env.Note(fmt.Sprintf("%s is read as %s, without --records, which is for JSON", g.inputs[0].Name, g.format.name()))
		default:
			return fault.New(fault.BadInput, "--records is for JSON, and this is read as %s", g.format.name()).At(g.inputs[0].Name).
				WithHint("leave out --records, or if it is JSON, use --format json")
		}
	}
	return nil
}
