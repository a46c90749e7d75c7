package load

import (
	"context"
	"errors"
	"slices"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/source/files"
	"github.com/lakeload/lakeload/internal/source/topic"
	"github.com/lakeload/lakeload/internal/sys/versioned"
)

// Refresh says how a load takes part in starting its table again.
type Refresh struct {
	// Follows says that an earlier load has replaced the table's rows, and that this one adds its whole source to them.
	Follows bool
	// WholeTable replaces all the rows, also if the load is one of a partition.
	WholeTable bool
	// Force lets rows go that the source cannot bring back.
	Force bool
}

// ForRefresh returns the options of a load that reads its whole source and starts its checkpoint afresh. Unless it
// follows another, it is an OVERWRITE that leaves what the load itself would leave in an empty table.
func (o Options) ForRefresh(refresh Refresh) Options {
	o.refresh, o.Given = &refresh, o.Given.Without("from")
	if o.Operation() == commit.Upsert && o.Given.Text("missing") != "keep" {
		// The older part of the source lacks the columns that came later.
		o.Given = o.Given.With("missing", "null")
	}
	if refresh.Follows {
		return o
	}
	// A broken file's earlier rows would go with the rest, so it must fail the refresh.
	o.Given = o.Given.Without("merge-mode").Without("engine").Without("on-bad-file")
	if refresh.WholeTable {
		o.Given = o.Given.Without("partition").Without("dynamic")
	}
	return o
}

// becomesOverwrite reports whether a refresh makes an OVERWRITE of an APPEND or an UPSERT.
func (o *Options) becomesOverwrite() bool {
	return o.refresh != nil && !o.refresh.Follows && o.Operation() != commit.Overwrite
}

// forgetGuesses has a refresh that keeps no row find the types that its input gave anew, as it would for an empty table.
func (r *run) forgetGuesses(known schema.Schema) schema.Schema {
	_, follows := r.source.(source.Follower)
	if r.refresh == nil || !r.overwrite || !r.options.Evolve || follows || len(r.options.PartitionSpecs) > 0 || r.options.Dynamic {
		return known
	}
	known = known.Clone()
	known.Walk(func(_ string, field *schema.Field) {
		if field.WasGuessed() || field.Origin.Inherited {
			field.Origin.Untyped, field.Origin.Fieldless = true, false
		}
	})
	return known
}

// CheckRefresh returns the Refused fault with which the load of a refresh would stop, if any. It changes nothing.
func CheckRefresh(ctx context.Context, client *engine.Client, options Options) error {
	r, err := prepare(ctx, client, &options, &Observer{})
	if err != nil {
		return err
	}
	defer r.source.Close()
	return r.checkRefresh(ctx, &options)
}

// checkRefresh refuses to replace rows that the source cannot bring back.
func (r *run) checkRefresh(ctx context.Context, options *Options) error {
	if r.refresh == nil || r.refresh.Force || r.refresh.Follows {
		return nil
	}
	found, err := r.tableState(ctx)
	if err != nil || found.Table == nil {
		return err
	}
	all, err := r.client.Checkpoints(ctx, r.options.Table)
	if isDamaged(err) {
		return nil
	} else if err != nil {
		return err
	}
	for _, checkpoint := range all {
		switch {
		case checkpoint.Overwritten:
		case checkpoint.Name != r.options.Checkpoint:
			err = fault.New(fault.Refused, "checkpoint %q shows that %s feeds the table too, and a full refresh would remove those rows", checkpoint.Name, checkpoint.Source)
		default:
			err = r.checkReplaceable(ctx, options, &checkpoint)
		}
		if errors.Is(err, fault.Refused) {
			return fault.From(err).WithHint("to keep only what the source holds now, add --force")
		} else if err != nil {
			return err
		}
	}
	return nil
}

// checkReplaceable looks at the load's own checkpoint.
func (r *run) checkReplaceable(ctx context.Context, options *Options, own *commit.Checkpoint) error {
	if whole, isTopic := r.source.(fromStart); isTopic {
		// Only if a key's last message alone decides its row does it not matter that compaction took the others.
		lastWins := len(r.options.RecordKeys) > 0 && r.options.SoftDelete == "" && r.options.Missing != "keep" && len(r.options.UpdateColumns) == 0
		return whole.Source.(*topic.Source).CheckRetained(ctx, own, lastWins) //nolint:forcetypeassert // nothing else is wrapped
	}
	if !options.Given.Has("partition") {
		return nil
	}
	// The other partitions' rows stay, so their files must stay listed.
	loaded, _ := files.Loaded(*own)
	for _, file := range loaded {
		if !slices.ContainsFunc(options.Sources, func(address string) bool { return files.Covers(address, file) }) {
			return fault.New(fault.Refused, "checkpoint %q shows that other files feed the table too, such as %s, and a full refresh would forget them", own.Name, file)
		}
	}
	return nil
}

// isDamaged reports whether a table's checkpoints are unreadable, which an overwrite mends.
func isDamaged(err error) bool {
	return (errors.Is(err, fault.Unsupported) || errors.Is(err, fault.NotFound)) && !errors.Is(err, versioned.ErrNewer)
}

// dropOverwritten removes a checkpoint whose rows are gone, for a refresh whose own commit does not replace the table.
// If the refresh then fails, the next load reads the whole source, which is right too.
func (r *run) dropOverwritten(ctx context.Context, found engine.TableState) error {
	if r.refresh == nil || found.Checkpoint == nil || !found.Checkpoint.Overwritten || r.overwrite && len(r.options.PartitionSpecs) == 0 {
		return nil
	}
	if _, err := r.client.MoveCheckpoint(ctx, r.options.Table, found.Checkpoint.Name, "", nil); err != nil {
		return err
	}
	return errStartOver
}
