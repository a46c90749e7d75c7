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
