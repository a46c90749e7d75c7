package load

import (
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/source/topic"
)

// suppliedColumns has the table's names for the columns that the input itself has.
type suppliedColumns map[string]bool

// watchSupplied returns a set that resolving the request fills.
func watchSupplied(request *source.Request) suppliedColumns {
	supplied := suppliedColumns{}
	request.Merged = func(inputs []schema.Input, merged schema.Merged) {
		for i, input := range inputs {
			for _, position := range merged.Positions[i] {
				if !input.Derived && !input.Meta {
					supplied[merged.Columns[position].Name] = true
				}
			}
		}
	}
	return supplied
}

func (r *run) readsTopic() bool {
	switch r.source.(type) {
	case *topic.Source, fromStart:
		return true
	default:
		return false
	}
}

// recordSupplied has the table remember which columns a topic gave, so that later messages may lack them.
func (r *run) recordSupplied(options *engine.StreamOptions, supplied suppliedColumns) {
	if !r.readsTopic() {
		return
	}
	options.Supplier, options.OnlyTombstones = r.source.Describe().Address, r.rules.marker == ""
	for i := range options.Schema {
		if field := &options.Schema[i]; supplied[field.Name] {
			field.Origin = field.Origin.From(options.Supplier, "")
		}
	}
}
