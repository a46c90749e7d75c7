package page

import (
	"slices"
	"strings"
	"time"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/syncs"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// problem is something that needs a person's attention, with its cause and the fix.
type problem struct {
	// mirrored has the tables at fault, if the Subject is a mirror.
	mirrored      []string
	Subject, What string
	Source        string
	When          time.Time
	StreamID      string
	Error         *fault.Error
	Advice        advice
}

// advice is a line of text, and perhaps the command that it leads up to.
type advice struct{ Text, Command string }

// complete adds the server's settings to a command, so that it reaches the same lake from any folder.
func (s *Site) complete(command string) string { return shell.Extend(command, s.Settings) }

func (s *Site) adviceFor(stream engine.Summary) advice {
	text, command := stream.Next, ""
	if at := strings.Index(text, "loader stream "); at >= 0 {
		text, command = strings.TrimSpace(text[:at]), text[at:]
	}
	if text == "" && command != "" {
		text = "finish it with:"
	}
	if text != "" {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	return advice{Text: text, Command: s.complete(command)}
}

func (s *Site) syncProblems(status syncs.Status) (problems []problem) {
	for _, table := range status.Tables {
		if table.Error == nil {
			continue
		}
		what, text := "failed in sync ", "Mend the cause, then:"
		if table.Status == load.Unknown {
			what, text = "has no known outcome in sync ", "Settle it with:"
		}
		var mirrored []string
		for i := 0; table.Mirror != nil && i < len(table.Mirror.Tables); i++ {
			if t := table.Mirror.Tables[i]; t.Error != nil || t.Mismatch != nil {
				mirrored = append(mirrored, t.Table)
			}
		}
		problems = append(problems, problem{
			mirrored: mirrored, Subject: table.Table, What: what + status.Name, Source: table.Source, When: table.Finished, StreamID: table.StreamID,
			Error: table.Error, Advice: advice{Text: text, Command: s.complete(table.NextCommand)},
		})
	}
	if last := status.Last; last != nil && last.Status == syncs.Interrupted {
		problems = append(problems, problem{
			Subject: status.Name, What: "was interrupted", When: last.Started,
			Advice: advice{Text: "A server takes it over by itself. If none does:", Command: s.complete(shell.Join("loader", "sync", "run", status.Name))},
		})
	}
	return problems
}

func (s *Site) streamProblem(stream engine.Troubled) problem {
	p := problem{Subject: stream.Table, When: stream.UpdatedAt, StreamID: stream.StreamID, Error: stream.Error, Advice: s.adviceFor(stream.Summary)}
	switch stream.Trouble {
	case engine.Failed:
		p.What = "refused a commit"
	case engine.InDoubt:
		p.What = "may or may not hold a commit"
	case engine.Stuck:
		p.What = "has a commit that does not finish"
		p.Advice = advice{"This shows the cause, and finishes it once that is mended:", s.complete(shell.Join("loader", "stream", "commit", stream.StreamID))}
	case engine.Abandoned:
		p.What = "has a load that stopped before its commit"
		p.Advice = advice{"Run the same load again to resume it, or give it up with:", s.complete(shell.Join("loader", "stream", "cancel", stream.StreamID))}
		if stream.Label == "" {
			p.Advice.Text = "Without a label it cannot be resumed. Load again, and give this one up with:"
		}
	}
	return p
}

// problems lists all problems, the newest first. A stream that a sync's failure already names is not listed again.
func (s *Site) problems(statuses []syncs.Status, troubled []engine.Troubled) (all []problem) {
	for _, status := range statuses {
		all = append(all, s.syncProblems(status)...)
	}
	ofSyncs := all
	for _, stream := range troubled {
		if !slices.ContainsFunc(ofSyncs, func(p problem) bool { return p.StreamID == stream.StreamID }) {
			all = append(all, s.streamProblem(stream))
		}
	}
	for i, p := range all {
		if p.Error != nil {
			all[i].Error = p.Error.WithHint("%s", shell.ExtendAll(p.Error.Hint, s.Settings))
		}
	}
	slices.SortStableFunc(all, func(a, b problem) int { return b.When.Compare(a.When) })
	return all
}
