package schema

import "slices"

// Rules returns the rules that name a field, of the given uses. Unlike Of it records nothing, so the name may be any text.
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
