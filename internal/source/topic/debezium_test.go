package topic

import (
	"context"
	"regexp"
	"slices"
	"testing"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/testkit"
)

// changes has the creates of one row at both ends of a partition, and its delete in the middle.
type changes struct{ shards }

func (c changes) Read(_ context.Context, r Range, emit func([]Message) error) error {
	const row = `"type":"struct","fields":[{"type":"int32","field":"id"}]`
	const start = `{"schema":{"type":"struct","fields":[{"field":"before",` + row + `},{"field":"after",` + row + `}]},"payload":`
	end := c.Partitions[0].End
	return emit(slices.DeleteFunc([]Message{
		{Offset: 0, Value: []byte(start + `{"op":"c","after":{"id":1}}}`)},
		{Offset: end / 2, Value: []byte(start + `{"op":"d","before":{"id":1}}}`)},
		{Offset: end - 1, Value: []byte(start + `{"op":"c","after":{"id":1}}}`)},
	}, func(m Message) bool { return m.Offset < r.From || m.Offset >= r.To }))
}

func TestADeleteThatTheSampleMissedNeedsNoSecondStart(t *testing.T) {
	events := open(changes{shards{State: State{Partitions: []Partition{{End: 100_000}}}}}, Options{Envelope: "debezium"}, "id")
	testkit.Must(events.Plan(t.Context(), nil))
	testkit.Must(source.Resolve(t.Context(), events, source.Request{Grow: true}))
	var marks []rows.Mark
	err := events.Read(t.Context(), 0, func(batch *rows.Batch) error {
		marks = append(marks, batch.Marks...)
		return nil
	})
	if err != nil || !slices.Equal(marks, []rows.Mark{rows.Put, rows.Tombstone, rows.Put}) {
		t.Errorf("got %v, %v", marks, err)
	}
}

func typedEvent(payload string) string {
	const row = `"type":"struct","fields":[{"type":"int64","field":"id"},{"type":"string","field":"note"},
		{"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"},"field":"amount"}]`
	return `{"schema":{"type":"struct","fields":[{"field":"before",` + row + `},{"field":"after",` + row + `}]},"payload":` + payload + `}`
}

func TestEventsThatCouldBeMisread(t *testing.T) {
	const (
		byID     = "id long, note string, amount decimal(9,2)"
		byNote   = "note string, id long, amount decimal(9,2)"
		byAmount = "amount decimal(9,2), id long, note string"
		nested   = "id long, prices list<decimal(9,2)>, line struct<price: double>"
		base64   = "bad .* base64"
	)
	create := func(after string) string { return `{"op":"c","after":` + after + `}` }
	remove := func(before string) string { return `{"op":"d","before":` + before + `}` }
	for _, c := range []struct{ columns, key, value, want string }{
		{byID, "", create(`{"id":1,"amount":"1234"}`), base64 + ".*schemas.enable"},
		{byID, "", create(`{"id":"+1e2"}`), base64},
		{nested, "", create(`{"id":1,"prices":["1.5","1234"]}`), base64},
		{nested, "", create(`{"id":1,"line":{"PRICE":"1234"}}`), base64},
		{byAmount, `{"amount":"1234"}`, "", base64},
		{byAmount, "", remove(`{"amount":"1234"}`), base64},
		{byID, "", create(`{"id":1234,"note":"1234","amount":"12.3"}`), `put 1234 "1234" "?12.30"?$`},
		{byID, "", typedEvent(create(`{"id":1,"amount":"1234"}`)), `put 1 "?-26588.24"?$`},
		{byAmount, `{"amount":"1234"}`, typedEvent(remove(`{"amount":"1234"}`)), `delete "?-26588.24"?$`},

		{byID, `{"id":7}`, remove(`{"note":"a"}`), "delete 7$"},
		{byID, `{"id":7}`, remove(`{"id":null}`), "delete 7$"},
		{byID, `{"id":7}`, remove(`{"id":0}`), "delete 7$"},
		{byID, `{"id":0}`, remove(`{"id":0}`), "delete 0$"},
		{byID, "", remove(`{"id":0}`), "delete 0$"},
		{byID, `Struct{id=7}`, remove(`{"id":7,"amount":"AA==","gone":1}`), "delete 7$"},
		{byNote, `{"id":7}`, remove(`{"id":7,"note":"a"}`), `delete "a"$`},
		{byNote, `{"id":7}`, remove(`{"id":7,"note":""}`), `bad .* lacks column "note"`},
		{byNote, `{"note":"a"}`, remove(`{"note":"__debezium_unavailable_value"}`), `delete "a"$`},
		{byNote, `{"note":"__debezium_unavailable_value"}`, "", `bad .* placeholder`},
		{byAmount, `{"id":7}`, typedEvent(remove(`{"id":7,"amount":"AA=="}`)), `bad .* lacks column "amount"`},
		{byID, "", `{"op":"u","before":{"id":1,"note":""},"after":{"id":1,"note":"__debezium_unavailable_value"}}`, "bad .* placeholder"},
	} {
		var message Message
		if c.key != "" {
			message.Key = []byte(c.key)
		}
		if c.value != "" {
			message.Value = []byte(c.value)
		}
		if got := rowOf(t, Options{Envelope: "debezium"}, c.columns, message); !regexp.MustCompile("^" + c.want).MatchString(got) {
			t.Errorf("%s %s: got %s, want %s", c.key, c.value, got, c.want)
		}
	}
}
