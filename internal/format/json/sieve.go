package json

import (
	"bytes"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/lakeload/lakeload/internal/data/jsonscan"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// sieve remembers what a schema.Choice says about the keys of the objects at one place. A nil sieve takes everything.
// It is safe for concurrent use.
type sieve struct {
	choice *schema.Choice
	// prefix is the path to the keys.
	prefix string
	// partial says that the value itself is not wanted, but only some keys in it.
	partial bool
	rulings sync.Map
	// kept counts, for all sieves, the rulings that take a key and the others. Keys may be data, so both are bounded.
	kept    *[2]atomic.Int64
	objects atomic.Int64

	mu sync.Mutex
	// watched counts the keys that have a bit.
	watched int
	// beside counts, for such a key and a new one, the objects with the new one that do not come after it.
	beside map[[2]*ruling]int64
}

const (
	maxRulings   = 2 * schema.MaxColumns
	maxRuledSize = 256
)

// ruling is what becomes of one key.
type ruling struct {
	verdict schema.Verdict
	// name is the input's name for the field, and path leads to it through the objects.
	name, path string
	// inside is for a value that stays whole, and flat for an object whose keys are columns.
	inside, flat *sieve
	// withheld says that the key is taken, but may not be stored as it is.
	withheld bool
	count    atomic.Int64
	sieve    *sieve
	// bit is set for a key that an option withholds or tests, or that leads to one, and isNew for one that the table lacks.
	bit   uint64
	isNew bool
}

func newSieve(choice *schema.Choice) *sieve {
	return (&sieve{kept: new([2]atomic.Int64)}).below(choice, "", false)
}

func (s *sieve) below(choice *schema.Choice, prefix string, partial bool) *sieve {
	if choice == nil {
		return nil
	}
	return &sieve{choice: choice, prefix: prefix, partial: partial, kept: s.kept, beside: map[[2]*ruling]int64{}}
}

func (s *sieve) rule(key string) *ruling {
	found, _ := s.rulings.Load(key)
	if r, known := found.(*ruling); known {
		return r
	}
	r, kept := &ruling{verdict: s.choice.Of(key), path: s.prefix + key, sieve: s}, &s.kept[0]
	if r.verdict != schema.Skip {
		r.name, r.withheld = s.choice.Name(key), r.verdict == schema.Take && s.choice.Withholds(key)
		r.inside = s.below(s.choice.Inside(key), r.path+".", r.verdict == schema.Enter)
		r.flat = s.below(s.choice.Flat(key), r.path+".", false)
	}
	if r.verdict == schema.Take {
		kept = &s.kept[1]
	}
	if (len(key) <= maxRuledSize || r.verdict == schema.Take) && kept.Add(1) <= maxRulings {
		return s.keep(key, r)
	}
	return r
}

// keep returns the one ruling that all goroutines share for a key.
func (s *sieve) keep(key string, r *ruling) *ruling {
	s.mu.Lock()
	defer s.mu.Unlock()
	if found, is := s.rulings.Load(key); is {
		return found.(*ruling) //nolint:forcetypeassert // nothing else is stored
	}
	if r.isNew = s.choice.Watches() && !s.choice.Knows(key); s.watched < maxWatched && len(s.choice.Watching(key)) > 0 {
		r.bit, s.watched = 1<<s.watched, s.watched+1
	}
	s.rulings.Store(key, r)
	return r
}

// ruleRaw takes a key as it is written. Half a surrogate pair ends it.
func (s *sieve) ruleRaw(raw []byte) *ruling {
	if bytes.IndexByte(raw, '\\') >= 0 {
		raw, _ = jsonscan.Unescape(nil, raw)
	}
	return s.rule(string(raw))
}

// isPlain reports whether the key is read as it is without a choice.
func (r *ruling) isPlain() bool { return r.verdict == schema.Take && r.inside == nil && r.flat == nil }

// each visits the rulings that are kept.
func (s *sieve) each(visit func(key string, r *ruling)) {
	s.rulings.Range(func(key, r any) bool {
		visit(key.(string), r.(*ruling)) //nolint:forcetypeassert // nothing else is stored
		return true
	})
}

// tally tells the choice what the guessers have counted.
func (s *sieve) tally() {
	if s == nil || s.objects.Load() == 0 {
		return
	}
	counts := map[string]int{}
	s.each(func(key string, r *ruling) {
		counts[key] = int(r.count.Load())
		r.inside.tally()
		r.flat.tally()
	})
	s.choice.Tally(int(s.objects.Load()), counts, s.follows)
}

// substance is what a value has for a column of its own. Only a full one needs such a column.
type substance uint8

const (
	// blank is null, or has no keys and no scalars.
	blank substance = iota
	// hollow has only what is skipped, or what goes to other columns.
	hollow
	full
)

func nests(first byte) bool { return first == '{' || first == '[' }

// substanceOf takes a key's well-formed value. It returns the value's end too, unless that is full.
func (r *ruling) substanceOf(text []byte, at int) (_ substance, end int) {
	if r.verdict == schema.Skip || r.flat != nil && text[at] == '{' {
		return hollow, jsonscan.Value(text, at, 0)
	}
	return r.inside.substanceOf(text, at)
}

func (s *sieve) substanceOf(text []byte, at int) (most substance, end int) {
	switch first := text[at]; {
	case first == 'n':
		return blank, at + len("null")
	case s == nil, !nests(first) && !s.partial:
		return full, 0
	case !nests(first):
		return hollow, jsonscan.Value(text, at, 0)
	}
	closer := text[at] + 2
	at, more := jsonscan.Open(text, at, closer)
	for ; more; at, more = jsonscan.Next(text, at, closer) {
		var found substance
		if closer == ']' {
			found, at = s.substanceOf(text, at)
		} else {
			raw, start := jsonscan.Key(text, at)
			r := s.ruleRaw(raw)
			if found, at = r.substanceOf(text, start); found == blank && r.verdict == schema.Take {
				found = full
			}
			found = max(found, hollow)
		}
		if most = max(most, found); most == full {
			break
		}
	}
	return most, at
}

// copier copies values as they are written, but for the keys that are skipped.
type copier struct {
	text []byte
	// company is a guesser's.
	company *company
	// err is about a key that the load would have to hash or to drop, and cannot reach inside a text.
	err error
}

// sift returns what is taken of a well-formed value for a column of some type. That holds until the next call.
func (c *copier) sift(s *sieve, value []byte, into schema.Type) ([]byte, error) {
	if s == nil || !nests(value[0]) {
		return value, nil
	}
	// A path leads through a map of structs as it does through a list.
	maps := 0
	for ; into.Kind == schema.List || into.Kind == schema.Map; into = into.Fields[len(into.Fields)-1].Type {
		if into.Kind == schema.Map {
			maps++
		}
	}
	if into.Kind != schema.Struct {
		maps = 0
	}
	c.text, c.err = c.text[:0], nil
	if c.copy(s, value, 0, maps); into.Kind == schema.Struct {
		c.err = nil
	}
	return c.text, c.err
}

// siftQuoted is sift for the content of a string, which may or may not be JSON.
func (c *copier) siftQuoted(s *sieve, content []byte, into schema.Type) ([]byte, error) {
	value := bytes.TrimSpace(content)
	if s == nil || jsonscan.Value(value, 0, 0) != len(value) || !utf8.Valid(value) {
		return content, nil
	}
	return c.sift(s, value, into)
}

func (c *copier) copy(s *sieve, text []byte, start, maps int) (end int) {
	if s == nil || !nests(text[start]) {
		if end = jsonscan.Value(text, start, 0); s != nil && s.partial {
			c.text = append(c.text, "null"...)
		} else {
			c.text = append(c.text, text[start:end]...)
		}
		return end
	}
	closer := text[start] + 2
	if closer == '}' && maps == 0 {
		defer c.company.end(c.company.begin(s))
	}
	at, more := jsonscan.Open(text, start, closer)
	if !more {
		c.text = append(c.text, text[start:at]...)
		return at
	}
	c.text, end = append(c.text, text[start:at]...), at
	for first := len(c.text); more; at, more = jsonscan.Next(text, end, closer) {
		inner, value, innerMaps := s, at, maps
		if closer == '}' {
			var raw []byte
			if raw, value = jsonscan.Key(text, at); maps > 0 {
				innerMaps--
			} else if r := s.ruleRaw(raw); c.keeps(r, text, value) {
				inner = r.inside
			} else {
				end = jsonscan.Value(text, value, 0)
				continue
			}
		}
		if len(c.text) == first {
			end = at
		}
		c.text = append(c.text, text[end:value]...)
		end = c.copy(inner, text, value, innerMaps)
	}
	c.text = append(c.text, text[end:at]...)
	return at
}

func (c *copier) keeps(r *ruling, text []byte, at int) bool {
	c.company.add(r)
	if r.withheld && c.err == nil {
		c.err = fault.New(fault.SchemaMismatch, "%q is part of a value that is stored whole, so it cannot be hashed or tested", r.path).
			WithHint("name the whole column in its place, or leave the field out with --exclude and nothing else")
	}
	if r.verdict != schema.Enter {
		return r.verdict == schema.Take
	}
	found, _ := r.substanceOf(text, at)
	return found == full
}
