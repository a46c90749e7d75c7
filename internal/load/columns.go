package load

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/lakeload/lakeload/commit"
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
	epochs map[string]time.Duration
	// marker and markerValue are the two sides of --delete-when.
	marker, markerValue string
	shaping
	// choice is that of the latest attempt at the load. It is nil if nothing is to be chosen.
	choice *schema.Choice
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
			return rules, asUsage(fault.From(err).At("--type " + override).About("type"))
		}
		rules.types[name] = parsed
	}
	var err error
	if rules.epochs, err = parseEpochs(given.List("epoch")); err != nil {
		return rules, err
	}
	if deleteWhen := given.Text("delete-when"); deleteWhen != "" {
		var found bool
		if rules.marker, rules.markerValue, found = strings.Cut(deleteWhen, "="); !found || rules.marker == "" {
			return rules, fault.New(fault.Usage, "--delete-when takes COL=VALUE, and not %q", deleteWhen)
		}
		if operation != commit.Upsert {
			return rules, fault.New(fault.Usage, "--delete-when goes with --mode upsert")
		}
	}
	if rules.shaping, err = shapingOf(given, rules.marker); err != nil {
		return rules, err
	}
	rules.startChoice(nil)
	return rules, cmp.Or(rules.checkRoles(given), option.Into[text.Options](given).Validate())
}

// cutLast cuts at the last "=", since a header may hold one too.
func cutLast(pair string) (before, after string, found bool) {
	at := strings.LastIndex(pair, "=")
	if at < 0 {
		return "", "", false
	}
	return pair[:at], pair[at+1:], true
}

// request maps the input onto the known columns. A marker that is not among them is transient.
func (r columnRules) request(known schema.Schema, grow, truncateNanos bool) (source.Request, error) {
	request := source.Request{Known: known, Grow: grow, Mapping: schema.Mapping{Naming: r.naming, Types: r.chosenTypes(known)}, TruncateNanos: truncateNanos}
	request.Choice, request.Filled = r.choice.Against(known, request.Mapping), r.filled(known)
	if r.marker == "" {
		return request, nil
	}
	index, err := r.naming.Matcher(known).Find(r.marker)
	if index < 0 {
		request.Transient = []string{r.naming.NewName(r.marker)}
	}
	return request, err
}

// newClaims returns, by field id, the names of the input that are the first to fill a known field. One that --rename
// sends there claims nothing, since it is meant to share the field.
func (r columnRules) newClaims(known, discovered schema.Schema) map[int]string {
	unclaimed, claims := map[int]bool{}, map[int]string{}
	known.Walk(func(_ string, field *schema.Field) { unclaimed[field.ID] = field.Origin.Unclaimed })
	discovered.Walk(func(_ string, field *schema.Field) {
		name := field.Origin.InputName
		for from := range r.naming.Renames {
			if strings.HasSuffix("."+from, "."+name) {
				return
			}
		}
		if unclaimed[field.ID] && name != "" {
			claims[field.ID] = name
		}
	})
	return claims
}

// checkUsed catches a --type or --rename that a typing mistake has left without effect.
func (r columnRules) checkUsed(discovered schema.Schema, note func(string)) error {
	for name, wanted := range r.types {
		field, path, err := r.naming.Lookup(discovered, name)
		switch {
		case err != nil:
			return err
		case field == nil && (r.choice.Skipped(name) || slices.Contains(r.named, schema.Rule{Use: schema.Tested, Text: name}) || r.isInDocument(discovered, "--type", name, note)):
		case field == nil:
			return fault.New(fault.SchemaMismatch, "--type names column %q, which the input does not have", name)
		case field.TakesDocument(wanted):
		case field.Type.String() != wanted.String():
			note("column " + path + " is " + field.Type.String() + " already, which wins over --type")
		}
	}
	for from, to := range r.naming.Renames {
		if field, _, _ := r.naming.Lookup(discovered, from); field == nil && !r.choice.Skipped(from) && !r.isInDocument(discovered, "--rename", from, note) {
			return errRenameUnused(from, to)
		}
	}
	return nil
}
