package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// headingKey annotates a flag with the heading under which the help lists it.
const headingKey = "heading"

func printUsage(cmd *cobra.Command) error {
	out := cmd.OutOrStdout()
	if cmd.HasAvailableSubCommands() {
		fmt.Fprintf(out, "Usage:\n  %s COMMAND\n\nCommands:\n", cmd.CommandPath())
		for _, child := range cmd.Commands() {
			if child.IsAvailableCommand() {
				fmt.Fprintf(out, "  %-12s%s\n", child.Name(), child.Short)
			}
		}
	} else {
		fmt.Fprintf(out, "Usage:\n  %s\n", cmd.UseLine())
	}
	if cmd.HasExample() {
		fmt.Fprintf(out, "\nExamples:\n%s\n", cmd.Example)
	}
	var headings []string
	groups := map[string]*pflag.FlagSet{}
	list := func(fallback string) func(*pflag.Flag) {
		return func(flag *pflag.Flag) {
			heading := append(flag.Annotations[headingKey], fallback)[0]
			if flag.Name == "help" {
				return
			}
			if !slices.Contains(headings, heading) {
				headings, groups[heading] = append(headings, heading), &pflag.FlagSet{}
			}
			groups[heading].AddFlag(flag)
		}
	}
	cmd.LocalFlags().VisitAll(list("Flags"))
	cmd.InheritedFlags().VisitAll(list("Settings"))
	for _, heading := range headings {
		fmt.Fprintf(out, "\n%s:\n%s", heading, groups[heading].FlagUsagesWrapped(120))
	}
	return nil
}

// onOneLine rewords the list of similar commands that cobra adds to the error for an unknown one.
func onOneLine(err error) string {
	mistake, similar, found := strings.Cut(err.Error(), "\n\nDid you mean this?\n")
	if !found {
		return mistake
	}
	return mistake + "; did you mean " + strings.Join(strings.Fields(similar), " or ") + "?"
}
