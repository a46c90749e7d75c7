package load

import (
	"bytes"
	"testing"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/options"
)

func TestOptionsThatTheFirstReleaseLacksBelongToALabelAndItsStream(t *testing.T) {
	ctx, client := t.Context(), testkit.Must(engine.Open(engine.Config{Lake: t.TempDir()}))
	defer client.Close()
	plain, sources := options.Of(t, "table=a.b", "schema=id long", "label=load"), []string{testkit.WriteFile(t, t.TempDir(), "a.csv", "id\n1\n")}
	testkit.Check(t, Run(ctx, client, Options{Sources: sources, Given: plain}, &Observer{}).Err())
	for _, text := range []string{
		"quote=none", "escape=^", "comment=#", "header-rows=1", "repeated-header=keep", "skip-footer=0", "records=data", "sheet=One",
		"repeated-hour=later", "epoch=at=ms", "exclude-files=*.txt", "on-bad-file=skip",
	} {
		t.Run(text, func(t *testing.T) {
			added := options.Of(t, text)
			testkit.WantError(t, Run(ctx, client, Options{Sources: sources, Given: added.Over(plain)}, &Observer{}).Err(), fault.LabelConflict)
			if added.Where(func(o *option.Option) bool { return o.Stage == option.Read }).IsZero() {
				return
			}
			without := options.Of(t, "table=a.c", "schema=id long, at timestamptz", "label="+text)
			id := testkit.Must(CreateStream(ctx, client, added.Over(without))).ID()
			stream := testkit.Must(client.AttachStream(ctx, id))
			slot := testkit.Must(HoldSlot(ctx, client, stream, 0, false, &Observer{}))
			defer slot.Close()
			testkit.Equal(t, "a slot's defaults", slot.defaults.Where(func(*option.Option) bool { return true }), added)
			if definition := testkit.Must(stream.Record(ctx)).Definition; !bytes.HasPrefix(definition, []byte(`{"format_version":2,`)) {
				t.Errorf("the first release would take the stream: %.40s", definition)
			}
			_, err := CreateStream(ctx, client, without)
			testkit.WantError(t, err, fault.LabelConflict)
		})
	}
}
