package iceberg

import (
	"context"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/merge"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/fault"
)

func (l *lake) Check(ctx context.Context, spec *commit.Spec, options commit.Options) error {
	if err := l.checkColumns(ctx, spec); err != nil {
		return err
	}
	if err := checkSpec(spec); err != nil {
		return err
	}
	return l.checkEngine(ctx, spec, options.Engine)
}

// checkColumns reads the table again, since a stream knows neither its history nor its earlier partition specs.
// PlanTable has checked a new table, and the commit checks again.
func (l *lake) checkColumns(ctx context.Context, spec *commit.Spec) error {
	if spec.Schema.Equal(spec.Table.Schema) && commit.FirstHashed(spec.Schema) == "" {
		return nil
	}
	t, err := l.find(ctx, spec.Table.Name)
	if t == nil || t.UUID != spec.Table.UUID {
		return err
	}
	_, _, err = l.evolveFor(ctx, spec, nil, t, &conversion{})
	return l.conflictIfChanged(ctx, t, err)
}

// checkSpec needs only the table as the stream found it.
func checkSpec(spec *commit.Spec) error {
	if spec.Dynamic && !spec.Table.Partition.Partitioned() {
		return fault.New(fault.Usage, "table %s is not partitioned, so a dynamic OVERWRITE would replace all of it", spec.Table.Name).
			WithHint("leave --dynamic out to do that")
	}
	if _, err := partition.NewSet(spec.Table.Partition, spec.Schema); err != nil {
		return err
	}
	if len(spec.Filter) > 0 {
		if err := spec.Filter.Fits(spec.Table.Partition, spec.Schema); err != nil {
			return err
		}
	}
	if spec.Operation == commit.Upsert || spec.Replace != nil {
		_, err := merge.Mode(spec, spec.Table.Properties)
		return err
	}
	return nil
}
