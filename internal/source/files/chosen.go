package files

import (
	"fmt"
	"slices"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// chooseFolders leaves out the folders' columns that the choice skips.
func (s *files) chooseFolders(choice *schema.Choice, folders schema.Schema) (schema.Schema, error) {
	// The file column is there because an option asks for it, but the options that name it must find it.
	column := s.options.FileColumn
	if column != "" && choice.Names(column, schema.Selected, schema.Excluded, schema.Hashed, schema.Tested) {
		choice.Of(column)
	}
	for _, folder := range folders {
		switch {
		case !choice.Names(folder.Name, schema.Excluded, schema.Hashed):
		case column != "" && !choice.Names(column, schema.Excluded, schema.Hashed):
			return nil, fault.New(fault.Usage, "--file-column would store the values of the folders %s=…, which are to be withheld", folder.Name).
				WithHint("leave out --file-column, or add --hash %s", shell.Join(column))
		default:
			s.env.Note(fmt.Sprintf("the values of the folders %s=… are part of the files' paths, which messages and checkpoints have as they are", folder.Name))
		}
	}
	return slices.DeleteFunc(folders, func(folder schema.Field) bool { return choice.Of(folder.Name) != schema.Take }), nil
}

// checkLost stops text without a header that lacks a field which an option named in an earlier load. Any may be the one that
// is gone, and the rest have then moved.
func (s *files) checkLost(request source.Request) error {
	at := slices.IndexFunc(s.discovered, func(g group) bool { return slices.Contains([]string{"csv", "tsv", "xlsx"}, g.format.name()) })
	lost := request.Choice.Lost()
	if !s.options.Text.NoHeader || at < 0 || len(lost) == 0 || !request.Choice.SawNames() {
		return nil
	}
	return fault.New(fault.BadInput, "the file has no header and no field %q, which --%s names, so one that is withheld may have moved", lost[0].Text, lost[0].Use).
		At(s.discovered[at].inputs[0].Name).WithHint("give --%s the field's present place, like column_2, or leave the name out if it is gone", lost[0].Use)
}
