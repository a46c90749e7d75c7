//go:build unix

package release

import (
	"bytes"
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

// makeRelease builds the archive of this machine's platform from a checkout, and returns the folder that holds it.
func makeRelease(t *testing.T, checkout string, env ...string) string {
	dist := t.TempDir()
	run(t, checkout, append(os.Environ(), env...), fmt.Sprintf("make release VERSION=%s SOURCE_DATE_EPOCH=1798200000 PLATFORMS=%s/%s DIST='%s'",
		version, runtime.GOOS, runtime.GOARCH, dist))
	return dist
}

func TestTheArchive(t *testing.T) {
	t.Parallel()
	services.Need(t, "make", "git")
	repository, checkout := publish(t), t.TempDir()
	run(t, checkout, os.Environ(), fmt.Sprintf("git clone -q '%s' .", repository))
	dist, name := makeRelease(t, checkout), fmt.Sprintf("lakeload_%s_%s_%s", version, runtime.GOOS, runtime.GOARCH)
	archive := testkit.ReadFile(t, filepath.Join(dist, name+".tar.gz"))
	if sums, want := testkit.ReadFile(t, filepath.Join(dist, "SHA256SUMS")), fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(archive), name); string(sums) != want {
		t.Errorf("SHA256SUMS has %q, want %q", sums, want)
	}
	run(t, dist, os.Environ(), "tar -xzf "+name+".tar.gz")
	unpacked := filepath.Join(dist, name)

	t.Run("runs the README's load", func(t *testing.T) { runsTheREADME(t, unpacked, unpacked) })

	t.Run("has the licences", func(t *testing.T) {
		contains(t, string(testkit.ReadFile(t, filepath.Join(unpacked, "LICENSE"))), "Apache License")
		contains(t, string(testkit.ReadFile(t, filepath.Join(unpacked, "THIRD_PARTY_NOTICES"))), "github.com/apache/arrow-go/v18: NOTICE", "modernc.org/sqlite: LICENSE")
	})

	t.Run("is static", func(t *testing.T) {
		if runtime.GOOS != "linux" {
			t.Skip("other systems have no static programs")
		}
		program, err := elf.Open(filepath.Join(unpacked, "loader"))
		testkit.Check(t, err)
		defer program.Close()
		if slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP || p.Type == elf.PT_DYNAMIC }) {
			t.Error("the program needs a dynamic linker")
		}
	})

	t.Run("is reproducible", func(t *testing.T) {
		clone := t.TempDir()
		run(t, clone, os.Environ(), fmt.Sprintf("umask 077; git clone -q '%s' .; echo private >examples/untracked.csv", repository))
		if again := testkit.ReadFile(t, filepath.Join(makeRelease(t, clone, "TZ=Asia/Tokyo"), name+".tar.gz")); !bytes.Equal(archive, again) {
			t.Error("a clone in another folder, with other file times and modes, another zone and an untracked file, gave another archive")
		}
	})
}
