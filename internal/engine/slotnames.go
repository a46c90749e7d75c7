package engine

import (
	"context"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/shell"
	"github.com/lakeload/lakeload/statemachine"
	"github.com/lakeload/lakeload/writer"
)

// ClaimNames keeps with the slot, by field id, the input's names for fields that no name had claimed when the stream began.
func (w *Writer) ClaimNames(ctx context.Context, claims map[int]string) error {
	return w.Write(ctx, func(*writer.Slot) error {
		w.claims = claims
		return nil
	})
}

// Saw keeps with the slot what the commit is to add to the table's Seen.
func (w *Writer) Saw(ctx context.Context, seen []string) error {
	return w.Write(ctx, func(*writer.Slot) error {
		w.seen = commit.Union(w.seen, seen)
		return nil
	})
}

// Spelled keeps with the slot how its text has written the fields, where that is news to the stream.
func (w *Writer) Spelled(ctx context.Context, known, discovered schema.Schema) error {
	before, spellings := map[int]schema.Spelling{}, map[int]schema.Spelling{}
	known.Walk(func(_ string, field *schema.Field) { before[field.ID] = field.Origin.Spelling })
	discovered.Walk(func(_ string, field *schema.Field) {
		if field.ID != 0 && field.Origin.Spelling != before[field.ID] {
			spellings[field.ID] = field.Origin.Spelling
		}
	})
	return w.Write(ctx, func(*writer.Slot) error {
		w.spellings = spellings
		return nil
	})
}

func (s *Stream) specToCommit(ctx context.Context) (*commit.Spec, error) {
	slots, err := s.store.Slots(ctx, s.id)
	if err != nil {
		return nil, err
	}
	return s.withClaims(slots)
}

// withClaims returns the spec with what the slots have claimed, spelled and seen, unless two of them have names that may not share a field.
func (s *Stream) withClaims(slots []statemachine.Slot) (*commit.Spec, error) {
	spec := *s.def.Spec
	spec.Schema = spec.Schema.Clone()
	for _, slot := range slots {
		summary, err := decode[slotSummary](s.id, slot.Summary)
		if err != nil {
			return nil, err
		} else if !slot.Finished || summary == nil {
			continue
		}
		if spec.Seen = commit.Union(spec.Seen, summary.Seen); len(summary.Claims)+len(summary.Spellings) > 0 {
			spec.Schema.Walk(func(path string, field *schema.Field) {
				field.Origin.Spelling = field.Origin.Spelling.Join(summary.Spellings[field.ID])
				switch name := summary.Claims[field.ID]; {
				case name != "" && field.Origin.Unclaimed:
					field.Origin.InputName, field.Origin.Unclaimed = name, false
				case field.Origin.Clashes(schema.Origin{InputName: name}):
					err = fault.New(fault.SchemaMismatch, "%q and slot %d's %q would both be column %q", field.Origin.InputName, slot.Number, name, path).
						WithHint("if both mean the same, write that slot again with --replace --rename %s; otherwise cancel the stream, and create one with a column for each",
							shell.Join(path[:len(path)-len(field.Name)]+name+"="+field.Name))
				}
			})
		}
		if err != nil {
			return nil, err
		}
	}
	return &spec, nil
}
