package condition

import (
	"fmt"
	"strings"
)

// Terms spells each part that a row must satisfy, in a way that does not depend on spaces or on the case of keywords. Checkpoints
// keep digests of them, so the spelling must not change. column gives the name to spell a column with.
func (c *Condition) Terms(column func(name string) string) []string { return c.root.terms(column) }

func (c *clause) terms(column func(string) string) (terms []string) {
	if c.op == And {
		for _, part := range c.parts {
			terms = append(terms, part.terms(column)...)
		}
		return terms
	}
	words := []string{string(c.op)}
	for _, part := range c.parts {
		words = append(words, "("+strings.Join(part.terms(column), ", ")+")")
	}
	for _, operand := range append([]token{c.column}, c.with...) {
		if operand.kind == name {
			words = append(words, fmt.Sprintf("column %q", column(operand.value)))
		} else {
			words = append(words, fmt.Sprintf("%q", operand.value))
		}
	}
	return []string{strings.Join(words, " ")}
}
