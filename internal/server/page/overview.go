package page

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/syncs"
)

const (
	maxProblems  = 50
	maxTables    = 100
	maxStreams   = 20
	tablesAtOnce = 4
	// catalogTime bounds each read, so that the page still shows the problems that a hanging catalog causes.
	catalogTime = 10 * time.Second
)

type overview struct {
	frame
	Filter                 string
	Problems               []problem
	AllProblems, AllTables int
	Syncs                  []syncs.Status
	Tables                 []table
	Streams                []engine.Summary
}

// table is a table's freshness.
type table struct {
	Name  string
	Error *fault.Error
	// Rows is -1 if it is not known.
	Rows int64
	// Changed is the time of the latest load, and Checked that of the latest sync that found the table up to date.
	Changed, Checked time.Time
	Failing          bool
	Chart            chart
}

// Overview renders the status page, for the tables whose name holds filter. What cannot be read shows as a problem.
func (s *Site) Overview(ctx context.Context, filter string) ([]byte, error) {
	o := overview{frame: s.frame("All is well", "./"), Filter: filter}
	unreadable := func(what string, err error) {
		o.Problems = slices.Insert(o.Problems, 0, problem{Subject: what, What: "cannot be read", When: o.Now, Error: fault.From(err)})
	}
	if err := s.readStore(ctx, &o); err != nil {
		unreadable("The state store", err)
	}
	if err := s.readCatalog(ctx, &o); err != nil {
		unreadable("The list of tables", err)
	}
	switch o.AllProblems = len(o.Problems); {
	case o.AllProblems == 1:
		o.Title = "1 problem needs attention"
	case o.AllProblems > 1:
		o.Title = strconv.Itoa(o.AllProblems) + " problems need attention"
	}
	o.Problems = o.Problems[:min(len(o.Problems), maxProblems)]
	return render("overview.html", o)
}

func (s *Site) readStore(ctx context.Context, o *overview) (err error) {
	ctx, cancel := context.WithTimeout(ctx, catalogTime)
	defer cancel()
	if o.Syncs, err = s.Runner.Status(ctx, s.Syncs); err != nil {
		return err
	}
	troubled, err := s.Client.Troubled(ctx)
	if o.Problems = s.problems(o.Syncs, troubled); err != nil {
		return err
	}
	o.Streams, err = s.Client.Streams(ctx, engine.StreamFilter{Limit: maxStreams})
	return err
}

func (s *Site) readCatalog(ctx context.Context, o *overview) error {
	ctx, cancel := context.WithTimeout(ctx, catalogTime)
	defer cancel()
	names, err := s.Client.Tables(ctx)
	if err != nil {
		return err
	}
	if slices.Contains(names, o.Filter) {
		names = []string{o.Filter}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.Contains(strings.ToLower(name), strings.ToLower(o.Filter)) })
	o.AllTables, o.Tables = len(names), make([]table, min(len(names), maxTables))
	var group errgroup.Group
	group.SetLimit(tablesAtOnce)
	for i := range o.Tables {
		group.Go(func() error {
			o.Tables[i] = s.readTable(ctx, names[i], o)
			return nil
		})
	}
	_ = group.Wait() // A table keeps its own error.
	if len(names) == 1 && o.Filter != "" {
		o.Streams, err = s.Client.Streams(ctx, engine.StreamFilter{Table: names[0], Limit: 5 * maxStreams})
	}
	return err
}

func (s *Site) readTable(ctx context.Context, name string, o *overview) table {
	t := table{Name: name, Rows: -1, Failing: slices.ContainsFunc(o.Problems, func(p problem) bool { return p.Subject == name || slices.Contains(p.mirrored, name) })}
	history, err := s.Client.History(ctx, name)
	if err != nil {
		t.Error = fault.From(err)
		return t
	}
	for _, commit := range history {
		if commit.Undone {
			continue
		}
		if t.Rows = commit.Rows; isLoad(commit) {
			t.Changed = commit.Time
		}
	}
	for _, status := range o.Syncs {
		for _, entry := range status.Tables {
			if entry.Table == name && entry.LastSuccess.After(t.Checked) && entry.LastSuccess.Sub(t.Changed) > time.Minute {
				t.Checked = entry.LastSuccess
			}
		}
	}
	t.Chart = newChart(history)
	return t
}
