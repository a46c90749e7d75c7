package load

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// This file judges what the names in the options have matched. A name without a match is a typo, unless it matched in an
// earlier load. Then the source has dropped or renamed the column, so any new column could be the one that was to stay out.

// startChoice begins an attempt at a load. table is nil if it is new.
func (r *columnRules) startChoice(table *commit.Table) {
	var earlier []string
	var known schema.Schema
	if table != nil {
		earlier, known = slices.Clone(table.Seen), table.Schema
		for _, name := range r.hashed {
			if field, _ := r.lookup(table.Schema, name); field != nil && field.Origin.Hashed != "" {
				earlier = append(earlier, schema.Rule{Use: schema.Hashed, Text: name}.String())
			}
		}
	}
	r.choice = schema.NewChoice(r.named, r.flatten, earlier).Against(known, schema.Mapping{Naming: r.naming})
}

// resolve is source.Resolve, which it repeats without new columns if a name has lost its match.
func (r reader) resolve(ctx context.Context, request source.Request) (schema.Schema, error) {
	choice := r.rules.choice
	attempt := func() (schema.Schema, error) {
		columns, err := source.Resolve(ctx, r.source, r.rules.prepared(request))
		if r.rules.typeHashed(&request, columns) {
			columns, err = source.Resolve(ctx, r.source, r.rules.prepared(request))
		}
		if at := slices.IndexFunc(r.rules.added, r.rules.isInInput); at >= 0 {
			return nil, errOwnColumn(r.rules.added[at])
		}
		return columns, r.rules.concealError(err)
	}
	columns, err := attempt()
	if choice == nil || err != nil && !errors.Is(err, fault.SchemaMismatch) {
		return columns, err
	}
	unmatched, lost := r.rules.unmatched(), choice.Lost()
	changed := err != nil || len(r.rules.newPaths(request, columns)) > 0
	switch {
	case !request.Whole && (len(lost) > 0 && changed || slices.ContainsFunc(unmatched, r.rules.needsMatch)):
		return nil, source.ErrGuessWrong
	case choice.Frozen() || !changed || len(lost) == 0 && (err == nil || len(unmatched) == 0):
	default:
		// An unknown column ends the search for names early, so only a look without it can tell what they match.
		choice.Freeze()
		frozen, frozenErr := attempt()
		if frozenErr == nil && len(choice.Lost()) == 0 && err != nil {
			frozenErr = r.rules.checkMatched(frozen)
		}
		if frozenErr != nil || err == nil || len(choice.Lost()) > 0 {
			columns, err = frozen, frozenErr
		}
	}
	if err == nil {
		err = r.rules.checkMatched(columns)
	}
	if err == nil {
		err = r.explainLost(request, columns)
	}
	return columns, err
}

// prepared adds to a request what a stream does not keep of it.
func (r columnRules) prepared(request source.Request) source.Request {
	request.Epochs, request.Choice, request.Filled = r.epochs, r.choice.Against(request.Known, request.Mapping), r.filled(request.Known)
	if request.Grow || !r.private {
		return request
	}
	// A condition may need a field that the table lacks.
	request.Known, request.Transient = request.Known.Clone(), slices.Clone(request.Transient)
	for _, rule := range r.named {
		if field, _ := r.lookup(request.Expected(), rule.Text); rule.Use == schema.Tested && field == nil {
			r.expect(&request, rule.Text)
		}
	}
	return request
}

func (r columnRules) expect(request *source.Request, path string) {
	for dot := strings.LastIndexByte(path, '.'); dot >= 0; dot = strings.LastIndexByte(path[:dot], '.') {
		name, _, _ := strings.Cut(path[dot+1:], ".")
		if parent, _ := r.lookup(request.Known, path[:dot]); parent != nil && parent.Type.Kind == schema.Struct {
			parent.Type.Fields = append(parent.Type.Fields, schema.Field{Name: r.naming.Nested().NewName(name)})
			return
		}
	}
	// The dots may be part of a column's name, or lead into it.
	first, _, _ := strings.Cut(path, ".")
	for _, name := range []string{path, first} {
		if field, _ := r.lookup(request.Expected(), name); field == nil {
			request.Transient = append(request.Transient, r.naming.NewName(name))
		}
	}
}

