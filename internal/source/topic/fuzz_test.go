package topic

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/testkit"
)

// single is a topic of one message.
type single struct {
	shards
	message Message
}

func (s single) Read(_ context.Context, _ Range, emit func([]Message) error) error {
	return emit([]Message{s.message})
}

// rowOf loads one message into a table with the columns, whose first is the key. It returns "put" or "delete" and the
// row's values as JSON, or "bad" and the reason.
func rowOf(t *testing.T, options Options, columns string, message Message) (outcome string) {
	known := testkit.Must(schema.Parse(columns))
	loading := open(single{shards{State: State{Partitions: []Partition{{End: 1}}}}, message}, options, known[0].Name)
	defer loading.Close()
	testkit.Must(loading.Plan(t.Context(), nil))
	_, err := source.Resolve(t.Context(), loading, source.Request{Known: known})
	if err == nil {
		err = loading.Read(t.Context(), 0, func(batch *rows.Batch) error {
			if batch.Len != 1 || outcome != "" {
				t.Errorf("one message gives %d rows after %q", batch.Len, outcome)
			}
			outcome = describe(t, batch)
			return nil
		})
	}
	if refusal, isFault := errors.AsType[*fault.Error](err); err != nil && (!isFault || errors.Is(err, fault.Internal)) {
		t.Fatalf("an error that is not the message's: %v", err)
	} else if isFault {
		return "bad " + refusal.Error()
	}
	return outcome
}

func describe(t *testing.T, batch *rows.Batch) string {
	text := []byte("put")
	if len(batch.Marks) > 0 && batch.Marks[0] == rows.Tombstone {
		text = []byte("delete")
	}
	for _, column := range batch.Columns {
		if column != nil && column.Len != 1 {
			t.Errorf("a column has %d values", column.Len)
		} else if column != nil && !column.IsNull(0) {
			text = scalar.AppendJSON(append(text, ' '), column, 0)
		}
	}
	if len(batch.Bad) > 0 {
		return "bad " + batch.Bad[0].Reason + "; " + batch.Bad[0].Hint
	}
	return string(text)
}

// member is encoding/json's view of one member of an object.
func member(object []byte, name string) []byte {
	var members map[string]json.RawMessage
	if json.Unmarshal(object, &members) != nil {
		return nil
	}
	return members[name]
}

// spells reports whether an outcome's key is the number that a JSON value or a text spells.
func spells(value []byte, outcome string) bool {
	var text string
	if json.Unmarshal(value, &text) != nil {
		text = string(value)
	}
	want, _, err := big.ParseFloat(strings.TrimSpace(text), 10, 128, big.ToNearestEven)
	got, _ := strconv.ParseInt(strings.Fields(outcome)[1], 10, 64)
	return err == nil && want.Cmp(new(big.Float).SetInt64(got)) == 0
}

// FuzzUnwrap holds the split of an envelope against encoding/json, also when the schema before it is remembered.
func FuzzUnwrap(f *testing.F) {
	const typed = `{"schema":{"type":"int32"},"payload":1}`
	for _, seed := range []string{typed, ` {"payload":{"a":[1]}, "schema":null}`, `{"schema":{"type":"int32"},"payload":1,"more":2}`, `{"schema":1}`, `"a"`, `{`} {
		f.Add([]byte(typed), []byte(seed))
	}
	f.Fuzz(func(t *testing.T, earlier, data []byte) {
		unwrapper := new(Source).newUnwrapper()
		_, _, _ = unwrapper.unwrap(t.Context(), earlier, false)
		payload, kind, err := unwrapper.unwrap(t.Context(), data, false)
		freshPayload, freshKind, freshErr := new(Source).newUnwrapper().unwrap(t.Context(), data, false)
		if !bytes.Equal(payload, freshPayload) || (kind == nil) != (freshKind == nil) || (err == nil) != (freshErr == nil) {
			t.Fatalf("after another message it is %s, %v, and alone %s, %v", payload, err, freshPayload, freshErr)
		}
		whole := bytes.TrimSpace(data)
		if err == nil && (!json.Valid(whole) || !bytes.Equal(payload, member(whole, "payload")) && (kind != nil || !bytes.Equal(payload, whole))) {
			t.Fatalf("the payload is %s", payload)
		}
	})
}

