package versioned

import (
	"errors"
	"testing"

	"github.com/lakeload/lakeload/internal/fault"
)

type record struct {
	Rows int `json:"rows,omitempty"`
}

func (r record) FormatVersion() int {
	if r.Rows < 0 {
		return 2
	}
	return 1
}

func TestARecordStatesItsVersion(t *testing.T) {
	for value, want := range map[record]string{
		{}: `{"format_version":1}`, {Rows: 2}: `{"format_version":1,"rows":2}`, {Rows: -1}: `{"format_version":2,"rows":-1}`,
	} {
		var back record
		encoded, err := Marshal(value)
		if err = errors.Join(err, Unmarshal(encoded, &back, "it")); err != nil || string(encoded) != want || back != value {
			t.Errorf("%v is %s, and comes back as %v, %v", value, encoded, back, err)
		}
	}
	if _, err := Marshal((*record)(nil)); err == nil {
		t.Error("null was stored as a record")
	}
}

func TestWhatIsRefused(t *testing.T) {
	for text, want := range map[string]error{
		`{"format_version":1,"rows":2,"added":true}`: nil,
		`{"rows": 2, "format_version": 1}`:           nil,
		`{"format_version":2,"rows":2}`:              nil,
		`{"format_version":3,"rows":2}`:              ErrNewer,
		`{"format_version":10,"rows":2}`:             ErrNewer,
		`{"rows":"many","format_version":3}`:         ErrNewer,
		`{"format_version":"2","rows":2}`:            fault.Internal,
		`{"format_version":1,"rows":`:                fault.Internal,
	} {
		var got record
		if err := Unmarshal([]byte(text), &got, "it"); !errors.Is(err, want) || (err == nil) != (got.Rows == 2) {
			t.Errorf("%s gives %v, %v", text, got, err)
		}
	}
}
