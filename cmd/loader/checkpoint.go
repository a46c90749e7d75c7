package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/source/files"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

func newCheckpoint(a *app) *cobra.Command {
	return parent("checkpoint", "Show or change where a table's incremental loads go on",
		`  loader checkpoint show shop.orders
  loader checkpoint show shop.orders --checkpoint orders --json`,
		newCheckpointShow(a), newCheckpointSet(a), newCheckpointReset(a))
}

// shownCheckpoint is a checkpoint as --json prints it.
type shownCheckpoint struct {
	commit.Checkpoint
	Files []string `json:"files,omitempty"`
}

func newCheckpointShow(a *app) *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use: "show NS.NAME", Short: "Show a table's checkpoints", Example: "  loader checkpoint show shop.orders --json", Args: takes("NS.NAME"),
		RunE: a.withClient(func(cmd *cobra.Command, client *engine.Client, args []string) error {
			checkpoints, err := client.Checkpoints(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			shown := []shownCheckpoint{}
			for _, checkpoint := range checkpoints {
				if name != "" && name != checkpoint.Name {
					continue
				}
				loaded, err := files.Loaded(checkpoint)
				if err != nil {
					return err
				}
				shown = append(shown, shownCheckpoint{Checkpoint: checkpoint, Files: loaded})
			}
			if len(shown) == 0 {
				a.note("table %s has no such checkpoint", args[0])
			}
			return a.print(map[string]any{"table": args[0], "checkpoints": shown}, func(out io.Writer) { printCheckpoints(out, shown) })
		}),
	}
	cmd.Flags().StringVar(&name, "checkpoint", "", "show only the one with this `NAME`")
	return cmd
}

func printCheckpoints(out io.Writer, checkpoints []shownCheckpoint) {
	for i, checkpoint := range checkpoints {
		if i > 0 {
			fmt.Fprintln(out)
		}
		facts := grid{{"checkpoint", checkpoint.Name}, {"source", checkpoint.Source}, {"value", string(checkpoint.Value)}, {"version", checkpoint.Version}}
		if checkpoint.Stale {
			facts.add("stale", "the table was overwritten or rolled back since; load its source with --mode overwrite, or set it")
		}
		for _, file := range checkpoint.Files {
			facts.add("file", file)
		}
		facts.print(out)
	}
}

// moveCheckpoint changes the named checkpoint, or the table's only one.
func (a *app) moveCheckpoint(cmd *cobra.Command, client *engine.Client, table, name, source string, value json.RawMessage) error {
	checkpoints, err := client.Checkpoints(cmd.Context(), table)
	if err != nil {
		return err
	}
	var names []string
	for _, checkpoint := range checkpoints {
		names = append(names, checkpoint.Name)
	}
	switch {
	case name == "" && len(names) == 1:
		name = names[0]
	case name == "" && len(names) > 1:
		return fault.New(fault.Usage, "table %s has several checkpoints: %s", table, strings.Join(names, ", ")).WithHint("say which with --checkpoint")
	case value == nil && !slices.Contains(names, name):
		return fault.New(fault.NotFound, "table %s has no such checkpoint", table).WithHint("list them with: loader checkpoint show %s", shell.Join(table))
	case !slices.Contains(names, name) && (name == "" || source == ""):
		return fault.New(fault.Usage, "table %s has no such checkpoint", table).WithHint("to make one, give both --checkpoint and --source")
	}
	if err := checkFileTotals(checkpoints, name, source, value); err != nil {
		return err
	}
	result, err := client.MoveCheckpoint(cmd.Context(), table, name, source, value)
	report := load.NewReport(table, result, err)
	_ = a.print(report, func(out io.Writer) {
		switch {
		case err != nil:
		case value == nil:
			fmt.Fprintf(out, "removed checkpoint %s: the next load reads its whole source\n", printable(name))
		default:
			fmt.Fprintf(out, "checkpoint %s is now %s\n", printable(name), printable(string(value)))
		}
	})
	return err
}

// checkFileTotals refuses a value for a checkpoint of files that is not the sum of its list, which no load could read.
func checkFileTotals(checkpoints []commit.Checkpoint, name, source string, value json.RawMessage) error {
	var after commit.Checkpoint
	if index := slices.IndexFunc(checkpoints, func(c commit.Checkpoint) bool { return c.Name == name }); index >= 0 {
		after = checkpoints[index]
	}
	after.Source, after.Value = cmp.Or(source, after.Source), value
	if _, err := files.Loaded(after); err == nil || value == nil {
		return nil
	}
	return fault.New(fault.Usage, "checkpoint %q is a list of files, and can only be set to the value that it has", name).
		WithHint("to start again, load all the files with --mode overwrite")
}

func newCheckpointSet(a *app) *cobra.Command {
	var name, source string
	cmd := &cobra.Command{
		Use:   "set NS.NAME VALUE",
		Short: "Say where the next load goes on",
		Long: `Say where the next load goes on. VALUE is JSON of the form that 'checkpoint show' prints.
No row changes, so moving back loads rows again and moving on skips some.`,
		Example: `  loader checkpoint set shop.orders "$(loader checkpoint show shop.orders --json | jq -c '.checkpoints[0].value')"`,
		Args:    takes("NS.NAME", "VALUE"),
		RunE: a.withClient(func(cmd *cobra.Command, client *engine.Client, args []string) error {
			if fault.Mistyped(source) {
				return fault.New(fault.Usage, "--source is not a valid address").WithHint("write it as the checkpoint shows it")
			}
			return a.moveCheckpoint(cmd, client, args[0], name, fault.Redact(source), append(json.RawMessage{}, args[1]...))
		}),
	}
	cmd.Flags().StringVar(&name, "checkpoint", "", "its `NAME`, if the table has several or none")
	cmd.Flags().StringVar(&source, "source", "", "`ADDRESS` of its source, for a new checkpoint or a source that has moved")
	return cmd
}

func newCheckpointReset(a *app) *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use:   "reset NS.NAME",
		Short: "Remove a checkpoint, so that the next load reads its whole source",
		Long: `Remove a checkpoint, so that the next load reads its whole source. No row changes, so an
append then adds every row a second time. To start again, load with --mode overwrite instead.`,
		Example: "  loader checkpoint reset shop.prices",
		Args:    takes("NS.NAME"),
		RunE: a.withClient(func(cmd *cobra.Command, client *engine.Client, args []string) error {
			return a.moveCheckpoint(cmd, client, args[0], name, "", nil)
		}),
	}
	cmd.Flags().StringVar(&name, "checkpoint", "", "its `NAME`, if the table has several")
	return cmd
}