func (r columnRules) isInInput(c addedColumn) bool {
	_, stored := r.choice.Matched(schema.Rule{Use: schema.Filled, Text: c.name})
	return stored
}

// unmatched returns the rules that should have a match in the input, and have none.
func (r columnRules) unmatched() []schema.Rule {
	return slices.DeleteFunc(slices.Clone(r.named), func(rule schema.Rule) bool {
		matched, _ := r.choice.Matched(rule)
		return matched || rule.Use == schema.Filled || rule.Use == schema.Marker ||
			rule.Use == schema.Tested && slices.ContainsFunc(r.added, addedColumn{name: rule.Text}.isNamed)
	})
}

// needsMatch reports whether the load's outcome hangs on a rule's match.
func (r columnRules) needsMatch(rule schema.Rule) bool {
	return rule.Use == schema.Tested || !r.choice.MatchedEarlier(rule)
}

// seen returns what the table is to remember.
func (r columnRules) seen() (seen []string) {
	for _, rule := range r.named {
		if matched, _ := r.choice.Matched(rule); matched && rule.Use != schema.Filled && rule.Use != schema.Marker {
			seen = append(seen, rule.String())
		}
	}
	return seen
}

func (r columnRules) checkMatched(columns schema.Schema) error {
	for _, rule := range r.unmatched() {
		flag := r.flagFor(rule)
		for dot := range rule.Text {
			// What such a column holds is stored whole, so a field that was to stay out could be in it under any name.
			parent, path := r.lookup(columns, rule.Text[:dot])
			if rule.Text[dot] == '.' && parent != nil && !parent.Type.Kind.Nested() && !parent.AwaitsType() && (parent.HoldsJSON() || !r.choice.MatchedEarlier(rule)) {
				return fault.New(fault.SchemaMismatch, "%s names %q, but finds no such field in column %q", flag, rule.Text, path).
					WithHint("check its spelling, or name the whole column").About(flag[2:])
			}
		}
		if !r.choice.MatchedEarlier(rule) && r.choice.SawNames() {
			return fault.New(fault.SchemaMismatch, "%s names %q, which matches no column of the input", flag, rule.Text).
				WithHint("check its spelling; a nested field needs its whole path, like user.email").About(flag[2:])
		}
	}
	return nil
}

// newPaths returns the fields that the table would gain from the input.
func (r columnRules) newPaths(request source.Request, columns schema.Schema) (paths []string) {
	known := map[string]bool{}
	request.Known.Walk(func(path string, _ *schema.Field) { known[path] = true })
	withoutPaths(request.Stored(columns), r.hidden(columns), request.Known).Walk(func(path string, _ *schema.Field) {
		if !known[path] {
			paths = append(paths, path)
		}
	})
	return paths
}

// explainLost tells what becomes of the names that matched only in earlier loads.
func (r reader) explainLost(request source.Request, columns schema.Schema) error {
	choice, fresh := r.rules.choice, r.rules.newPaths(request, columns)
	// Input that shares no column with the table may have values for names.
	if held := choice.Held(); len(held) > 0 && len(choice.Lost()) > 0 && r.unrelated.refusal == nil {
		rule := choice.Lost()[0]
		flag := r.rules.flagFor(rule)
		r.observer.note(fmt.Sprintf("the input has lost %q, which %s names, so no new column is added, since it could be that one renamed: %q; "+
			"to add them, give %s the new name in place of the old, or leave the old one out", rule.Text, flag, held, flag))
	}
	for _, rule := range r.rules.unmatched() {
		switch flag := r.rules.flagFor(rule); {
		case rule.Use != schema.Tested || !choice.SawNames():
		case len(fresh) > 0 && len(request.Known) > 0:
			return fault.New(fault.SchemaMismatch, "the input lacks column %q, which %s tests, and has the new column %q", rule.Text, flag, fresh[0]).
				WithHint("if that is the same one, use --rename %s; if not, first add it with `loader table alter`", shell.Join(fresh[0]+"="+rule.Text))
		default:
			r.observer.note(fmt.Sprintf("the input lacks column %q, which %s takes for NULL", rule.Text, flag))
		}
	}
	return nil
}
