package schema

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// This file tells when a field that a rule has named may have been renamed. The entries of a table's Seen are a stored format:
//
//	RULE              the rule has matched
//	name DIGEST       the input has had this path, for which the table may have no field
//	had DIGEST RULE   this pattern has excluded the path
//	optional DIGEST   records have lacked that path with no new one in its place, so to lack it means nothing
//	held DIGEST       a load has held this path back
//	lost RULE         it did so since the rule had lost its field

// maxSeen bounds what a table remembers of paths. One past it is taken for new, which errs towards storing less.
const maxSeen = 2000

// digest stands for a path, which may be data.
func digest(path string) string { return fmt.Sprintf("%.5x", sha256.Sum256([]byte(Essence(path)))) }

// Remembers reports whether the table has an entry.
func (s *choiceState) Remembers(entry string) bool {
	_, found := slices.BinarySearch(s.earlier, entry)
	return found
}

// MatchedEarlier reports whether a rule has matched in an earlier load.
func (c *Choice) MatchedEarlier(r Rule) bool { return c.Remembers(r.String()) }

// WasHeld reports whether an earlier load has held a field back.
func (c *Choice) WasHeld(name string) bool { return c.Remembers("held " + digest(c.pathTo(name))) }

// Retired returns the rules that excluded a field until the source renamed it, as far as a table has seen. Older input still has it.
func Retired(seen []string) (rules []Rule) {
	for _, entry := range seen {
		if text, is := strings.CutPrefix(entry, "lost "+Rule{Use: Excluded}.String()); is {
			rules = append(rules, Rule{Excluded, text})
		}
	}
	return rules
}

// Knows reports whether the table has a field, or --type gives it. Only those are stored while the choice is frozen.
func (c *Choice) Knows(name string) bool {
	field := c.knownAs(name)
	return c.declared || field != nil && field.Type.Kind != Unknown || c.isTyped(name) || c.open && c.Remembers("name "+digest(c.pathTo(name)))
}

func (c *Choice) isFresh(name string, j judgement) bool {
	named := slices.ContainsFunc(j.matching, func(i int) bool { return c.rules[i].essences != nil && c.rules[i].Use != Selected })
	return !named && !c.Knows(name) && !c.Remembers("name "+digest(c.pathTo(name)))
}

func (c *Choice) note(name string, j judgement) {
	add := func(entry string) {
		if c.Remembers(entry) || len(c.earlier)+len(c.noted) < maxSeen {
			c.noted[entry] = true
		}
	}
	if (c.tests || c.nests) && !j.held && !j.needed && c.knownAs(name) == nil {
		add("name " + digest(c.pathTo(name)))
	}
	for _, i := range j.matching {
		if r := c.rules[i]; r.Use == Excluded && r.essences == nil {
			// A column that is followed through a rename has not gone.
			for _, path := range append(slices.Clip(c.former[c.pathTo(name)]), c.pathTo(name)) {
				add("had " + digest(path) + " " + r.String())
			}
		}
	}
}

// missing returns the digests of the paths that a pattern has always excluded before, and that the input lacks.
func (c *Choice) missing(r Rule) (digests []string) {
	for _, entry := range c.earlier {
		rest, is := strings.CutPrefix(entry, "had ")
		if path, rule, _ := strings.Cut(rest, " "); is && rule == r.String() && !c.noted[entry] && !c.Remembers("optional "+path) {
			digests = append(digests, path)
		}
	}
	return digests
}

// Seen returns what the table is to remember.
func (c *Choice) Seen() (seen []string) {
	if c == nil {
		return nil
	}
	replaced, lost := len(c.Fresh(true)) > 0, c.Lost()
	c.mu.Lock()
	defer c.mu.Unlock()
	seen = slices.Collect(maps.Keys(c.noted))
	for path, held := range c.fresh {
		if held && replaced && len(c.earlier) < maxSeen {
			seen = append(seen, "held "+digest(path))
		}
	}
	for i := 0; i < len(lost) && replaced; i++ {
		seen = append(seen, "lost "+lost[i].String())
	}
	for r := range c.matched {
		if r.Use != Filled && r.Use != Marker {
			seen = append(seen, r.String())
		}
		optional := c.missing(r)
		for _, t := range c.tallies {
			for path, count := range t.named[r] {
				if count < t.records && c.noted["had "+digest(path)+" "+r.String()] {
					optional = append(optional, digest(path))
				}
			}
		}
		for i := 0; i < len(optional) && !replaced; i++ {
			seen = append(seen, "optional "+optional[i])
		}
	}
	return seen
}

// Lost returns the rules that choose or hash columns and matched in an earlier load, but that now miss a field, in all of the
// input or where a new one takes its place.
func (c *Choice) Lost() (lost []Rule) {
	if c == nil {
		return nil
	}
	for _, r := range c.rules {
		if r.Use != Selected && r.Use != Excluded && r.Use != Hashed || !c.MatchedEarlier(r.Rule) {
			continue
		}
		standIns := c.StandIns(r.Rule)
		c.mu.Lock()
		if _, matched := c.matched[r.Rule]; !matched || len(standIns) > 0 || len(c.missing(r.Rule)) > 0 {
			lost = append(lost, r.Rule)
		}
		c.mu.Unlock()
	}
	return lost
}
