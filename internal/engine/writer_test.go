package engine

import (
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/disk"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/writer"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// hangingDisk calls hang once it has created a file in a stream's folder. No context can interrupt that, as on a real disk.
type hangingDisk struct {
	disk.FS
	hang func()
}

func (d hangingDisk) Create(path string) (disk.File, error) {
	if filepath.Base(filepath.Dir(filepath.Dir(path))) == "data" {
		defer d.hang()
	}
	return d.FS.Create(path)
}

func TestAWriteThatNothingCanInterruptIsLeftBehindAndCleansUpLater(t *testing.T) {
	hung, noteHung := context.WithCancel(t.Context())
	mended, mend := context.WithCancel(t.Context())
	defer mend()
	client := testkit.Must(Open(Config{Lake: t.TempDir(), Memory: resource.MinMemory, Disk: hangingDisk{disk.OrOS(nil), func() {
		noteHung()
		<-mended.Done()
	}}}))
	stream, _, err := client.CreateStream(t.Context(), TableState{}, StreamOptions{
		Table: "shop.noise", Operation: commit.Append, Schema: testkit.Must(schema.Parse("noise binary")),
	})
	testkit.Check(t, err)
	w := testkit.Must(stream.OpenWriter(t.Context(), 0, WriterOptions{}))
	var writing sync.WaitGroup
	var failure error
	writing.Go(func() {
		defer noteHung()
		random, noise := rand.NewChaCha8([32]byte{}), make([]byte, 256<<10)
		for failure == nil {
			_, _ = random.Read(noise)
			failure = w.Write(t.Context(), func(slot *writer.Slot) error {
				return slot.WriteRow(t.Context(), map[string]any{"noise": noise}, rows.Put)
			})
		}
	})
	<-hung.Done()
	folder := strings.TrimPrefix(stream.Spec().Folder, "file://")
	testkit.Equal(t, "the uploads", len(testkit.Must(os.ReadDir(folder))), 1)

	// Each of these would wait for ever if it waited for the Write.
	testkit.Must(stream.OpenWriter(t.Context(), 0, WriterOptions{}))
	testkit.WantError(t, w.Finish(t.Context()), fault.Fenced)
	testkit.Must(stream.Cancel(t.Context(), "it hangs"))
	w.Abort()
	stream.Close()
	testkit.Check(t, client.Close())

	mend()
	writing.Wait()
	testkit.WantError(t, failure, fault.Fenced)
	testkit.Eventually(t, "the upload is discarded", func() bool { return len(testkit.Must(os.ReadDir(folder))) == 0 })
}
