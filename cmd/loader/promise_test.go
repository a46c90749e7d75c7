package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lakeload/lakeload/internal/testkit/promise"
)

func TestPromisedCommands(t *testing.T) {
	lines := []string{
		fmt.Sprint("exit status: done = ", exitDone),
		fmt.Sprint("exit status: failed = ", exitFailed),
		fmt.Sprint("exit status: wrong usage = ", exitUsage),
		fmt.Sprint("exit status: outcome unknown = ", exitUnknown),
		fmt.Sprint("exit status: some tables failed = ", exitSomeFailed),
	}
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		path := cmd.CommandPath()
		lines = append(lines, path)
		for _, alias := range cmd.Aliases {
			lines = append(lines, path+": alias "+alias)
		}
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s: --%s %s = %q %s", path, flag.Name, flag.Value.Type(), flag.DefValue, statedDefault(flag))))
			if flag.Shorthand != "" {
				lines = append(lines, fmt.Sprintf("%s: -%s is --%s", path, flag.Shorthand, flag.Name))
			}
		})
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	root := newRoot(&app{})
	root.InitDefaultCompletionCmd()
	visit(root)
	promise.Keep(t, "commands.txt", lines)
}

// statedDefault is the default of a flag that is left empty so that a stream's or the file's value can apply.
func statedDefault(flag *pflag.Flag) string {
	if _, rest, found := strings.Cut(flag.Usage, "(default "); found {
		value, _, _ := strings.Cut(rest, ")")
		return "(default " + value + ")"
	}
	return ""
}
