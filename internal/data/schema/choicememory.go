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

// isKnown reports whether a field may be stored while the choice is frozen.
func (c *Choice) isKnown(name string) bool {
	field := c.knownAs(name)
	return field != nil && field.Type.Kind != Unknown || c.isTyped(name) || c.open && c.Remembers("name "+digest(c.pathTo(name)))
}

func (c *Choice) isFresh(name string, j judgement) bool {
	named := slices.ContainsFunc(j.matching, func(i int) bool { return c.rules[i].essences != nil && c.rules[i].Use != Selected })
	return !named && !c.isKnown(name) && !c.Remembers("name "+digest(c.pathTo(name)))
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
	replaced := len(c.Fresh(true)) > 0
	c.mu.Lock()
	defer c.mu.Unlock()
	seen = slices.Collect(maps.Keys(c.noted))
	for r := range c.matched {
		if r.Use != Filled && r.Use != Marker {
			seen = append(seen, r.String())
		}
		optional := c.missing(r)
		for _, t := range c.tallies {
			for path, count := range t.named[r] {
				if count < t.records && c.noted["had "+path+" "+r.String()] {
					optional = append(optional, path)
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

// tally counts the records of one struct, and those that have a field.
type tally struct {
	records int
	// headers says that each record is a header or a schema.
	headers bool
	// named has, by rule, the digests of the fields that it names. fresh and stored are by path.
	named         map[Rule]map[string]int
	fresh, stored map[string]int
}

// Tally tells how many of some records have each name, skipped or not. A header or a file's schema is one record.
func (c *Choice) Tally(records int, counts map[string]int) {
	if c == nil || c.frozen || len(c.rules) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.tallies[c.pathTo("")]
	if t == nil {
		t = &tally{headers: true, named: map[Rule]map[string]int{}, fresh: map[string]int{}, stored: map[string]int{}}
		c.tallies[c.pathTo("")] = t
	}
	t.records, t.headers = t.records+records, t.headers && records == 1
	for name, count := range counts {
		j := c.judge(name, false)
		if c.isFresh(name, j) {
			t.fresh[c.pathTo(name)] += count
		}
		if j.stored && !j.needed && !c.isKnown(name) {
			t.stored[c.pathTo(name)] += count
		}
		for _, i := range j.matching {
			if r := c.rules[i].Rule; r.Use != Selected {
				if t.named[r] == nil {
					t.named[r] = map[string]int{}
				}
				t.named[r][digest(c.pathTo(name))] += count
			}
		}
	}
}

// StandIns returns the new fields that just as many records have as lack one that a rule names, as after a rename part way.
// Where the table knows nothing yet, every key of JSON is new, so it takes a single one, and a few records on either side.
func (c *Choice) StandIns(r Rule) (paths []string) {
	const few = 3
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range c.tallies {
		candidates := t.stored
		if r.Use == Tested {
			candidates = t.fresh
		}
		for _, have := range t.named[r] {
			found := slices.DeleteFunc(slices.Collect(maps.Keys(candidates)), func(path string) bool { return candidates[path] != t.records-have })
			if have > 0 && have < t.records && (t.headers || c.MatchedEarlier(r) || len(found) == 1 && min(have, t.records-have) >= few) {
				paths = append(paths, found...)
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
