package load

import (
	"strings"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/source"
)

// columnRules are the parsed options about columns.
type columnRules struct {
	naming schema.Naming
	types  map[string]schema.Type
	// marker and markerValue are the two sides of --delete-when.
	marker, markerValue string
}

func rulesOf(given option.Set, operation commit.Operation) (columnRules, error) {
	rules := columnRules{naming: schema.Naming{Keep: given.Text("names") == "keep", Renames: map[string]string{}}, types: map[string]schema.Type{}}
	for _, rename := range given.List("rename") {
		from, to, found := cutLast(rename)
		if !found || to == "" {
			return rules, fault.New(fault.Usage, "--rename takes OLD=NEW, and not %q", rename)
		}
		rules.naming.Renames[from] = to
	}
	for _, override := range given.List("type") {
		name, typeName, found := cutLast(override)
		if !found {
			return rules, fault.New(fault.Usage, "--type takes COL=TYPE, and not %q", override)
		}
		parsed, err := schema.ParseType(typeName)
		if err != nil {
			return rules, asUsage(fault.From(err).At("--type " + override))
		}
		rules.types[name] = parsed
	}
	deleteWhen := given.Text("delete-when")
	if deleteWhen == "" {
		return rules, option.Into[text.Options](given).Validate()
	}
	var found bool
	if rules.marker, rules.markerValue, found = strings.Cut(deleteWhen, "="); !found || rules.marker == "" {
		return rules, fault.New(fault.Usage, "--delete-when takes COL=VALUE, and not %q", deleteWhen)
	}
	if operation != commit.Upsert {
		return rules, fault.New(fault.Usage, "--delete-when goes with --mode upsert")
	}
	return rules, option.Into[text.Options](given).Validate()
}

// cutLast cuts at the last "=", since a header may hold one too.
func cutLast(pair string) (before, after string, found bool) {
	at := strings.LastIndex(pair, "=")
	if at < 0 {
		return "", "", false
	}
	return pair[:at], pair[at+1:], true
}

// request asks a source for the known columns and, if grow, for its own. A marker that is not among the known ones is
// read as a column of whatever type it has, and is never stored.
func (r columnRules) request(known schema.Schema, grow, truncateNanos bool) (source.Request, error) {
	request := source.Request{Known: known, Grow: grow, Mapping: schema.Mapping{Naming: r.naming, Types: r.types}, TruncateNanos: truncateNanos}
	if r.marker == "" {
		return request, nil
	}
	index, err := r.naming.Matcher(known).Find(r.marker)
	if index < 0 {
		request.Transient = []string{r.naming.NewName(r.marker)}
	}
	return request, err
}

// checkUsed catches a --type or --rename that a typing mistake has left without effect.
func (r columnRules) checkUsed(discovered schema.Schema, note func(string)) error {
	matcher := r.naming.Matcher(discovered)
	for name, wanted := range r.types {
		index, err := matcher.Find(name)
		switch {
		case err != nil:
			return err
		case index < 0:
			return fault.New(fault.SchemaMismatch, "--type names column %q, which the input does not have", name)
		case discovered[index].Type.String() != wanted.String():
			note("column " + discovered[index].Name + " is " + discovered[index].Type.String() + " already, which wins over --type")
		}
	}
	for from, to := range r.naming.Renames {
		if index, _ := matcher.Find(from); index < 0 {
			return errRenameUnused(from, to)
		}
	}
	return nil
}

// projection turns a source's batches into a stream's.
type projection struct {
	// from has, for each of the stream's columns, its position among the source's, or -1.
	from []int
	// marker is the position of the --delete-when column, or -1. deleting tests one of its values.
	marker     int
	markerName string
	deleting   func(value []byte) bool
	// renames may be nil.
	renames *renameWatch
}

func (r columnRules) project(discovered, stream schema.Schema) (projection, error) {
	p := projection{from: make([]int, len(stream)), marker: -1, markerName: r.marker}
	positions := make(map[string]int, len(discovered))
	for i, field := range discovered {
		positions[field.Name] = i + 1
	}
	for i, field := range stream {
		p.from[i] = positions[field.Name] - 1
	}
	if r.marker == "" {
		return p, nil
	}
	var err error
	if p.marker, err = r.naming.Matcher(discovered).Find(r.marker); err != nil {
		return p, err
	}
	p.deleting, err = r.markerTest(discovered[p.marker].Type)
	return p, err
}

func (p projection) apply(in *rows.Batch) (*rows.Batch, error) {
	p.renames.see(in)
	out := *in
	out.Columns = make([]*rows.Column, len(p.from))
	for i, from := range p.from {
		if from >= 0 {
			out.Columns[i] = in.Columns[from]
		}
	}
	if p.marker < 0 {
		return &out, nil
	}
	marker := in.Columns[p.marker]
	if marker == nil {
		if in.Marks != nil {
			return &out, nil
		}
		return nil, fault.New(fault.SchemaMismatch, "--delete-when names column %q, which the input does not have", p.markerName)
	}
	out.Marks = make([]rows.Mark, in.Len)
	copy(out.Marks, in.Marks)
	for row, mark := range out.Marks {
		if mark == rows.Put && !marker.IsNull(row) && p.deleting(marker.Bytes(row)) {
			out.Marks[row] = rows.Delete
		}
	}
	return &out, nil
}