// FuzzEvent checks that a change event gives one row, whose key and operation are those that encoding/json sees.
func FuzzEvent(f *testing.F) {
	f.Add([]byte(`{"op":"c","after":{"id":1,"note":"a","amount":"1.50","days":[1]}}`))
	f.Add([]byte(`{"op":"u","before":{"note":"b"},"after":{"id":2,"note":"__debezium_unavailable_value","amount":{"scale":1,"value":"Dw=="}}}`))
	f.Add([]byte(`{"op":"d","before":{"id":3,"note":""},"after":null}`))
	f.Add([]byte(`{"op":"t"}`))
	for _, id := range []string{`""`, `" 1"`, `"1.0"`, `1e2`, `true`, `[]`, `1,"id":2`, `1,"ID":2`} {
		f.Add([]byte(`{"op":"c","after":{"id":` + id + `}}`))
		f.Add([]byte(`{"op":"d","before":{"id":` + id + `}}`))
	}
	f.Add([]byte(typedEvent(`{"op":"r","after":{"id":4,"amount":"/sA="}}`)))
	f.Fuzz(func(t *testing.T, value []byte) {
		got := rowOf(t, Options{Envelope: "debezium"}, "id long, note string, amount decimal(9,2), days list<date>", Message{Value: append([]byte{}, value...)})
		if strings.HasPrefix(got, "put") && strings.Contains(got, `"__debezium_unavailable_value"`) && !bytes.Contains(value, []byte(`\`)) {
			t.Fatalf("the placeholder is stored: %s", got)
		}
		side := map[string]string{"put": "after", "delete": "before"}[strings.Fields(got)[0]]
		if side == "" || bytes.Count(value, []byte(`"`+side+`"`)) != 1 || bytes.Contains(value, []byte(`"payload"`)) {
			return
		}
		if operation := member(bytes.TrimSpace(value), "op"); (string(operation) == `"d"`) != (side == "before") {
			t.Fatalf("operation %s gives %s", operation, got)
		}
		if id := member(member(value, side), "id"); id != nil && id[0] != 'n' && id[0] != '{' && !spells(id, got) {
			t.Fatalf("id %s gives %s", id, got)
		}
	})
}

// FuzzKey checks that a tombstone deletes the key that its message key spells, or is a bad row.
func FuzzKey(f *testing.F) {
	for _, seed := range []string{`7`, `"7"`, `{"id":7,"other":[]}`, `{"id":7,"id":8}`, `{"schema":null,"payload":{"id":-7}}`, `Struct{id=7}`, "\xff"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, key []byte) {
		key = append([]byte{}, key...)
		if got := rowOf(t, Options{}, "id string", Message{Key: key}); utf8.Valid(key) && !json.Valid(key) {
			var text string
			if err := json.Unmarshal([]byte(strings.TrimPrefix(got, "delete ")), &text); err != nil || text != string(key) {
				t.Fatalf("as text it gives %s", got)
			}
		}
		got := rowOf(t, Options{}, "id long", Message{Key: key})
		if !strings.HasPrefix(got, "delete ") || bytes.Contains(key, []byte(`"payload"`)) {
			return
		}
		if id := member(key, "id"); id != nil && !spells(id, got) || !bytes.Contains(key, []byte("{")) && !spells(key, got) {
			t.Fatalf("it gives %s", got)
		}
	})
}

// FuzzFraming holds Confluent's framing of one schema against a decoder written out by hand.
func FuzzFraming(f *testing.F) {
	registry := srfake.New()
	f.Cleanup(registry.Close)
	registry.SeedSchema("t-value", 1, 1, sr.Schema{Schema: `{"type":"record","name":"R","fields":[{"name":"id","type":"long"}]}`})
	for _, seed := range []string{"\x00\x00\x00\x00\x01\x0e", "\x00\x00\x00\x00\x01\x0e\x00", "\x00\x00\x00\x00\x01\x80", "\x00\x00\x00\x00\x02\x0e", "\x01\x00\x00\x00\x01\x0e", "\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		options, want := Options{Registry: registry.URL()}, "bad"
		datum, framed := bytes.CutPrefix(data, []byte{0, 0, 0, 0, 1})
		if id, size := binary.Varint(datum); framed && size > 0 && size == len(datum) {
			want = fmt.Sprint("put ", id)
		}
		if got := rowOf(t, options, "id long", Message{Value: append([]byte{}, data...)}); got != want && !strings.HasPrefix(got, want+" ") {
			t.Fatalf("got %s, want %s", got, want)
		}
		want = strings.Replace(want, "put", "delete", 1)
		if got := rowOf(t, options, "id long", Message{Key: data}); isFramed(data) && got != want && !strings.HasPrefix(got, want+" ") {
			t.Fatalf("as a key, got %s, want %s", got, want)
		}
	})
}

// FuzzPosition checks that a checkpoint is refused, or has the offsets that it spells and is stored as it was read.
func FuzzPosition(f *testing.F) {
	f.Add([]byte(`{"topic_id":"a","offsets":{"0":12,"1":0},"epochs":{"0":3},"finished":[1]}`))
	for _, offsets := range []string{`{}`, `null`, `{"0":null}`, `{"0":-1}`, `{"0":1,"00":2}`, `{"0":1.5}`, `{"0":1},"epochs":{"1":0}`} {
		f.Add([]byte(`{"offsets":` + offsets + `}`))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		at, err := parsePosition(&commit.Checkpoint{Value: value})
		if err != nil {
			if !errors.Is(err, fault.BadInput) {
				t.Fatal(err)
			}
			return
		}
		var written struct{ Offsets map[string]json.RawMessage }
		if err := json.Unmarshal(value, &written); err != nil {
			t.Fatal(err)
		}
		for name, text := range written.Offsets {
			if offset := at.Offsets[int32(testkit.Must(strconv.Atoi(name)))]; offset < 0 || offset != testkit.Must(strconv.ParseInt(string(text), 10, 64)) {
				t.Fatalf("partition %s at %s is read as %d", name, text, offset)
			}
		}
		stored := testkit.Must(json.Marshal(at))
		again := testkit.Must(parsePosition(&commit.Checkpoint{Value: stored}))
		if !reflect.DeepEqual(again.Offsets, at.Offsets) || !bytes.Equal(testkit.Must(json.Marshal(again)), stored) {
			t.Fatalf("%s is read as %+v", stored, again)
		}
	})
}
