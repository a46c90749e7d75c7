// Package mutation shows that the tests of the promise can fail: it takes out one safeguard at a time, and requires a
// test to notice. The change reaches only the compiler, through an overlay, so the checkout stays as it is.
package mutation

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
)

var mutate = flag.Bool("mutate", false, "build and test every mutant, which takes minutes")

const root = "../.."

// mutant is the source with one safeguard taken out.
type mutant struct {
	name string
	// In file, old must occur once, and becomes new.
	file, old, new string
	caughtBy       check
	// saying is a part of the failure, which shows that the test failed for the right reason.
	saying string
}

// check is a test, with the folder of its package and any flags.
type check struct{ folder, test, flags string }

// source returns the mutant's file as it is changed.
func (m mutant) source(t *testing.T) string {
	t.Helper()
	original := testkit.ReadFile(t, filepath.Join(root, m.file))
	if count := strings.Count(string(original), m.old); count != 1 {
		t.Fatalf("%s has this %d times, not once, so the mutant %q must follow the code:\n%s", m.file, count, m.name, m.old)
	}
	return strings.Replace(string(original), m.old, m.new, 1)
}

// overlay returns the path of a file for go's flag of that name.
func (m mutant) overlay(t *testing.T) string {
	original, err := filepath.Abs(filepath.Join(root, m.file))
	testkit.Check(t, err)
	folder := t.TempDir()
	changed, overlay := filepath.Join(folder, "mutant.go"), filepath.Join(folder, "overlay.json")
	text, err := json.Marshal(map[string]any{"Replace": map[string]string{original: changed}})
	testkit.Check(t, err)
	testkit.Check(t, os.WriteFile(changed, []byte(m.source(t)), 0o644))
	testkit.Check(t, os.WriteFile(overlay, text, 0o644))
	return overlay
}

// run returns the test's output. The flags for go are in the environment, so they also reach a program that the test builds.
func (c check) run(t *testing.T, goFlags string) string {
	args := append([]string{"test", "./" + c.folder, "-vet=off", "-count=1", "-v", "-failfast", "-run", "^" + c.test + "$"}, strings.Fields(c.flags)...)
	command := exec.CommandContext(t.Context(), "go", args...)
	command.Dir, command.Env = root, append(os.Environ(), "GOFLAGS="+os.Getenv("GOFLAGS")+" "+goFlags)
	output, _ := command.CombinedOutput() // Only the output tells a failed test from a failed build.
	return string(output)
}

func (c check) ended(verdict, output string) bool {
	name, _, _ := strings.Cut(c.test, "/")
	return strings.Contains(output, "--- "+verdict+": "+name+" ")
}

func TestEveryMutantStillFitsTheCode(t *testing.T) {
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) { m.source(t) })
	}
}

func TestEveryMutantIsCaught(t *testing.T) {
	if !*mutate {
		t.Skip("run: make mutate")
	}
	passes := map[check]bool{}
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			if !passes[m.caughtBy] {
				if output := m.caughtBy.run(t, ""); !m.caughtBy.ended("PASS", output) {
					t.Fatalf("%s does not pass on the code as it is:\n%s", m.caughtBy.test, output)
				}
				passes[m.caughtBy] = true
			}
			output := m.caughtBy.run(t, "-overlay="+m.overlay(t))
			switch {
			case m.caughtBy.ended("PASS", output):
				t.Fatalf("%s passes without the safeguard", m.caughtBy.test)
			case !m.caughtBy.ended("FAIL", output):
				t.Fatalf("the mutant does not build, or its test does not end:\n%s", output)
			}
			for line := range strings.Lines(output) {
				if strings.Contains(line, m.saying) {
					t.Logf("%s: %.200s", m.caughtBy.test, strings.TrimSpace(line))
					return
				}
			}
			t.Fatalf("%s fails, but without saying %q:\n%s", m.caughtBy.test, m.saying, output)
		})
	}
}
