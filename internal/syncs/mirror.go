package syncs

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/mirror"
	"github.com/lakeload/lakeload/internal/option"
)

// This file has the entries that mirror a database. Such an entry's Table is its namespace. It needs no label, since a repeat
// changes nothing.

func (p *parser) isMirror(node *yaml.Node) (found bool) {
	_ = p.file.Pairs(node, func(key, _ *yaml.Node) error { // The entry's own reading reports any mistake.
		found = found || key.Value == "mirror"
		return nil
	})
	return found
}

// mirrorEntry takes those of the defaults that a mirror has, such as exclude, and no source-table, which is a load's.
func (p *parser) mirrorEntry(node *yaml.Node, defaults option.Set) Entry {
	options, sound := &mirror.Options{}, true
	p.pairs(node, func(key, value *yaml.Node) (err error) {
		if o := option.FindIn(option.Mirror, key.Value); o != nil {
			err = p.file.Add(&options.Given, o, value)
		} else if key.Value == "mirror" {
			options.Address, err = p.file.Text(value)
		} else {
			err = p.file.Errorf(key, "unknown key %q", key.Value).
				WithHint("a mirror's keys are the flags of `loader mirror`, but not dry-run, full-refresh, stop or its settings")
		}
		sound = sound && err == nil
		return err
	})
	for _, o := range option.Of(option.Load) {
		if o.Is(option.Shapes) && o.Stage&option.Mirror == 0 && defaults.Has(o.Name) {
			p.report(p.file.Errorf(node, "a mirror cannot apply the default %s", o.Name).WithHint("give that to each of the other entries, or the mirror a sync of its own"))
		}
	}
	options.Given = options.Given.Over(defaults.Where(func(o *option.Option) bool { return o.Stage&option.Mirror != 0 }))
	if err := options.Validate(); sound && err != nil {
		p.report(p.file.Mistake(node, err))
	}
	return Entry{Table: options.Given.Text("into"), Source: sourceName(load.Options{Sources: []string{options.Address}}), mirror: options, slot: &slotReading{}}
}

// runMirror returns the run as one load, and whole but for the tables that had no change, which would fill the history.
func (e *execution) runMirror(ctx context.Context, entry Entry, observer *load.Observer) (load.Report, *mirror.Report) {
	options := *entry.mirror
	if e.run.FullRefresh {
		_ = options.Given.Put(option.Named("full-refresh"), true) // It is a switch.
	}
	whole := mirror.Run(ctx, e.runner.Client, options, observer)
	report := load.Report{Status: whole.Status, Table: entry.Table, Rows: whole.Rows, Notes: whole.Notes, Error: whole.Error}
	if whole.Status == mirror.Differs {
		report.Status = load.Failed
	}
	whole.Tables = slices.DeleteFunc(whole.Tables, func(t mirror.TableReport) bool {
		return t.Status == load.NoChanges && t.Error == nil && t.Mismatch == nil
	})
	for i := range whole.Tables {
		table := &whole.Tables[i]
		table.Checkpoint, table.Error = load.Checkpoint{}, e.sync.explain(entry, table.Error)
		for _, change := range table.SchemaChanges {
			change.Column = strings.TrimPrefix(table.Table, entry.Table+".") + "." + change.Column
			report.SchemaChanges = append(report.SchemaChanges, change)
		}
	}
	whole.Notes, whole.Error = nil, nil
	return report, &whole
}

// offerMirrorRefresh names the sync's command in place of the mirror's flag.
func (s *Sync) offerMirrorRefresh(entry Entry, err *fault.Error) *fault.Error {
	command := "`" + s.command("sync", "run", s.Name, "--table", entry.Table, "--full-refresh") + "`"
	return err.WithHint("%s", strings.NewReplacer(mirror.RefreshCommand, command, "--full-refresh", command).Replace(err.Hint))
}

// A slot is asked about no more often than slotAge, since each scrape and each look at the page would connect to the source.
const (
	slotAge     = 10 * time.Second
	slotTimeout = 2 * time.Second
)

// slotReading is what the source last said about a mirror's slot.
type slotReading struct {
	sync.Mutex
	at   time.Time
	slot *mirror.Slot
	err  error
}

// readSlots asks the sources what the slots keep now. The last run's figure would hide the very case that matters: that no run comes.
func (r *Runner) readSlots(ctx context.Context, entries []Entry, tables []TableStatus) {
	var reading sync.WaitGroup
	for i, entry := range entries {
		name := ""
		if last := tables[i].Mirror; last != nil && last.Slot != nil {
			name = last.Slot.Name
		}
		if entry.mirror == nil || name == "" && entry.mirror.Given.Text("capture") != mirror.ByLog {
			continue
		}
		reading.Go(func() {
			known := entry.slot
			known.Lock()
			defer known.Unlock()
			if time.Since(known.at) > slotAge {
				ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), slotTimeout)
				defer cancel()
				known.slot, known.err = mirror.ReadSlot(ctx, r.Client, *entry.mirror, name)
				known.at = time.Now()
			}
			if tables[i].Slot = known.slot; known.err != nil {
				tables[i].SlotError = fault.From(known.err).Message
			}
		})
	}
	reading.Wait()
}
