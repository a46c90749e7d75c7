package randomrows

import (
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/data/rows"
)

func TestRandomRowsSurviveArrow(t *testing.T) {
	for seed := range uint64(100) {
		g := New(seed)
		g.AnyYear = true
		s := g.Schema()
		if err := s.Validate(); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		batch := g.Extremes(s)
		AppendBatch(batch, g.Batch(s, 30))
		record := ToArrow(s, batch)
		gotSchema, got, err := FromArrow(record.Schema(), record)
		if err != nil || !gotSchema.Equal(s) {
			t.Fatalf("seed %d: got %v (%v), want %v", seed, gotSchema, err, s)
		}
		if difference := Diff(Lines(got), Lines(batch)); difference != "" {
			t.Fatalf("seed %d: %s", seed, difference)
		}
	}
}

func TestASeedDecidesTheRows(t *testing.T) {
	batch := func(seed uint64) *rows.Batch { return New(seed).Batch(EveryType(), 20) }
	Equal(t, batch(1), batch(1))
	if Diff(Lines(batch(1)), Lines(batch(2))) == "" {
		t.Error("two seeds gave the same rows")
	}
}

func TestExtremesAsText(t *testing.T) {
	s := MustSchema("n long, d decimal(3,3), f float, day date, clock time, at timestamptz")
	EqualLines(t, Lines(New(0).Extremes(s))[:3], []string{
		"-9223372036854775808, -0.999, 0, 0001-01-01, 00:00:00, 0001-01-01T00:00:00Z",
		"9223372036854775807, 0.999, -0, 9999-12-31, 00:00:00.000001, 9999-12-31T23:59:59.999999Z",
		"-1, -0.001, 1e-45, 1969-12-31, 23:59:59.999999, 1969-12-31T23:59:59.999999Z",
	})
}

func TestDiffSeesAMissingRow(t *testing.T) {
	if difference := Diff([]string{"1"}, []string{"1", "1"}); !strings.Contains(difference, "row 1 differs") {
		t.Errorf("got %q", difference)
	}
}
