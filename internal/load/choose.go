package load

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
)

// This file finds a load's columns under its choice.

// startChoice begins an attempt at a load. table is nil if it is new.
func (r *columnRules) startChoice(table *commit.Table) {
	var earlier []string
	var known schema.Schema
	rules := slices.Clone(r.named)
	if table != nil {
		earlier, known = slices.Clone(table.Seen), table.Schema
		for _, rule := range schema.Retired(table.Seen) {
			// It goes on excluding, and nothing hangs on whether it matches.
			if field, _ := r.lookup(known, rule.Text); r.private && field == nil && !r.mentions(rule.Text) {
				rules, earlier = append(rules, rule), slices.DeleteFunc(earlier, func(entry string) bool { return entry == rule.String() })
			}
		}
		for _, rule := range r.named {
			field, _ := r.lookup(table.Schema, rule.Text)
			if field != nil && (rule.Use == schema.Tested || rule.Use == schema.Hashed && field.Origin.Hashed != "") {
				earlier = append(earlier, rule.String())
			}
		}
	}
	r.choice = schema.NewChoice(rules, r.flatten, earlier).Against(known, schema.Mapping{Naming: r.naming})
}

// mentions reports whether an option says what is to become of a column.
func (r columnRules) mentions(name string) bool {
	_, typed := r.types[name]
	return typed || slices.ContainsFunc(r.named, func(rule schema.Rule) bool { return rule.Text == name && rule.Use != schema.Tested })
}

// resolve is source.Resolve, which it repeats without new columns if a name has lost its match.
func (r reader) resolve(ctx context.Context, request source.Request) (schema.Schema, error) {
	choice := r.rules.choice
	attempt := func() (schema.Schema, error) {
		columns, err := source.Resolve(ctx, r.source, r.rules.prepared(request))
		if r.rules.askForText(&request, columns) {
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
	changed := err != nil || len(r.rules.newPaths(request, columns)) > 0 || choice.Grows()
	switch {
	case !request.Whole && (len(lost) > 0 && changed || r.rules.needsWhole(columns)):
		return nil, source.ErrGuessWrong
	case choice.Frozen() || !changed || len(lost) == 0 && (err == nil || len(unmatched) == 0):
	default:
		// An unknown column ends the search for names early, so only a look without it can tell what they match.
		choice.Freeze()
		frozen, frozenErr := attempt()
		if frozenErr == nil && len(choice.Lost()) == 0 && err != nil {
			frozenErr = r.checkMatches(frozen)
		}
		if frozenErr != nil || err == nil || len(choice.Lost()) > 0 {
			columns, err = frozen, frozenErr
		}
	}
	if err != nil {
		return nil, err
	}
	return columns, r.checkMatches(columns)
}

// needsWhole reports whether a sample cannot show what the names match.
func (r columnRules) needsWhole(columns schema.Schema) (needs bool) {
	// No reader notices a new key in a value that is stored whole.
	columns.Walk(func(path string, field *schema.Field) {
		_, _, excluded := r.choice.Saw(strings.ReplaceAll(path, ".element", ""))
		needs = needs || excluded && (field.Type.Kind == schema.String || field.Type.Kind == schema.Map)
	})
	return needs || slices.ContainsFunc(r.unmatched(), func(rule schema.Rule) bool { return rule.Use == schema.Tested || !r.choice.MatchedEarlier(rule) }) ||
		slices.ContainsFunc(r.named, func(rule schema.Rule) bool { return len(r.choice.StandIns(rule)) > 0 })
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
			rule.Use == schema.Tested && isAdded(r.added, rule.Text)
	})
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
