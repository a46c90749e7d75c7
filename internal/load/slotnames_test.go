package load

import (
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/options"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

func TestSlotsClaimTheirNames(t *testing.T) {
	for _, config := range []engine.Config{{Lake: t.TempDir()}, {Lake: t.TempDir(), Database: services.Postgres(t)}} {
		client := testkit.Must(engine.Open(config))
		defer client.Close()
		stream := testkit.Must(CreateStream(t.Context(), client, options.Of(t, "table=public.t", "schema=margin long", "writers=2")))
		defer stream.Close()
		write := func(slot int, input string, flags ...string) {
			given := Options{Sources: []string{"-"}, Stdin: strings.NewReader(input), Given: options.Of(t, flags...)}
			testkit.Check(t, WriteSlot(t.Context(), client, stream, slot, given, &Observer{}))
		}
		write(0, "Margin\n5000\n")
		write(1, "Margin %\n5\n")
		_, err := stream.Commit(t.Context(), options.Of(t), engine.WaitOptions{})
		testkit.WantError(t, err, fault.SchemaMismatch, "would both be")
		write(1, "Margin %\n5\n", "replace", "rename=Margin %=margin")
		testkit.Must(stream.Commit(t.Context(), options.Of(t), engine.WaitOptions{}))

		site := typesSite{t: t, client: client, table: "public.t"}
		site.load("Margin %;7 | | !would both be")
		testkit.Equal(t, "the table", site.read(), "margin long | 5;5000")
	}
}
