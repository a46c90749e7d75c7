package engine

import (
	"context"
	"encoding/json"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/option/stored"
	"github.com/lakeload/lakeload/statemachine"
)

// CreateShared is CreateStream for a stream that any process may fill and commit.
func (c *Client) CreateShared(ctx context.Context, given option.Set, mapping schema.Mapping, checkpointSource string, attachment json.RawMessage) (*Stream, error) {
	options, err := OptionsOf(given)
	if err != nil {
		return nil, err
	}
	sums, err := stored.StreamFingerprints(given, checkpointSource)
	if err != nil {
		return nil, err
	}
	options.CheckpointSource, options.Attachment, options.Fingerprint, options.Aliases = checkpointSource, attachment, sums[0], sums[1:]
	options.Mapping = mapping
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
