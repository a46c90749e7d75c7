package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/option"
)

func newRoot(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "loader",
		Short: "Load data into Iceberg and PostgreSQL tables, exactly once",
		Long: `Load data into Iceberg and PostgreSQL tables, exactly once.

With no settings everything lives in ./lake. Each setting is a flag, a LAKELOAD_*
variable or a key of lakeload.yaml, in that order of precedence.

Exit status: 0 done, 1 failed with nothing changed, 2 wrong usage, 3 outcome not
yet known, 4 some tables of a sync or a mirror failed.`,
		Example: `  loader load orders.csv --table shop.orders
  loader scan shop.orders --limit 10`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetUsageFunc(printUsage)

	flags := root.PersistentFlags()
	flags.SortFlags = false
	flags.BoolVar(&a.json, "json", false, "print one JSON object, also on failure")
	flags.BoolVarP(&a.quiet, "quiet", "q", false, "show no progress")
	flags.StringVar(&a.configPath, "config", "", "`FILE` of settings and syncs (default ./lakeload.yaml)")
	a.flags, a.settings = flags, addOptions(flags, option.Setting)
	root.AddCommand(
		newLoad(a),
		newMirror(a),
		newScan(a),
		newStream(a),
		newTable(a),
		newCheckpoint(a),
		newTopic(a),
		newSync(a),
		newServe(a),
		newGC(a),
		newVersion(a),
	)
	return root
}

// action makes a command's RunE. Errors from before it runs are mistakes in the command line.
func (a *app) action(run func(cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := refuseEmpty(cmd); err != nil {
			return err
		}
		a.started = true
		return run(cmd, args)
	}
}

// withClient is action for a command that needs the engine.
func (a *app) withClient(run func(cmd *cobra.Command, client *engine.Client, args []string) error) func(*cobra.Command, []string) error {
	return a.action(func(cmd *cobra.Command, args []string) error {
		client, err := a.client()
		if err != nil {
			return err
		}
		return run(cmd, client, args)
	})
}

// parent makes a command that only holds others. Cobra would answer a mistyped one with the help and status 0.
func parent(use, short, example string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Example: example, RunE: func(cmd *cobra.Command, args []string) error {
		var names []string
		for _, child := range children {
			names = append(names, child.Name())
		}
		if len(args) > 0 {
			return fmt.Errorf("%s has no command %q, only %s", cmd.CommandPath(), args[0], strings.Join(names, ", "))
		}
		return fmt.Errorf("%s needs a command: %s", cmd.CommandPath(), strings.Join(names, ", "))
	}}
	cmd.AddCommand(children...)
	return cmd
}

// takes accepts exactly the named arguments, and says which are missing.
func takes(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names):
			return fmt.Errorf("%s needs %s", cmd.CommandPath(), strings.Join(names[len(args):], " "))
		case len(args) > len(names):
			return fmt.Errorf("%s got more arguments than it takes", cmd.CommandPath())
		}
		return nil
	}
}
