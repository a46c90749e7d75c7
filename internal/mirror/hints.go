package mirror

import (
	"regexp"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// This file turns a load's hints into ways on that a mirror has.

// offerRefresh keeps those of a load's ways on that keep the soft-deleted rows.
func offerRefresh(err *fault.Error) *fault.Error {
	ways := slices.DeleteFunc(regexp.MustCompile(`; or,? `).Split(err.Hint, -1), func(way string) bool {
		return way == "" || strings.Contains(way, "--mode overwrite") || strings.Contains(way, "OVERWRITE")
	})
	if !strings.Contains(err.Hint, "--add") {
		ways = append(ways, "copy the table again, without its soft-deleted rows, with --full-refresh")
	}
	return err.WithHint("%s", strings.Join(ways, "; or "))
}

// moveAway returns the command that frees the table's name. Its new namespace is not the mirror's.
func (t *table) moveAway() string {
	return "`" + shell.Join("loader", "table", "rename", t.name, "old_"+t.name) + "`"
}

var (
	namesColumns = regexp.MustCompile(`--(select|exclude|hash|type|rename) ('[^']*'|[^\s;]+)`)
	loadsOnly    = strings.NewReplacer("--mode overwrite --evolve", "--full-refresh", "--mode overwrite", "--full-refresh", " --evolve", "", "--add", "--soft-delete")
)

// rewordings replace advice that a mirror cannot follow. TABLE stands for the table's name.
var rewordings = [][2]string{
	{`(?:[,;] or )?skip bad rows with --max-bad-rows[^;]*`, ""},
	{`give --add another name`, "give --soft-delete another name, once with --full-refresh, which removes the soft-deleted rows"},
	{`load the whole source into a new table, or into this one`, "copy it again"},
	{`load the whole source into a new table`, "drop the table with `loader table drop TABLE`, and mirror it again"},
	{`keep it out with --exclude .* for one load`, "take its new name out of --select; or, to load it, drop the table with `loader table drop TABLE`"},
	{`likewise for any other$`, "likewise for any other; or, if the source has dropped it for good, drop it here too with `loader table alter TABLE --drop-column NAME`"},
	{`; if the input has another name for it, also .*`, "; or remove the column with `loader table alter TABLE --drop-column NAME`"},
}

// respell turns the flags in a load's hint into a mirror's.
func (t *table) respell(err *fault.Error) *fault.Error {
	prefix := shell.Join(t.short(nameOf(t.source))) + "."
	hint := err.Hint
	for _, pair := range rewordings {
		hint = regexp.MustCompile(pair[0]).ReplaceAllLiteralString(hint, strings.ReplaceAll(pair[1], "TABLE", shell.Join(t.name)))
	}
	return err.WithHint("%s", namesColumns.ReplaceAllStringFunc(loadsOnly.Replace(hint), func(match string) string {
		flag, items, _ := strings.Cut(match, " ")
		if slices.Contains([]string{"for", "with", "and", "or", "to"}, items) {
			return match
		}
		if flag != "--type" && flag != "--rename" && items[0] != '\'' {
			items = regexp.MustCompile(`,\b`).ReplaceAllLiteralString(items, ","+prefix)
		}
		return flag + " " + prefix + items
	}))
}
