package schema

import (
	"regexp"
	"slices"
	"strings"
)

// step is one field on the way to a field of the input, under each name that an option may have for it.
type step []string

// pattern is a name or a dotted path that a user gave, in which * may stand for any text.
type pattern struct {
	text string
	// essences has one for each step, and is nil for a pattern with a *.
	essences []string
	// spelled is matched against names that are joined with stepMark.
	spelled *regexp.Regexp
}

const stepMark = "\x00"

// newPattern lets * reach into structs only if deep is set. A * is plain text unless wild is.
func newPattern(text string, wild, deep bool) pattern {
	p := pattern{text: text}
	// A path may name a list's element, or leave it out.
	path := strings.ReplaceAll(strings.TrimSpace(text), ".element.", ".")
	expression := func(path string) string { return strings.ReplaceAll(regexp.QuoteMeta(path), `\.`, `[.\x00]`) }
	either := expression(path) + "|" + expression(strings.TrimSpace(text))
	switch {
	case !wild || !strings.Contains(text, "*"):
		for name := range strings.SplitSeq(path, ".") {
			p.essences = append(p.essences, Essence(name))
		}
	case deep:
		either = strings.ReplaceAll(either, `\*`, `.*`)
	default:
		either = strings.ReplaceAll(either, `\*`, `[^\x00]*`)
	}
	p.spelled = regexp.MustCompile("(?is)^(?:" + strings.ToValidUTF8(either, "\uFFFD") + ")$")
	return p
}

// matches takes the steps to a field. flat says that they are the parts of one flattened name, as a last step has it.
func (p pattern) matches(steps []step, flat bool) bool {
	if flat && len(p.essences) > 1 && slices.ContainsFunc(steps[0], func(name string) bool { return Essence(name) == Essence(p.text) }) {
		return true
	}
	if slices.EqualFunc(p.essences, steps, isAlike) {
		return true
	}
	for spelling := range len(steps[len(steps)-1]) {
		names := make([]string, len(steps))
		for i, s := range steps {
			names[i] = s[min(spelling, len(s)-1)]
		}
		if p.spelled.MatchString(strings.Join(names, stepMark)) {
			return true
		}
	}
	return false
}

func isAlike(essence string, names step) bool {
	return slices.ContainsFunc(names, func(name string) bool { return Essence(name) == essence })
}

// mayNest reports whether the pattern could mean a field inside a column.
func (p pattern) mayNest(deep bool) bool {
	return strings.Contains(p.text, ".") || deep && p.essences == nil
}
