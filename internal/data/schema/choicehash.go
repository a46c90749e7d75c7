package schema

import (
	"slices"
	"strings"
)

// Hashes reports whether the load hashes a field, whose text must then be the same however the input encodes it.
func (c *Choice) Hashes(name string) bool {
	return c != nil && slices.ContainsFunc(c.matching(name), func(i int) bool { return c.rules[i].Use == Hashed })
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
