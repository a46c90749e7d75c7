package mirror

import (
	"context"
	"slices"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/source/postgres/capture"
	"github.com/lakeload/lakeload/internal/sys/versioned"
)

type following interface {
	source.Source
	source.Follower
}

// tableSource is a table of the snapshot, with the mirror's checkpoint in place of a load's.
type tableSource struct {
	following
	table *table
	// found is the table that the load must find, or nil if it must find none.
	found  *stored
	exists bool
}

func (s *tableSource) Describe() source.Description {
	return source.Description{Address: madeFor + s.table.source.String(), Checkpoint: checkpointName}
}

func (s *tableSource) Expect(to source.Destination) {
	s.exists = len(to.Known) > 0
	s.following.Expect(to)
}

func errRival(table string) error {
	return fault.New(fault.Busy, "another process has loaded or dropped table %s since this run began", table).WithHint("run this one again")
}

// Plan refuses a table that may be newer than the run's snapshot. The commit checks the checkpoint again.
func (s *tableSource) Plan(ctx context.Context, from *commit.Checkpoint) (source.Plan, error) {
	var version, expected string
	if from != nil {
		version = from.Version
	}
	if s.found != nil && s.found.checkpoint != nil {
		expected = s.found.checkpoint.Version
	}
	if version != expected || s.exists != (s.found != nil) {
		return source.Plan{}, errRival(s.table.name)
	}
	plan, err := s.following.Plan(ctx, nil)
	plan.Moved = plan.Moved || s.found != nil && s.outdates(s.found.state)
	return plan, err
}

// outdates reports whether a checkpoint must be replaced, even if no row has changed.
func (s *tableSource) outdates(old state) bool {
	t := s.table
	now := s.state()
	return old.OID != now.OID || old.SoftDelete != now.SoftDelete || !slices.Equal(old.KeyNumbers, now.KeyNumbers) ||
		!slices.Equal(old.Meant, now.Meant) || !slices.Equal(old.Leaves, now.Leaves) ||
		t.track != nil && t.track.Gap != "" && now.Shape != ""
}

func (s *tableSource) Followed() source.Followed {
	followed := s.following.Followed()
	followed.Seen = append(followed.Seen, madeFor+s.table.source.String())
	return followed
}

func (s *tableSource) Position(context.Context) (change commit.CheckpointChange, err error) {
	change.Value, err = versioned.Marshal(s.state())
	return change, err
}

func (s *tableSource) state() state {
	t := s.table
	now := state{
		Database: t.database.ID, Names: t.names, OID: t.source.OID, Key: t.key, KeyNumbers: t.numbersOf(t.key), SoftDelete: t.SoftDelete, Meant: t.meant, Slot: t.slot,
		Position: capture.Position{Run: t.id, Snapshot: t.database.Snapshot},
	}
	if t.track != nil {
		now.Position = t.track.Next
	}
	if t.source.Partitioned && len(t.rules) > 0 {
		now.Leaves = t.source.LeafOIDs()
	}
	return now
}
