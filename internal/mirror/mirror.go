// Package mirror keeps a namespace of tables equal to a whole database.
//
// A run takes one snapshot of the source, and brings each table to it with one ordinary load: a copy, the difference that a comparison
// finds, or the rows whose keys the log names. All that it must remember is in the tables' checkpoints.
package mirror

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/source/postgres"
	"github.com/lakeload/lakeload/internal/source/postgres/capture"
)

// run is one run of a mirror.
type run struct {
	settings
	id     string
	client *engine.Client
	given  option.Set
	config *pgx.ConnConfig

	database *postgres.Database
	stored   namespace
	lineage
	// own has the source's tables that a mirror has made, which it has if it is the target too.
	own map[uint32]bool
	// log is nil unless the run follows it. slot is its name, or that of the one which an earlier run made.
	log  *capture.Log
	slot string

	// mu guards the observer's functions, and the report's notes.
	mu       sync.Mutex
	observer *load.Observer
	report   Report
}

// Run mirrors a database once. Whatever goes wrong is in the report. Of the observer it uses OnNote and OnStep.
func Run(ctx context.Context, client *engine.Client, options Options, observer *load.Observer) Report {
	r := &run{client: client, given: options.Given, observer: observer, id: uuid.Must(uuid.NewV7()).String()}
	err := r.open(options)
	if r.report = (Report{Into: r.Into, Capture: r.Capture, Tables: []TableReport{}}); err == nil {
		err = r.claimAndRun(ctx)
	}
	r.report.conclude(err, r.DryRun)
	return r.report
}

func (r *run) open(options Options) (err error) {
	if r.settings, err = options.settings(); err != nil {
		return err
	}
	if r.client.Capabilities().NativeTypes {
		r.longest = 63
	}
	r.config, _ = postgres.Config(options.Address) // settings has passed it
	return r.client.CheckCommit(options.Given)
}

func (r *run) claimAndRun(ctx context.Context) (err error) {
	// A wrong address must leave no lake behind.
	if r.database, err = postgres.OpenDatabase(ctx, r.config, postgres.Options{AllowRowSecurity: r.RowSecurity}, r.MaxRecordSize); err != nil {
		return err
	}
	defer r.database.Close()
	if !r.DryRun {
		var release func()
		if ctx, release, err = r.claim(ctx); err != nil {
			return err
		}
		defer release()
		if err := r.endLeftovers(ctx); err != nil {
			return err
		}
	}
	// This comes before the snapshot, so a table that a rival loads later is not taken back to an older one.
	if r.stored, err = readNamespace(ctx, r.client, r.Into); err != nil {
		return err
	}
	r.indexStored()
	if r.slot = r.earlierSlot(); r.Stop {
		return r.stop(ctx)
	}
	err = r.mirror(ctx)
	if r.log != nil {
		r.log.Close()
	}
	return cmp.Or(context.Cause(ctx), err)
}

func (r *run) mirror(ctx context.Context) error {
	listed, err := r.database.Tables(ctx)
	if err == nil {
		r.indexListed(listed)
		err = r.checkDatabase()
	}
	if err == nil {
		err = r.findOwn(ctx, listed)
	}
	if err == nil {
		err = r.prepareLog(ctx, listed)
	}
	if err != nil {
		return err
	}
	tables, listed, err := r.fixMoment(ctx)
	if errors.Is(err, capture.ErrUndecodable) {
		// One value can do that, as in a legacy encoding, and no later run would get past it.
		r.note(fault.From(err).Message + ", so the slot is made again and every table is compared")
		if err = r.database.Thaw(ctx); err == nil {
			err = r.prepareSlot(ctx, r.wanted(listed), true)
		}
		if err == nil {
			tables, listed, err = r.fixMoment(ctx)
		}
	}
	if err != nil {
		return err
	}
	r.loadAll(ctx, tables)
	r.database.Close()
	r.listTables(tables, listed)
	if r.log == nil || ctx.Err() != nil {
		return nil
	}
	return r.finishLog(ctx, tables)
}

// fixMoment takes the snapshot, and finds what each table needs to reach it. listed has all of the source's.
func (r *run) fixMoment(ctx context.Context) (tables []*table, listed []*capture.Table, err error) {
	r.step("locking the tables")
	if listed, err = r.database.Freeze(ctx, r.wants, r.Wait); err != nil {
		return nil, nil, err
	}
	tables = r.plan(listed)
	if err := r.checkNotEmptied(ctx, tables); err != nil {
		return nil, nil, err
	}
	return tables, listed, r.readLog(ctx, tables)
}

func (r *run) note(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.report.Notes = append(r.report.Notes, text)
	r.tell(text)
}

// tell needs the lock.
func (r *run) tell(text string) {
	if r.observer.OnNote != nil {
		r.observer.OnNote(text)
	}
}

func (r *run) step(line string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.observer.OnStep != nil {
		r.observer.OnStep(line)
	}
}

// listTables reports the run's tables, and those that it has left alone.
func (r *run) listTables(tables []*table, listed []*capture.Table) {
	statuses := map[string]load.Status{}
	for _, t := range listed {
		statuses[t.String()] = Skipped
	}
	reported := map[string]bool{}
	for _, t := range tables {
		r.report.Tables = append(r.report.Tables, t.report)
		reported[t.name] = reported[t.name] || t.refusal == nil || t.stored != nil && t.stored.sourceName() == t.source.String()
	}
	for name, s := range r.stored {
		// A table that a user has renamed has left the mirror.
		if names := s.names(); len(names) > 0 && r.tableFor(names[len(names)-1]) == name && !reported[name] {
			kept := load.Report{Status: cmp.Or(statuses[s.sourceName()], Dropped), Table: name}
			r.report.Tables = append(r.report.Tables, TableReport{Report: kept, SourceTable: s.sourceName()})
			r.noteExposed(s)
		}
	}
	slices.SortStableFunc(r.report.Tables, func(a, b TableReport) int { return strings.Compare(a.Table, b.Table) })
}
