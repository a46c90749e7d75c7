package schema

import (
	"slices"
	"strings"
	"unicode"
)

// This file has the questions that record nothing, so that a name may be any text.

// Rules returns the rules that name a field, of the given uses.
func (c *Choice) Rules(name string, uses ...Use) (named []Rule) {
	if c == nil {
		return nil
	}
	for _, i := range c.matching(name) {
		if r := c.rules[i].Rule; slices.Contains(uses, r.Use) {
			named = append(named, r)
		}
	}
	return named
}

// Texts returns the names and patterns of the rules of the given uses.
func (c *Choice) Texts(uses ...Use) (texts []string) {
	for i := 0; c != nil && i < len(c.rules); i++ {
		if r := c.rules[i].Rule; slices.Contains(uses, r.Use) {
			texts = append(texts, r.Text)
		}
	}
	return texts
}

// Names reports whether a rule of one of these uses names a field.
func (c *Choice) Names(name string, uses ...Use) bool {
	return len(c.Rules(name, uses...)) > 0
}

// Stores reports whether a field is to be stored, be it hashed.
func (c *Choice) Stores(name string) bool { return c == nil || c.judge(name, false).stored }

// Earlier returns all that the table has seen.
func (c *Choice) Earlier() []string { return c.earlier }

// Withholds reports whether a column's values may not be kept or shown as they are: it is left out or hashed.
func (c *Choice) Withholds(name string) bool {
	return !c.Stores(name) || c.Hashes(name)
}

// Hashes reports whether the load hashes a field, whose text must then be the same however the input encodes it.
func (c *Choice) Hashes(name string) bool {
	return c.Names(name, Hashed)
}

// Takes reports whether Of would say Take, without recording that the input has the field.
func (c *Choice) Takes(name string) bool {
	if c == nil {
		return true
	}
	judged := c.judge(name, false)
	return judged.stored || judged.needed
}

// WithholdsOnly reports whether all that is left out or hashed has a name that starts so.
func (c *Choice) WithholdsOnly(prefix string) bool {
	return c == nil || !c.selects && !slices.ContainsFunc(c.rules, func(r rule) bool {
		return (r.Use == Excluded || r.Use == Hashed) && !strings.HasPrefix(r.Text, prefix)
	})
}

// leadsIn reports whether a rule may want a field inside this one. It goes by letters and digits only, and errs towards yes.
func (c *Choice) leadsIn(name string) bool {
	if c.flat && len(c.naming.Renames) > 0 {
		return true
	}
	steps := c.stepsTo(name)
	return slices.ContainsFunc(c.rules, func(r rule) bool {
		head, _, wild := strings.Cut(r.Text, "*")
		return (r.Use == Selected || r.Use == Tested || r.Use == Marker) &&
			(startsWith(letters(head), steps, wild) || startsWith(letters(strings.ReplaceAll(head, ".element.", ".")), steps, wild))
	})
}

// startsWith takes text that, if wild is set, any more may follow.
func startsWith(text string, steps []step, wild bool) bool {
	return len(steps) == 0 || slices.ContainsFunc(steps[0], func(name string) bool {
		rest, found := strings.CutPrefix(text, letters(name))
		return found && startsWith(rest, steps[1:], wild) || wild && strings.HasPrefix(letters(name), text)
	})
}

func letters(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}
