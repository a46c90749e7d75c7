package datahub

import (
	"testing"
	"time"

	hub "github.com/lakeload/lakeload/datahub"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/source/topic"
)

func TestAChoiceOfATuplesFields(t *testing.T) {
	f := start(t)
	f.recreate(hub.Schema{{Name: "pw", Type: hub.String}, {Name: "id", Type: hub.BigInt}, {Name: "at", Type: hub.Timestamp}})
	f.put(0, "x", 1, time.UnixMilli(1))
	f.request.Types = map[string]schema.Type{"at": schema.Of(schema.String)}
	f.request.Choice = schema.NewChoice([]schema.Rule{{Use: schema.Excluded, Text: "pw"}, {Use: schema.Hashed, Text: "at"}}, false, nil)
	f.loads(topic.Options{}, func() {}, `1 "1970-01-01T00:00:00.001000Z"`)
}

func TestAHashedNumberHasOneText(t *testing.T) {
	for want, texts := range map[string][]any{
		"7":    {hashable(int64(7), hub.BigInt), hashable(7.0, hub.Double), hashable("7.00", hub.Decimal)},
		"700":  {hashable(float32(700), hub.Float), hashable("7.0E+2", hub.Decimal), hashable("700", hub.Decimal)},
		"7.00": {hashable("7.00", hub.String)},
	} {
		for _, text := range texts {
			if text != want {
				t.Errorf("%v is not %s", text, want)
			}
		}
	}
}
