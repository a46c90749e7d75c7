package iceberg

import (
	"context"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/commit/iceberg/merge"
	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/fault"
)

func (l *lake) Check(ctx context.Context, spec *commit.Spec, options commit.Options) error {
	if err := checkSpec(spec); err != nil {
		return err
	}
	if err := l.checkNewColumns(ctx, spec); err != nil {
		return err
	}
	return l.checkEngine(ctx, spec, options.Engine)
}

// checkNewColumns reads the table again, since a stream knows only the partition spec that is in force.
// PlanTable has checked a new table, and the commit checks again.
func (l *lake) checkNewColumns(ctx context.Context, spec *commit.Spec) error {
	if spec.Schema.MaxID() <= spec.Table.LastFieldID {
		return nil
	}
	t, err := l.find(ctx, spec.Table.Name)
	if t == nil {
		return err
	}
	if err := metadata.CheckNames(spec.Table.Schema, spec.Schema, t.Specs); err != nil {
		return fault.From(err).At(t.place())
	}
	return nil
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
