package mirror

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/source/postgres/capture"
)

// prepareLog checks the options against the tables and, for --capture log, makes the server ready. It makes nothing before all checks
// have passed. A dry run compares every table, since to read the log it would need a slot.
func (r *run) prepareLog(ctx context.Context, listed []*capture.Table) error {
	if r.Capture != ByLog {
		r.noteIdleSlot(ctx)
		return r.checkNames(listed)
	}
	log, err := capture.OpenLog(ctx, r.config, r.slotName())
	if err != nil {
		return err
	}
	wanted := r.wanted(listed)
	if !r.DryRun {
		// A table that has lost its replica identity refuses updates, so this waits for no check.
		r.log, r.slot = log, r.slotName()
		err = log.Withdraw(ctx, listed, r.note)
	} else {
		defer log.Close()
	}
	if err == nil {
		err = r.checkNames(listed)
	}
	if err == nil {
		err = log.Check(ctx, wanted)
	}
	if err != nil || r.DryRun {
		return err
	}
	if err := log.Withdraw(ctx, wanted, r.note); err != nil {
		return err
	}
	return r.prepareSlot(ctx, wanted, r.FullRefresh)
}

func (r *run) prepareSlot(ctx context.Context, tables []*capture.Table, renew bool) error {
	r.step("preparing the replication slot")
	return r.log.Prepare(ctx, capture.Preparation{Tables: tables, Renew: renew, Wait: r.Wait, Note: r.note})
}

// readLog gives each table that can be loaded its track.
func (r *run) readLog(ctx context.Context, tables []*table) error {
	if r.log == nil {
		return nil
	}
	var tracks []*capture.Track
	for _, t := range tables {
		items := []string{r.SoftDelete, fmt.Sprint(r.naming.Keep, r.RowSecurity, t.cleared)}
		for _, rule := range t.rules {
			items = append(items, rule.option+" "+rule.column+rule.value)
		}
		settings, _ := json.Marshal(items) // Strings always have a JSON form.
		t.track = &capture.Track{Table: t.source, Key: t.key, Settings: string(settings)}
		if s := t.stored; s != nil && r.isSourceOf(s, t.source) && !r.FullRefresh {
			t.track.From = &s.state.Position
		}
		tracks = append(tracks, t.track)
	}
	r.step("reading the log")
	return r.log.Read(ctx, capture.Run{ID: r.id, Leader: r.database.Leader(), Snapshot: r.database.Snapshot, Tracks: tracks, Limits: r.client.Limits()})
}

func (r *run) finishLog(ctx context.Context, tables []*table) (err error) {
	var tracks []*capture.Track
	for _, t := range tables {
		// A table that differs must be compared, whatever the log says.
		if t.track.Now, t.track.Failed = t.track.From, t.loadFailed || t.report.Mismatch != nil; t.report.Mismatch != nil {
			t.track.Gap = "it differs"
		} else if t.report.Status == load.Committed {
			t.track.Now = &t.track.Next
		}
		tracks = append(tracks, t.track)
	}
	r.step("moving the replication slot")
	if err = r.log.Finish(ctx, tracks); err == nil {
		r.report.Slot, err = heldBy(ctx, r.log, r.slot)
	}
	return err
}
