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
	rules            []rule
	selects, flatten bool
	// nests says that a rule may name a nested field. entersAny says that one may be wanted inside a field that is not, and
	// entersFlat that it may be under its flattened name.
	nests, entersAny, entersFlat bool
	// earlier has the rules that matched in an earlier load.
	earlier []string
	former  map[string][]string
	frozen  bool

	mu sync.Mutex
	// matched has the rules that have matched, each with whether a field that it names is stored.
	matched map[Rule]bool
	held    map[string]bool
	// names has the essences of the input's names and paths, each with whether its field is skipped.
	names   map[string]bool
	tallies map[string]*tally
}

// tally counts the records of one struct, and those that have a field: by the rule that withholds it, or by its new name.
type tally struct {
	records int
	byRule  map[Rule]int
	byName  map[string]int
}

// maxHeld bounds the names that are kept for a note, since keys may be data.
const maxHeld = 20

// NewChoice returns nil if there is nothing to choose. earlier is what the table has seen. Ask it through Against.
func NewChoice(rules []Rule, flatten bool, earlier []string) *Choice {
	if len(rules) == 0 && !flatten {
		return nil
	}
	s := &choiceState{flatten: flatten, earlier: earlier, matched: map[Rule]bool{}, held: map[string]bool{}, names: map[string]bool{}, tallies: map[string]*tally{}}
	for _, r := range rules {
		// Both ways a * errs towards storing less.
		deep, wanted := r.Use == Excluded, r.Use == Selected || r.Use == Tested || r.Use == Marker
		p := newPattern(r.Text, r.Use == Selected || r.Use == Excluded, deep)
		s.rules, s.selects, s.nests = append(s.rules, rule{r, p}), s.selects || r.Use == Selected, s.nests || p.mayNest(deep)
		s.entersAny, s.entersFlat = s.entersAny || wanted && p.mayNest(false), s.entersFlat || wanted
	}
	return (&Choice{choiceState: s}).Against(nil, Mapping{})
}

func (s *choiceState) see(matching []int, j judgement, path, name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.names) < 4*MaxColumns {
		s.names[Essence(name)], s.names[Essence(path)] = false, !j.stored && !j.needed
	}
	for _, i := range matching {
		s.matched[s.rules[i].Rule] = s.matched[s.rules[i].Rule] || j.stored
	}
	if j.held && !j.needed && len(s.held) < maxHeld {
		s.held[path] = true
	}
}

// Formerly lets rules go on naming columns as they were called before. It has the earlier names by the present one.
func (c *Choice) Formerly(names map[string][]string) { c.former = names }

// Freeze skips, from now on, every field that the table lacks.
func (c *Choice) Freeze() {
	c.frozen = true
	// Which fields are stored is to be found anew.
	for r := range c.matched {
		c.matched[r] = false
	}
}

// Frozen reports whether Freeze was called.
func (c *Choice) Frozen() bool { return c != nil && c.frozen }

// Held returns some of the paths that were skipped because of Freeze.
func (c *Choice) Held() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.held))
}

// Matched reports whether a rule has matched a field, and whether that field is stored.
func (c *Choice) Matched(r Rule) (matched, stored bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	stored, matched = c.matched[r]
	return matched, stored
}

// SawNames reports whether the input has had any field.
func (c *Choice) SawNames() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.names) > 0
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
	essence := Essence(strings.ReplaceAll(text, ".element", ""))
	_, is = c.names[essence]
	is = is && ofInput || slices.ContainsFunc(c.rules, func(r rule) bool { return r.Text == text })
	c.known.Walk(func(path string, _ *Field) { is = is || path == text })
	return is
}

// MatchedEarlier reports whether a rule has matched in an earlier load.
func (c *Choice) MatchedEarlier(r Rule) bool { return slices.Contains(c.earlier, r.String()) }

// Lost returns the rules that choose or hash columns and matched in an earlier load, but that have no match now, or whose
// field a new one takes the place of part way.
func (c *Choice) Lost() (lost []Rule) {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.rules {
		_, matched := c.matched[r.Rule]
		if (r.Use == Selected || r.Use == Excluded || r.Use == Hashed) && c.MatchedEarlier(r.Rule) && (!matched || c.isReplaced(r.Rule)) {
			lost = append(lost, r.Rule)
		}
	}
	return lost
}

// isReplaced reports whether just as many records lack a rule's field as have some new one.
func (s *choiceState) isReplaced(r Rule) bool {
	for _, t := range s.tallies {
		for _, count := range t.byName {
			if t.byRule[r] > 0 && t.byRule[r]+count == t.records {
				return true
			}
		}
	}
	return false
}

// Tally tells how many of some records have each name, skipped or not. A header or a file's schema is one record.
func (c *Choice) Tally(records int, counts map[string]int) {
	if c == nil || len(c.earlier) == 0 || c.frozen {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.tallies[c.pathTo("")]
	if t == nil {
		t = &tally{byRule: map[Rule]int{}, byName: map[string]int{}}
		c.tallies[c.pathTo("")] = t
	}
	t.records += records
	most := map[Rule]int{}
	for name, count := range counts {
		if j := c.judge(name, false); j.stored && !j.needed && c.knownAs(name) == nil && count > 0 {
			t.byName[name] += count
		}
		for _, i := range c.matching(name) {
			if r := c.rules[i].Rule; r.Use == Excluded || r.Use == Hashed {
				most[r] = max(most[r], count)
			}
		}
	}
	for r, count := range most {
		t.byRule[r] += count
	}
}
