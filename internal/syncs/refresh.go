package syncs

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/option/settings"
)

// refreshSuffix ends the labels of a full refresh, so that an ordinary run with the same --label is another run.
const refreshSuffix = " (full refresh)"

// optionsOf returns what a run loads one of its entries with.
//
// A full refresh leaves what the entries would leave in an empty table. So a table's first entry replaces its rows, and
// the others follow it. Entries that all overwrite do that as they are, each in its own partitions.
func (r Run) optionsOf(sync *Sync, entry Entry) load.Options {
	if !r.FullRefresh {
		return entry.options
	}
	feeding := sync.feeding(entry.Table)
	refresh := load.Refresh{Force: r.Force}
	if slices.ContainsFunc(feeding, func(e Entry) bool { return e.operation() != commit.Overwrite }) {
		refresh.Follows = feeding[0].Source != entry.Source
		refresh.WholeTable = len(feeding) > 1 || sync.otherFeeding(entry.Table) != nil
	}
	return entry.options.ForRefresh(refresh)
}

// operationOf is empty for a result whose entry has left the file.
func (e *execution) operationOf(result TableResult) commit.Operation {
	at := slices.IndexFunc(e.sync.Entries, result.isFor)
	switch {
	case at < 0:
		return ""
	case e.run.FullRefresh && result.isFor(e.sync.feeding(result.Table)[0]):
		return commit.Overwrite
	default:
		return e.sync.Entries[at].operation()
	}
}

// feeding returns the sync's entries for a table.
func (s *Sync) feeding(table string) []Entry {
	return slices.DeleteFunc(slices.Clone(s.Entries), func(e Entry) bool { return e.Table != table })
}

// otherFeeding returns another sync of the file that has an entry for a table, or nil.
func (s *Sync) otherFeeding(table string) *Sync {
	for _, other := range s.inFile {
		if other != s && len(other.feeding(table)) > 0 {
			return other
		}
	}
	return nil
}

// Check returns the error that would keep a request from starting, and changes nothing. A full refresh is refused as a
// whole if it would remove rows that its sources cannot bring back.
func (r *Runner) Check(ctx context.Context, sync *Sync, request Request) error {
	run, err := r.newRun(sync, request, time.Time{})
	if err != nil || !request.FullRefresh || request.Force {
		return err
	}
	for _, result := range run.Tables {
		feeding := sync.feeding(result.Table)
		if feeding[0].mirror != nil {
			continue
		} else if len(feeding) > 1 {
			err = fault.New(fault.Refused, "%d entries of sync %s feed the table", len(feeding), sync.Name).
				WithHint("to empty it and load them all again from their start, add --force")
		} else if other := sync.otherFeeding(result.Table); other != nil {
			err = fault.New(fault.Refused, "sync %s feeds the table too, and a full refresh would remove those rows", other.Name).
				WithHint("to keep only the rows of sync %s, add --force", sync.Name)
		} else {
			err = load.CheckRefresh(ctx, r.Client, run.optionsOf(sync, feeding[0]))
		}
		// The table's load meets any other error again, and it stops no other table.
		if errors.Is(err, fault.Refused) {
			return fault.From(err).At("table " + result.Table)
		}
	}
	return context.Cause(ctx)
}

// offersOverwrite matches how a load's hints say to start again, which in a sync is not a matter of its mode.
var offersOverwrite = regexp.MustCompile(`with --mode overwrite( and the same --key)?`)

// explain words an entry's error for the file of syncs. It takes nil too.
func (s *Sync) explain(entry Entry, err *fault.Error) *fault.Error {
	if entry.mirror != nil && err != nil {
		return settings.Spelling.Error(s.offerMirrorRefresh(entry, err))
	}
	return settings.Spelling.Error(s.offerRefresh(entry.Table, err))
}

// offerRefresh returns an error whose hint names the full refresh as the way to start again. It takes nil too.
func (s *Sync) offerRefresh(table string, err *fault.Error) *fault.Error {
	if err == nil || err.Code == fault.Usage && err.Location == "" || !offersOverwrite.MatchString(err.Hint) {
		return err
	}
	hint := strings.ReplaceAll(err.Hint, "with --mode overwrite --evolve", "with --evolve in its entry and with --mode overwrite")
	return err.WithHint("%s", offersOverwrite.ReplaceAllLiteralString(hint, "with `"+s.command("sync", "run", s.Name, "--table", table, "--full-refresh")+"`"))
}

// needsRefresh reports whether starting again is the first way on that a failure's hint knows. A file that has changed
// can be put back, and the folder may no longer have all the others.
func (s *Sync) needsRefresh(result TableResult) bool {
	before, _, offered := strings.Cut(result.Error.Hint, " --full-refresh")
	at := slices.IndexFunc(s.Entries, result.isFor)
	if !offered || at < 0 || s.Entries[at].mirror != nil || strings.Contains(before, ", or ") || strings.Contains(before, "; or ") {
		return false
	}
	return result.Error.Code != fault.BadInput || !s.Entries[at].options.Given.Has("incremental")
}
