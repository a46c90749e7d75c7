package shell

import (
	"regexp"
	"slices"
	"strings"
)

// Extend adds to a command those of the pairs of a flag and its value whose flag it lacks.
func Extend(command string, pairs []string) string {
	for pair := range slices.Chunk(pairs, 2) {
		if command != "" && !strings.Contains(command, " "+pair[0]+" ") {
			command += " " + Join(pair...)
		}
	}
	return command
}

// offered finds the commands about a lake in a hint, which has each between backticks or else at its end.
var offered = regexp.MustCompile("`loader (?:stream|table|checkpoint|sync|gc)[^`]*`|loader (?:stream|table|checkpoint|sync|gc)(?:'[^']*'|[^`';,])*$")

// ExtendAll is Extend for each command that a hint offers.
func ExtendAll(hint string, pairs []string) string {
	return offered.ReplaceAllStringFunc(hint, func(command string) string {
		if inner, quoted := strings.CutPrefix(command, "`"); quoted {
			return "`" + Extend(strings.TrimSuffix(inner, "`"), pairs) + "`"
		}
		return Extend(command, pairs)
	})
}
