//go:build unix

// Package release gets Lakeload in each of the ways that users do, from local copies, and runs the first examples.
//
// Every build has the flags of `make build`, so they all share its compiled packages. Without those, the first takes minutes.
package release

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit/manual"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

const version = "v1.2.3"

// run runs a script and returns all that it printed.
func run(t *testing.T, folder string, env []string, script string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "/bin/sh", "-ec", script)
	command.Dir, command.Env = folder, env
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

// runsTheREADME runs the README's load in a folder that has the examples, with nothing on the PATH but the program.
func runsTheREADME(t *testing.T, folder, programFolder string) {
	t.Helper()
	env := []string{"PATH=" + programFolder, "AWS_EC2_METADATA_DISABLED=true"}
	load := strings.ReplaceAll(manual.Read(t, "README.md").Find(t, " load examples/"), "go run ./cmd/loader", "loader")
	contains(t, run(t, folder, env, load), "5 inserted", "Spirit level")
	contains(t, run(t, folder, env, "loader version"), "loader "+version+",")
}

// publish returns a git repository of the checkout as it is now, tagged with the version.
func publish(t *testing.T) string {
	repository, root := t.TempDir(), services.Root(t)
	services.WatchSource(root)
	run(t, root, []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_DIR=" + repository,
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com",
	}, "git init -q --bare; export GIT_WORK_TREE=.; git add -A; git commit -qm release; git tag "+version)
	return repository
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%.2000s", want, text)
		}
	}
}
