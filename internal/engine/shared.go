package engine

import (
	"context"
	"slices"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/option/stored"
	"github.com/lakeload/lakeload/statemachine"
)

// CreateShared is CreateStream for a stream that any process may fill and commit. own has what no option can give,
// and columns to follow those of --schema.
func (c *Client) CreateShared(ctx context.Context, given option.Set, own StreamOptions) (*Stream, error) {
	options := own
	options.Operation = commit.Append
	given.Fill(&options)
	if given.Has("schema") {
		options.Schema = slices.Concat(options.Schema, own.Schema)
	}
	if err := options.Validate(); err != nil {
		return nil, err
	}
	sums, err := stored.StreamFingerprints(given, options.CheckpointSource)
	if err != nil {
		return nil, err
	}
	options.Fingerprint, options.Aliases = sums[0], sums[1:]
	options.Defaults = given.Where(func(o *option.Option) bool {
		return o.Stage&(option.Read|option.Commit) != 0 && !option.Binds(stored.Read{}, o) && !option.Binds(options.Commit, o)
	})
	found, err := c.TableState(ctx, options.Table, options.Checkpoint)
	if err != nil {
		return nil, err
	}
	stream, created, err := c.CreateStream(ctx, found, options)
	if err == nil && !created {
		err = stream.checkDefaults(ctx, given)
	}
	return stream, err
}

// checkDefaults refuses a second creator's guard that the stream lacks, since its commit would go without it.
// These options are no part of the fingerprint, and one that is left out contradicts nothing.
func (s *Stream) checkDefaults(ctx context.Context, given option.Set) error {
	record, err := s.store.Peek(ctx, s.id)
	if err != nil || record.State != statemachine.Created && record.State != statemachine.Sealed {
		return err
	}
	conflict := func(name string) *fault.Error {
		return fault.New(fault.LabelConflict, "label %q belongs to stream %s, which was created without this --%s", s.label, s.id, name).About(name)
	}
	if given.Has("rejects") && s.def.Rejects == "" {
		return conflict("rejects").WithHint("leave it out, or cancel that stream and create it again")
	}
	defaults, err := option.From(s.def.Commit)
	for _, o := range option.Of(option.Commit) {
		if given.Contradicts(defaults.Over(s.def.Defaults), o) {
			return conflict(o.Name).WithHint("leave it out here, and give it to the commit")
		}
	}
	return err
}
