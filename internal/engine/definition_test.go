package engine

import (
	"errors"
	"testing"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/versioned"
	"github.com/lakeload/lakeload/internal/testkit/jsonkeys"
)

func TestStoredKeysAreExplicit(t *testing.T) {
	jsonkeys.Explicit(t, definition{}, slotSummary{}, datafile.File{}, fault.Error{},
		commit.CheckpointChange{}, commit.Intent{}, commit.Result{})
}

func TestANewerDefinitionIsRefusedWhateverItHolds(t *testing.T) {
	_, err := decodeDefinition("id", []byte(`{"format_version":3,"spec":{"schema":[{"type":{"kind":"variant"}}]}}`))
	if !errors.Is(err, versioned.ErrNewer) {
		t.Errorf("got %v", err)
	}
}
