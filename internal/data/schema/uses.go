package schema

import "slices"

// Names reports whether a rule of one of these uses names a field. It records nothing.
func (c *Choice) Names(name string, uses ...Use) bool {
	return c != nil && slices.ContainsFunc(c.matching(name), func(i int) bool { return slices.Contains(uses, c.rules[i].Use) })
}

// Stores reports whether a field is to be stored, be it hashed.
func (c *Choice) Stores(name string) bool { return c == nil || c.judge(name, false).stored }

// Earlier returns all that the table has seen.
func (c *Choice) Earlier() []string { return c.earlier }
