package load

import (
	"encoding/json"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/source"
)

// storedPlan is a source.Plan as a stream keeps it. Its JSON is a stored format.
type storedPlan struct {
	Slots         int                  `json:"slots"`
	Moved         bool                 `json:"moved,omitempty"`
	Parallel      int                  `json:"parallel,omitempty"`
	Size          int64                `json:"size,omitempty"`
	ReplaceColumn string               `json:"replace_column,omitempty"`
	ReplaceValues []string             `json:"replace_values,omitempty"`
	Skipped       []source.SkippedFile `json:"skipped,omitempty"`
	Detail        json.RawMessage      `json:"detail,omitempty"`
}

// storedRequest is a source.Request as a stream keeps it. Its JSON is a stored format.
type storedRequest struct {
	// Known ends with the transient columns, which are of kind Unknown.
	Known         schema.Schema          `json:"known,omitempty"`
	Grow          bool                   `json:"grow,omitempty"`
	Types         map[string]schema.Type `json:"types,omitempty"`
	Naming        storedNaming           `json:"naming"`
	Whole         bool                   `json:"whole,omitempty"`
	TruncateNanos bool                   `json:"truncate_nanos,omitempty"`
	Documents     bool                   `json:"documents,omitempty"`
	Generated     []string               `json:"generated,omitempty"`
}

type storedNaming struct {
	Keep    bool              `json:"keep,omitempty"`
	Renames map[string]string `json:"renames,omitempty"`
}

func storeRequest(r source.Request) *storedRequest {
	// Without a table, fields that await a type keep the one that they have.
	r.Table = nil
	return &storedRequest{Known: r.Expected(), Grow: r.Grow, Types: r.Types, Naming: storedNaming{Keep: r.Naming.Keep, Renames: r.Naming.Renames}, Whole: r.Whole, TruncateNanos: r.TruncateNanos, Documents: r.Documents, Generated: r.Generated}
}

func (s *storedRequest) request() source.Request {
	r := source.Request{Grow: s.Grow, Mapping: schema.Mapping{Naming: schema.Naming{Keep: s.Naming.Keep, Renames: s.Naming.Renames}, Types: s.Types}, Whole: s.Whole, TruncateNanos: s.TruncateNanos, Documents: s.Documents, Generated: s.Generated}
	for _, field := range s.Known {
		if field.Type.Kind == schema.Unknown {
			r.Transient = append(r.Transient, field.Name)
		} else {
			r.Known = append(r.Known, field)
		}
	}
	return r
}
