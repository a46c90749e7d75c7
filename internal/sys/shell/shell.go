// Package shell spells commands for people to paste into a POSIX shell.
package shell

import (
	"regexp"
	"slices"
	"strings"
)

// Join quotes each word that a shell would not take as it is.
func Join(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; word == "" || strings.ContainsFunc(word, isSpecial) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

func isSpecial(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("_./:=@-", r)
}

// Extend adds flags to a command, unless it has them already. pairs alternates flags and their values.
func Extend(command string, pairs []string) string {
	for pair := range slices.Chunk(pairs, 2) {
		if command != "" && !strings.Contains(command, " "+pair[0]+" ") {
			command += " " + Join(pair...)
		}
	}
	return command
}

// offered matches a hint's commands that act on a lake. Each stands between backticks, or at the hint's end.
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
