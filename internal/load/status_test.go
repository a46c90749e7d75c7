package load

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/options"
)

func TestTheStatusOfALoadSaysWhetherItRunsAndWhetherItCanBeResumed(t *testing.T) {
	for label, want := range map[string]string{"": "cannot be resumed", "night-7": "again to resume it"} {
		ctx, folder := t.Context(), t.TempDir()
		job := Options{Sources: []string{filepath.Join(folder, "a.csv")}, Given: options.Of(t, "table=shop.orders").With("label", label)}
		testkit.Check(t, os.WriteFile(job.Sources[0], []byte("id\n1\n"), 0o600))
		client, err := engine.Open(engine.Config{Lake: filepath.Join(folder, "lake")})
		testkit.Check(t, err)
		next := func() string {
			streams, err := client.Streams(ctx, engine.StreamFilter{})
			testkit.Check(t, err)
			return streams[0].Next
		}
		var running, stopped string
		Run(ctx, client, job, &Observer{OnStep: func(step string) {
			if step != "committing" {
				return
			}
			running = next()
			// To the store, a load that has not renewed its claim for an hour has died. A renewal may come in between.
			store, err := client.Store(ctx, false)
			testkit.Check(t, err)
			for try := 0; try < 5 && (stopped == "" || stopped == running); try++ {
				testkit.Check(t, store.ShiftClock(ctx, time.Hour))
				stopped = next()
			}
		}})
		if testkit.Check(t, client.Close()); running != "its load is running" || !strings.Contains(stopped, want) {
			t.Errorf("with the label %q: %q, and then %q", label, running, stopped)
		}
	}
}
