package main

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"

	"github.com/lakeload/lakeload/internal/testkit/services"
)

func TestMain(m *testing.M) {
	testscript.Main(services.Managed{M: m}, map[string]func(){"loader": main})
}

// TestScripts runs the program as real processes, by the scripts in testdata.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("AWS_EC2_METADATA_DISABLED", "true")
			// The race detector would otherwise wait a second at each exit.
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "keep": keep, "datafiles": dataFiles, "repeat": repeat},
	})
}

// exits STATUS ARGUMENT... runs loader and checks its exit status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	if exit, ok := errors.AsType[*exec.ExitError](ts.Exec("loader", args[1:]...)); ok {
		status = exit.ExitCode()
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// keep NAME puts the last command's output in a variable.
func keep(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
}

// repeat FILE HEADER N LINE [LAST] writes a file with a line N times. The header may have Go's escapes.
func repeat(ts *testscript.TestScript, _ bool, args []string) {
	header, err := strconv.Unquote(`"` + args[1] + `"`)
	ts.Check(err)
	count, err := strconv.Atoi(args[2])
	ts.Check(err)
	content := header + "\n" + strings.Repeat(args[3]+"\n", count) + strings.Join(args[4:], "\n")
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(content), 0o644))
}

// datafiles N checks how many Parquet files, whole or begun, the lake holds.
func dataFiles(ts *testscript.TestScript, _ bool, args []string) {
	var found []string
	ts.Check(filepath.WalkDir(ts.MkAbs("lake"), func(path string, _ fs.DirEntry, err error) error {
		if strings.Contains(filepath.Base(path), ".parquet") {
			found = append(found, path)
		}
		return err
	}))
	if strconv.Itoa(len(found)) != args[0] {
		ts.Fatalf("the lake holds %q, want %s files", found, args[0])
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(newRoot(&app{}))
}
