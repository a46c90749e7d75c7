package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/pflag"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/option/settings"
)

// The exit statuses.
const (
	exitDone       = 0
	exitFailed     = 1
	exitUsage      = 2
	exitUnknown    = 3
	exitSomeFailed = 4
)

// app is one run of the program.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer

	json       bool
	quiet      bool
	configPath string
	// flags are those of every command. settings has their options and, once the client is open, those from elsewhere.
	flags    *pflag.FlagSet
	settings *option.Set

	// started says that the command line was understood. printed says that the one JSON object is out.
	started, printed bool
	file             *settings.File
	opened           *engine.Client
}

// exitError ends the program with a status of its own.
type exitError struct {
	status int
	error
}

func (e exitError) Unwrap() error { return e.error }

func execute(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, stdout: stdout, stderr: stderr}
	root := newRoot(a)
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	if a.opened != nil {
		// Whatever the command did is durable by now, and must not be reported as a failure.
		_ = a.opened.Close()
	}
	if err == nil {
		return exitDone
	}
	if !a.started {
		// Parsing stops at the first mistake, perhaps before --json.
		a.json = a.json || slices.Contains(args, "--json")
		// pflag's words around an option's own error would repeat the value.
		mistake, isOurs := errors.AsType[*fault.Error](err)
		if !isOurs {
			mistake = fault.New(fault.Usage, "%s", onOneLine(err))
		}
		if slices.ContainsFunc(args, func(arg string) bool { return fault.Reveals(mistake.Error(), arg) }) {
			mistake = fault.New(fault.Usage, "an address stands where none belongs, or the flag before it is mistyped")
		}
		err = mistake.WithHint("%s", cmp.Or(mistake.Hint, "see: "+command.CommandPath()+" --help"))
	}
	a.printError(err)
	return exitStatus(err)
}

func exitStatus(err error) int {
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.status
	}
	switch {
	case load.StatusOf(err) == load.Unknown:
		return exitUnknown
	case fault.From(err).Code == fault.Usage:
		return exitUsage
	default:
		return exitFailed
	}
}

func (a *app) printError(err error) {
	explained := a.explain(err)
	if a.json && !a.printed {
		_ = a.print(map[string]any{"status": load.StatusOf(err), "error": explained}, nil)
	}
	if explained.Location != "" {
		fmt.Fprintf(a.stderr, "error: %s: %s\n", printable(explained.Location), printableLines(explained.Message))
	} else {
		fmt.Fprintf(a.stderr, "error: %s\n", printableLines(explained.Message))
	}
	if explained.Hint != "" {
		fmt.Fprintf(a.stderr, "hint: %s\n", printable(explained.Hint))
	}
}

// print writes a command's result: value with --json, and otherwise what text writes.
func (a *app) print(value any, text func(io.Writer)) error {
	a.printed = true
	if !a.json {
		text(a.stdout)
		return nil
	}
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// printDone is print for a change that was made, which lost output must not turn into status 1.
func (a *app) printDone(value any, text func(io.Writer)) error {
	if err := a.print(value, text); err != nil {
		a.note("done, but the result could not be printed: %v", err)
	}
	return nil
}

func (a *app) note(format string, args ...any) {
	fmt.Fprintf(a.stderr, "note: %s\n", printable(fmt.Sprintf(format, args...)))
}

func (a *app) configFile() (file *settings.File, err error) {
	if a.file == nil {
		a.file, err = settings.ReadFile(a.configPath)
	}
	return a.file, err
}

// client opens the engine with the settings from flags, variables and the file.
func (a *app) client() (*engine.Client, error) {
	if a.opened != nil {
		return a.opened, nil
	}
	file, err := a.configFile()
	if err != nil {
		return nil, err
	}
	if *a.settings, err = settings.Resolve(*a.settings, file); err != nil {
		return nil, err
	}
	if a.opened, err = engine.Open(option.Into[engine.Config](*a.settings)); err != nil {
		return nil, err
	}
	tuneCollector(a.opened.Limits().Memory)
	return a.opened, nil
}
