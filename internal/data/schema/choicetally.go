package schema

import "slices"

// tally is what the records of one struct have had, by path.
type tally struct {
	records int
	// headers says that each record is a header or a schema.
	headers bool
	// named counts, by rule, the records with each field that it names.
	named map[Rule]map[string]int
	// fresh has the fields that nothing knows, and stored the new ones that would be stored.
	fresh, stored map[string]bool
	// unlike has the pairs of a named field and a new one that cannot be the same.
	unlike map[[2]string]bool
}

// maxNamed bounds the fields of one struct that are followed for one rule.
const maxNamed = 64

// Watches reports whether any field's rename would matter.
func (c *Choice) Watches() bool { return len(c.Texts(Excluded, Hashed, Tested)) > 0 }

// Watching returns the rules that a field's rename would evade: those that name it, or a field inside it.
func (c *Choice) Watching(name string) (rules []Rule) {
	steps, matching := c.stepsTo(name), c.matching(name)
	for i, r := range c.rules {
		leads := len(r.essences) > len(steps) && slices.EqualFunc(r.essences[:len(steps)], steps, isAlike)
		if (r.Use == Excluded || r.Use == Hashed || r.Use == Tested) && (leads || slices.Contains(matching, i)) {
			rules = append(rules, r.Rule)
		}
	}
	return rules
}

// Tally tells how many of some records have each name, skipped or not. follows reports whether a new name could have taken an
// old one's place. It is nil for a header or a file's schema, which is one record.
func (c *Choice) Tally(records int, counts map[string]int, follows func(old, name string) bool) {
	if c == nil || c.frozen || !c.Watches() {
		return
	}
	var named, added []string
	c.mu.Lock()
	t := c.tallies[c.pathTo("")]
	if t == nil {
		t = &tally{headers: true, named: map[Rule]map[string]int{}, fresh: map[string]bool{}, stored: map[string]bool{}, unlike: map[[2]string]bool{}}
		c.tallies[c.pathTo("")] = t
	}
	t.records, t.headers = t.records+records, t.headers && follows == nil
	for name, count := range counts {
		j, path := c.judge(name, false), c.pathTo(name)
		if count > 0 && !c.Knows(name) {
			added, t.fresh[path], t.stored[path] = append(added, name), c.isFresh(name, j), j.stored && !j.needed && c.Watching(name) == nil
		}
		for _, r := range c.Watching(name) {
			if _, followed := t.named[r][path]; !followed && len(t.named[r]) == maxNamed {
				continue
			} else if t.named[r] == nil {
				t.named[r] = map[string]int{}
			}
			t.named[r][path], named = t.named[r][path]+count, append(named, name)
		}
	}
	c.mu.Unlock()
	for _, old := range named {
		for _, name := range added {
			// follows may ask the choice.
			if follows == nil || !follows(old, name) {
				c.mu.Lock()
				t.unlike[[2]string{c.pathTo(old), c.pathTo(name)}] = true
				c.mu.Unlock()
			}
		}
	}
}

// StandIns returns the new fields that could have taken the place of one that a rule names, part way through the input.
// Where the table knows nothing yet, every key of JSON is new, so it takes a few records to show that.
func (c *Choice) StandIns(r Rule) (paths []string) {
	const few = 3
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range c.tallies {
		candidates := t.stored
		if r.Use == Tested {
			candidates = t.fresh
		}
		for old, count := range t.named[r] {
			for path, is := range candidates {
				if is && !t.unlike[[2]string{old, path}] && (count >= few || count > 0 && (t.headers || c.MatchedEarlier(r))) {
					paths = append(paths, path)
				}
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
