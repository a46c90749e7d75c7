package services

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/testkit"
)

// Command is one run of the program. It is killed when the test ends, or if it hangs.
type Command struct {
	*exec.Cmd
	// Out and ErrOut are what it has printed. Read them only once it has ended.
	Out, ErrOut bytes.Buffer
	// Ended is closed when it has.
	Ended chan struct{}

	t testing.TB
}

// LoaderCommand prepares a run in a folder, with these variables and none of the user's settings.
func LoaderCommand(t testing.TB, folder string, env []string, args ...string) *Command {
	t.Helper()
	path := Loader(t)
	ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
	t.Cleanup(cancel)
	c := &Command{Cmd: exec.CommandContext(ctx, path, args...), Ended: make(chan struct{}), t: t}
	c.Dir, c.Stdout, c.Stderr = folder, &c.Out, &c.ErrOut
	c.Env = append([]string{"PATH=" + os.Getenv("PATH"), "AWS_EC2_METADATA_DISABLED=true"}, env...)
	return c
}

// Start starts it.
func (c *Command) Start() {
	c.t.Helper()
	check(c.t, c.Cmd.Start())
	go func() {
		_ = c.Cmd.Wait() // The exit status says how it ended.
		close(c.Ended)
	}()
	c.t.Cleanup(c.Kill)
}

// Wait starts it if need be, and returns its exit status.
func (c *Command) Wait() int {
	c.t.Helper()
	if c.Process == nil {
		c.Start()
	}
	<-c.Ended
	return c.ProcessState.ExitCode()
}

// Peak waits for a started command, and returns the most resident memory that it had, in MiB. That is 0 where the system does not say.
func (c *Command) Peak() int {
	// The kernel's count for a child starts at its parent's size, so the peak is read while it runs.
	for peak := 0; ; {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.Process.Pid))
		_, rest, _ := strings.Cut(string(status), "VmHWM:")
		_, _ = fmt.Sscan(rest, &peak)
		select {
		case <-c.Ended:
			return peak >> 10
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// Kill returns when it has ended.
func (c *Command) Kill() {
	_ = c.Process.Kill() // It may have ended by itself.
	<-c.Ended
}
