package topic

import (
	"strings"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/format/text"
	"github.com/lakeload/lakeload/internal/testkit"
)

func TestARepeatedHour(t *testing.T) {
	options := Options{Text: text.Options{Timezone: "Europe/Berlin"}}
	message := Message{Value: []byte(`{"at":"2026-10-25 02:30"}`)}
	from := Options{From: "2026-10-25 02:30", Text: options.Text}
	for _, refusal := range []string{rowOf(t, options, "at timestamptz", message), from.Validate().Error()} {
		if !strings.Contains(refusal, "--repeated-hour later") {
			t.Errorf("the flag is not advised: %s", refusal)
		}
	}
	options.Text.RepeatedHour, from.Text.RepeatedHour = "later", "later"
	testkit.Equal(t, "the row", rowOf(t, options, "at timestamptz", message), `put "2026-10-25T01:30:00Z"`)
	testkit.Equal(t, "--from", testkit.Must(from.fromTime()).Format(time.RFC3339), "2026-10-25T01:30:00Z")
}
