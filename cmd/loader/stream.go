package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/statemachine"
)

func newStream(a *app) *cobra.Command {
	return parent("stream", "Load from many processes: each writes a slot, and one commits",
		`  id=$(loader stream create --table shop.orders --writers 2)
  loader stream write "$id" --slot 0 east.csv
  loader stream write "$id" --slot 1 west.csv
  loader stream commit "$id"`,
		newStreamCreate(a), newStreamWrite(a), newStreamSeal(a), newStreamCommit(a),
		newStreamCancel(a), newStreamRetry(a), newStreamStatus(a), newStreamList(a))
}

// streamState is the least that a stream command prints with --json.
type streamState struct {
	StreamID string             `json:"stream_id"`
	State    statemachine.State `json:"state"`
	Slot     *engine.SlotStatus `json:"slot,omitempty"`
	Status   load.Status        `json:"status,omitempty"`
	Error    *fault.Error       `json:"error,omitempty"`
}

// printState prints where a stream stands after a command that ended with err, and returns err.
func (a *app) printState(ctx context.Context, stream *engine.Stream, slot *engine.SlotStatus, err error, text func(statemachine.State) string) error {
	record, readErr := stream.Record(context.WithoutCancel(ctx))
	state := streamState{StreamID: stream.ID(), State: record.State, Slot: slot}
	if err == nil {
		err = readErr
	}
	if err != nil {
		state.Status, state.Error = load.StatusOf(err), load.Explain(err)
	}
	return errors.Join(err, a.print(state, func(out io.Writer) {
		if err == nil {
			fmt.Fprintln(out, text(record.State))
		}
	}))
}

// onStream completes a command whose first argument is a stream's id, for which --label with --table may stand.
// run gets the other arguments, of which there are none unless takesMore.
func (a *app) onStream(cmd *cobra.Command, takesMore bool, run func(ctx context.Context, stream *engine.Stream, more []string) error) *cobra.Command {
	var table, label string
	cmd.Flags().StringVar(&label, "label", "", "find the stream by this `TEXT` and --table, in place of its ID")
	cmd.Flags().StringVarP(&table, "table", "t", "", "the table, as `NS.NAME`, that goes with --label")
	cmd.RunE = a.withClient(func(cmd *cobra.Command, client *engine.Client, args []string) (err error) {
		id := ""
		if label == "" && len(args) > 0 {
			id, args = args[0], args[1:]
		}
		if (label == "") == (id == "") || label != "" && table == "" || len(args) > 0 && !takesMore {
			return fault.New(fault.Usage, "name the stream by its ID, or by --label with --table").WithHint("see: %s --help", cmd.CommandPath())
		}
		var stream *engine.Stream
		if label != "" {
			stream, err = client.AttachLabel(cmd.Context(), table, label)
		} else {
			stream, err = client.AttachStream(cmd.Context(), id)
		}
		if err != nil {
			return err
		}
		return run(cmd.Context(), stream, args)
	})
	return cmd
}

// onCommit is onStream for a command that commits. An earlier one may have submitted the stream, so a store that
// does not answer leaves the outcome unknown.
func (a *app) onCommit(cmd *cobra.Command, run func(context.Context, *engine.Stream) error) *cobra.Command {
	attachAndRun := a.onStream(cmd, false, func(ctx context.Context, stream *engine.Stream, _ []string) error { return run(ctx, stream) }).RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := attachAndRun(cmd, args)
		if a.printed {
			return err
		}
		return unknownIfUnanswered(err)
	}
	return cmd
}

func unknownIfUnanswered(err error) error {
	if err == nil {
		return nil
	}
	cause := load.Explain(err)
	if cause.Code != fault.Unavailable && cause.Code != fault.Interrupted {
		return err
	}
	return fault.New(fault.OutcomeUnknown, "the stream may or may not have committed: %s", cause.Message).At(cause.Location).
		WithHint("run this command again to find out; loading the input again could add its rows twice")
}

func newStreamCreate(a *app) *cobra.Command {
	var given *option.Set
	cmd := &cobra.Command{
		Use:   "create --table NS.NAME",
		Short: "Create a stream and print its id",
		Long: `Create a stream and print its id. The table must exist, or --schema must describe it.
With --label, running this again prints the same id. Flags about reading become
the defaults of 'stream write', and flags about the commit those of 'stream commit'.`,
		Example: `  loader stream create --table shop.orders --writers 8 --label orders-2026-12-25
  loader stream create --table shop.orders --mode upsert --key order_id`,
		Args: takes(),
		RunE: a.withClient(func(cmd *cobra.Command, client *engine.Client, _ []string) error {
			stream, err := load.CreateStream(cmd.Context(), client, *given)
			if errors.Is(err, fault.AlreadyCommitted) {
				a.note("%s", err)
				err = nil
			}
			if stream == nil {
				return err
			}
			return a.printState(cmd.Context(), stream, nil, err, func(statemachine.State) string { return stream.ID() })
		}),
	}
	given = addOptions(cmd.Flags(), option.Stream|option.Shared|option.Commit|option.Read)
	return cmd
}

