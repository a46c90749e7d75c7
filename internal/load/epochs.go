package load

import (
	"maps"
	"strings"
	"time"

	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

func parseEpochs(pairs []string) (map[string]time.Duration, error) {
	epochs := map[string]time.Duration{}
	for _, pair := range pairs {
		name, unit, _ := cutLast(pair)
		if epochs[name] = scalar.EpochUnits[strings.ToLower(unit)]; epochs[name] == 0 {
			return nil, fault.New(fault.Usage, "--epoch takes COL=s, COL=ms, COL=us or COL=ns, and not %q", pair)
		}
	}
	return epochs, nil
}

// chosenTypes returns those of --type, a string for each hashed column, and a timestamptz for each other column of --epoch that
// is no timestamp already.
func (r columnRules) chosenTypes(known schema.Schema) map[string]schema.Type {
	types := maps.Clone(r.types)
	for _, name := range r.hashed {
		types[name] = schema.Of(schema.String)
	}
	for name := range r.epochs {
		if _, given := types[name]; given {
			continue
		}
		types[name] = schema.Of(schema.Timestamptz)
		if field, _, _ := r.naming.Lookup(known, name); field != nil && field.Type.Kind == schema.Timestamp {
			types[name] = field.Type
		}
	}
	return types
}
