package schema

import (
	"maps"
	"slices"
	"strings"
	"sync"
)

// Use is what an option does with the fields that it names. Its text is stored with tables.
type Use string

// The uses.
const (
	Selected Use = "select"
	Excluded Use = "exclude"
	Hashed   Use = "hash"
	// Tested fields are a condition's, and the Marker is that of --delete-when. They are read even if they are not stored.
	Tested Use = "test"
	Marker Use = "marker"
	// Filled columns get their values from the load, so the input should not have them.
	Filled Use = "fill"
)

// Rule is a name or a pattern that an option gives.
type Rule struct {
	Use  Use
	Text string
}

// String is how a table remembers that the rule has matched.
func (r Rule) String() string { return string(r.Use) + " " + r.Text }

type rule struct {
	Rule
	pattern
}

// choiceState is what all levels of a Choice share. Only what mu guards changes while the input is read.
type choiceState struct {
	rules                   []rule
	selects, tests, flatten bool
	// nests says that a rule may name a nested field. entersAny says that one may be wanted inside a field that is not, and
	// entersFlat that it may be under its flattened name.
	nests, entersAny, entersFlat bool
	// earlier is what the table has seen, in order.
	earlier []string
	former  map[string][]string
	frozen  bool

	mu sync.Mutex
	// matched has the rules that have matched, each with whether a field that it names is stored.
	matched map[Rule]bool
	// nested and flattened have those that have matched in a value which stays nested, and in a flattened struct.
	// opened has those that name a struct which was flattened.
	nested, flattened, opened map[Rule]bool
	// names has the essences of the input's names and paths, each with whether its field is skipped. parents has those of the
	// paths that have had fields, each with whether one of those is withheld.
	names, parents map[string]bool
	// fresh has some paths of which the table has no trace, each with whether it was held back. noted is what it is to remember.
	fresh, noted map[string]bool
	tallies      map[string]*tally
	// grows says that a fresh path is to be stored.
	grows bool
}

// Keys may be data, so what is kept of them is bounded.
const (
	maxNames = 4 * MaxColumns
	maxFresh = 100
)

// NewChoice returns nil if there is nothing to choose. earlier is what the table has seen. Ask it through Against.
func NewChoice(rules []Rule, flatten bool, earlier []string) *Choice {
	if len(rules) == 0 && !flatten {
		return nil
	}
	s := &choiceState{
		flatten: flatten, earlier: slices.Sorted(slices.Values(earlier)), tallies: map[string]*tally{},
		matched: map[Rule]bool{}, nested: map[Rule]bool{}, flattened: map[Rule]bool{}, opened: map[Rule]bool{},
		names: map[string]bool{}, parents: map[string]bool{}, fresh: map[string]bool{}, noted: map[string]bool{},
	}
	for _, r := range rules {
		// Both ways a * errs towards storing less.
		deep, wanted := r.Use == Excluded, r.Use == Selected || r.Use == Tested || r.Use == Marker
		p := newPattern(r.Text, r.Use == Selected || r.Use == Excluded, deep)
		s.rules, s.selects, s.tests = append(s.rules, rule{r, p}), s.selects || r.Use == Selected, s.tests || r.Use == Tested
		s.nests, s.entersAny, s.entersFlat = s.nests || p.mayNest(deep), s.entersAny || wanted && p.mayNest(false), s.entersFlat || wanted
	}
	return (&Choice{choiceState: s}).Against(nil, Mapping{})
}

// see records that the input has a field.
func (c *Choice) see(name string, j judgement) {
	path, fresh := c.pathTo(name), c.isFresh(name, j)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, i := range j.matching {
		r := c.rules[i].Rule
		if c.matched[r] = c.matched[r] || j.stored; len(c.steps) > 0 {
			c.nested[r], c.flattened[r] = c.nested[r] || !c.flat, c.flattened[r] || c.flat
		}
	}
	for _, i := range c.above {
		c.opened[c.rules[i].Rule] = true
	}
	c.grows = c.grows || fresh && j.stored
	if (fresh || j.held && !j.needed) && len(c.fresh) < maxFresh {
		c.fresh[path] = j.held
	}
	if len(c.names) < maxNames {
		c.names[Essence(c.Name(name))], c.names[Essence(path)] = false, !j.stored && !j.needed
		for dot := range path[:len(path)-len(name)] {
			if path[dot] == '.' {
				c.parents[Essence(path[:dot])] = c.parents[Essence(path[:dot])] || j.excluded
			}
		}
	}
	c.note(name, j)
}

// Formerly lets rules go on naming columns as they were called before. It has the earlier names by the present one.
func (c *Choice) Formerly(names map[string][]string) { c.former = names }

// Freeze skips, from now on, every field that the table lacks, unless --type names it.
func (c *Choice) Freeze() {
	c.frozen = true
	// Which fields are stored is to be found anew.
	clear(c.noted)
	for r := range c.matched {
		c.matched[r] = false
	}
}

// Frozen reports whether Freeze was called.
func (c *Choice) Frozen() bool { return c != nil && c.frozen }

// Fresh returns some paths that neither the table nor an option knows, be they stored or not. With held, it returns instead
// those that Freeze has kept out.
func (c *Choice) Fresh(held bool) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.fresh)), func(path string) bool {
		_, isParent := c.parents[Essence(path)]
		return isParent && (!held || c.flatten) || held && !c.fresh[path]
	})
}

// Grows reports whether a path that the table has no trace of is to be stored, be it inside a value that is stored whole.
func (c *Choice) Grows() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.grows
}

// Matched reports whether a rule has matched a field, and whether that field is stored.
func (c *Choice) Matched(r Rule) (matched, stored bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	stored, matched = c.matched[r]
	return matched, stored
}

// Scattered reports whether --flatten has left a rule's values in more places than one column: the field that it names has had
// fields, or has lain both in a struct and in a value that stays nested. isColumn says that a column stands for the field.
func (c *Choice) Scattered(r Rule, isColumn bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.opened[r] || c.nested[r] && (c.flattened[r] || isColumn)
}

// SawNames reports whether the input has had any field.
func (c *Choice) SawNames() bool {
	if c == nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.names) > 0
}

// Saw reports whether the input has a field of this name or path, whether that has had fields, and whether one of those is excluded.
func (c *Choice) Saw(path string) (saw, fields, excluded bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, saw = c.names[Essence(path)]
	excluded, fields = c.parents[Essence(path)]
	return saw, fields, excluded
}

// Skipped reports whether the input has a field of this name or path, which is not read.
func (c *Choice) Skipped(path string) bool {
	if c == nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.names[Essence(path)]
}

// IsName reports whether a text is a rule's, or names one of the table's fields or, if ofInput is set, one of the input's.
func (c *Choice) IsName(text string, ofInput bool) (is bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, is = c.names[Essence(strings.ReplaceAll(text, ".element", ""))]
	is = is && ofInput || slices.ContainsFunc(c.rules, func(r rule) bool { return r.Text == text })
	c.known.Walk(func(path string, _ *Field) { is = is || path == text })
	return is
}