func newStreamWrite(a *app) *cobra.Command {
	var slot int
	cmd := &cobra.Command{
		Use:   "write ID --slot N SOURCE...",
		Short: "Stage files as one slot of a stream",
		Long: `Stage files as one slot of a stream. Nobody sees the rows before the commit.
Running it again replaces an unfinished try, and leaves a finished slot as it is.`,
		Example: `  loader stream write "$id" --slot 3 part-3.parquet
  loader stream write --table shop.orders --label orders-2026-12-25 --slot 0 - < part-0.csv`,
	}
	cmd.Flags().IntVar(&slot, "slot", 0, "the slot's number, `N`, from 0")
	_ = cmd.MarkFlagRequired("slot")
	given := addOptions(cmd.Flags(), option.Write|option.Read)
	return a.onStream(cmd, true, func(ctx context.Context, stream *engine.Stream, sources []string) error {
		observer, stop := a.watch()
		err := load.WriteSlot(ctx, a.opened, stream, slot, load.Options{Sources: sources, Given: *given, Stdin: a.stdin}, observer)
		stop()
		if errors.Is(err, fault.SlotFinished) {
			a.note("slot %d is finished already, and stays as it is; --replace would write it again", slot)
			err = nil
		}
		var written *engine.SlotStatus
		if err == nil {
			written, err = stream.Slot(ctx, slot)
		}
		return a.printState(ctx, stream, written, err, func(statemachine.State) string {
			return fmt.Sprintf("slot %d of stream %s is finished, with %s", slot, stream.ID(), count(written.Rows, "row"))
		})
	})
}

func isNow(stream *engine.Stream) func(statemachine.State) string {
	return func(state statemachine.State) string { return fmt.Sprintf("stream %s is %s", stream.ID(), state) }
}

func newStreamSeal(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "seal ID", Short: "Freeze a stream's list of files, without committing", Example: `  loader stream seal "$id"`}
	return a.onStream(cmd, false, func(ctx context.Context, stream *engine.Stream, _ []string) error {
		return a.printState(ctx, stream, nil, stream.Seal(ctx), isNow(stream))
	})
}

func newStreamCancel(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cancel ID",
		Short: "Stop a stream from committing",
		Long: `Stop a stream from committing, and print the state that it then has. A commit that is
under way is stopped if it still can be; one that has applied stays. A failed
stream stays failed, and is no longer shown as a problem.`,
		Example: `  loader stream cancel "$id"`,
	}
	return a.onStream(cmd, false, func(ctx context.Context, stream *engine.Stream, _ []string) error {
		state, err := stream.Cancel(ctx, "cancelled by a user")
		if err == nil && state == statemachine.CommitSuccess {
			a.note("it had committed already, and a cancel does not undo that")
		}
		return a.printState(ctx, stream, nil, err, isNow(stream))
	})
}

func (a *app) commit(ctx context.Context, stream *engine.Stream, given option.Set) error {
	observer, stop := a.watch()
	report := load.Commit(ctx, stream, given, observer)
	stop()
	return a.printReport(report)
}

func newStreamCommit(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "commit ID",
		Short: "Make a stream's rows visible, all at once",
		Long: `Make a stream's rows visible, all at once. It is safe to run again, from any machine:
it finishes a commit that was cut off, or prints the same result.`,
		Example: `  loader stream commit "$id"
  loader stream commit --table shop.orders --label orders-2026-12-25 --max-delete 10%`,
	}
	given := addOptions(cmd.Flags(), option.Commit)
	return a.onCommit(cmd, func(ctx context.Context, stream *engine.Stream) error { return a.commit(ctx, stream, *given) })
}

func newStreamRetry(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retry ID",
		Short: "Commit a failed stream's files again, without staging them again",
		Long: `Commit a failed stream's files again, once the cause is mended. A new stream adopts
the files, the label and the options. They are kept for 48 hours after the failure.
It fails as overtaken if a later load has committed the same keys, range or source.`,
		Example: `  loader stream retry "$id"
  loader stream retry "$id" --max-delete 50%`,
	}
	given := addOptions(cmd.Flags(), option.Commit|option.Retry)
	return a.onCommit(cmd, func(ctx context.Context, failed *engine.Stream) error {
		if err := a.opened.CheckCommit(*given); err != nil {
			return err
		}
		retry, err := failed.Retry(ctx)
		if err != nil {
			return a.printState(ctx, failed, nil, unknownIfUnanswered(err), nil)
		}
		return a.commit(ctx, retry, *given)
	})
}
