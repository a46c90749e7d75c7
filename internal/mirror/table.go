package mirror

import (
	"context"
	"slices"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/pgcopy"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/source/postgres"
	"github.com/lakeload/lakeload/internal/source/postgres/capture"
)

// table is one table's part in a run.
type table struct {
	*run
	name   string
	source *capture.Table
	names  []name
	// stored is nil if the table is new, key if it has none, and track unless the run follows the log.
	stored *stored
	key    []string
	track  *capture.Track
	// rules are what its load is given, and meant the columns that they mean. cleared names the table's that are excluded.
	rules   []rule
	meant   []meaning
	cleared []string
	// ranges is how many connections could share its reading.
	ranges int
	// refusal says why it is not loaded at all.
	refusal error

	progress   load.Observer
	report     TableReport
	loadFailed bool
}

// load brings the table to the run's snapshot, and verifies it if asked to.
func (t *table) load(ctx context.Context) {
	t.report.SourceTable = t.source.String()
	method, err := t.chooseMethod(ctx)
	if err == nil {
		err = t.checkSoftShrink(ctx, method)
	}
	switch t.report.Method = method; {
	case err != nil:
		t.report.Report = load.Report{Status: load.StatusOf(err), Table: t.name, Error: load.Explain(err)}
	case method == Follow && t.track.Idle():
		t.report.Report = load.Report{Status: load.NoChanges, Table: t.name}
	default:
		t.loadBy(ctx, method)
	}
	if t.loadFailed = t.report.Error != nil; t.Verify && !t.DryRun && !t.loadFailed {
		t.verify(ctx)
	}
	if t.report.Error != nil && t.refusal == nil {
		t.report.Error = t.respell(t.report.Error)
	}
}

func (t *table) chooseMethod(ctx context.Context) (Method, error) {
	switch {
	case t.refusal != nil:
		return "", t.refusal
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case t.stored == nil || t.FullRefresh:
		return Copy, nil
	case t.track == nil:
		return Compare, nil
	}
	if t.track.Gap == "" {
		untouched, err := t.stored.untouched(ctx, t.client)
		if untouched || err != nil {
			return Follow, err
		}
		t.track.Gap = "something else has changed the table"
	}
	t.report.Reason = t.track.Gap
	return Compare, nil
}

// checkSoftShrink applies --max-delete to the rows that are not marked as deleted. The commit cannot, since it removes none.
func (t *table) checkSoftShrink(ctx context.Context, method Method) error {
	guard := option.Into[commit.Options](t.given)
	if guard.MaxDelete == nil || t.SoftDelete == "" || t.key == nil || method == Copy || method == Follow && t.track.Growth >= 0 {
		return nil
	}
	before, err := countLive(ctx, t.client, t.stored.table, t.SoftDelete)
	if err != nil {
		return err
	}
	var after int64
	if method == Follow {
		after = before + t.track.Growth
	} else if after, err = t.database.CountRows(ctx, t.source, before); err != nil {
		return err
	}
	return guard.CheckShrink(before, after)
}

// loadBy falls back on a costlier method where the table's present rows or types are in the way, as after a change of the key.
func (t *table) loadBy(ctx context.Context, method Method) {
	for {
		t.report.Method, t.report.Report = method, load.Run(ctx, t.client, t.options(method, t.stored, nil), &t.progress)
		err := t.report.Error
		if err == nil || method == Copy || !isObstacle(err) {
			return
		}
		if method == Compare && t.SoftDelete != "" && t.key != nil {
			t.report.Error = offerRefresh(err)
			return
		}
		if t.report.StreamID != "" {
			t.dismiss(ctx, t.report.StreamID, "the mirror took another way")
		}
		if t.report.Reason = err.Message; method == Follow {
			method = Compare
		} else {
			method = Copy
		}
	}
}

func isObstacle(err *fault.Error) bool {
	return err.Option != "max-delete" && slices.Contains([]fault.Code{fault.SchemaMismatch, fault.Refused, fault.Unsupported, fault.Usage}, err.Code)
}

// verify needs no second look at a table that a comparison has just found equal.
func (t *table) verify(ctx context.Context) {
	if t.report.Verified = t.report.Method == Compare && t.report.Status == load.NoChanges; t.report.Verified {
		return
	}
	now := t.stored
	if t.report.Status == load.Committed {
		now = readStored(ctx, t.client, t.name)
	}
	err := now.err
	if err == nil && t.report.Status == load.Committed && now.state.Run != t.id {
		err = errRival(t.name)
	}
	by := func(method Method) *fault.Error {
		return load.Run(ctx, t.client, t.options(method, now, func(m load.Mismatch) { t.report.Mismatch = &m }), &t.progress).Error
	}
	if err == nil {
		failure := by(Compare)
		if failure != nil && isObstacle(failure) && (t.SoftDelete == "" || t.report.Method == Copy) {
			failure = by(Copy) // Its key is of no use, so its rows are compared as a whole.
		}
		err = load.Report{Error: failure}.Err()
	}
	if t.report.Verified = err == nil && t.report.Mismatch == nil; err != nil {
		known := load.Explain(err)
		t.report.Error = fault.New(known.Code, "the table is loaded, but could not be verified: %s", known.Message).At(known.Location).WithHint("%s", known.Hint)
	}
}

// options describe the load of a method, into the table as it was found.
func (t *table) options(method Method, found *stored, onMismatch func(load.Mismatch)) load.Options {
	passed := []string{"names", "max-delete", "commit-timeout", "dry-run"}
	upserts := t.key != nil && method != Copy
	if upserts {
		passed = append(passed, "merge-mode", "soft-delete")
	}
	given := t.given.Where(func(o *option.Option) bool { return slices.Contains(passed, o.Name) }).With("table", t.name)
	put := func(name string, value any) { _ = given.Put(option.Named(name), value) } // None is empty or of another type.
	add := func(name, item string) { put(name, append(slices.Clip(given.List(name)), item)) }
	put("evolve", true)
	put("allow-empty", true)
	naming := schema.Naming{Keep: t.naming.Keep, Renames: map[string]string{}}
	for _, r := range t.rules {
		if add(r.option, r.column+r.value); r.option == "rename" {
			naming.Renames[r.column] = r.value[1:]
		}
	}
	if t.SoftDelete != "" {
		add("add", t.SoftDelete+"=false")
		add("type", t.SoftDelete+"=boolean")
	}
	// A keyed copy gives a PostgreSQL table its primary key. Any other needs no join.
	native := t.client.Capabilities().NativeTypes
	keyed := upserts || native && t.key != nil
	if given = given.With("mode", string(commit.Overwrite)); keyed {
		given = given.With("mode", string(commit.Upsert)).With("missing", "null")
		for _, column := range t.key {
			add("key", naming.NewName(column))
		}
	}
	reading := postgres.Reading{Table: t.source, Key: t.key, Connections: t.connections(), Infinity: pgcopy.Clamp}
	if native {
		reading.Infinity = pgcopy.Extremes
	}
	if method == Follow {
		reading.Changes = t.track
	}
	options := load.Options{Sources: []string{t.source.String()}, Given: given, Series: t.series(), Mirrored: &load.Mirrored{
		Open: func(env source.Env) source.Source {
			return &tableSource{following: t.database.Open(reading, env), table: t, found: found}
		},
		Compare: method != Follow && (!t.FullRefresh || onMismatch != nil), Memory: t.memory(), Cleared: t.cleared, OnMismatch: onMismatch,
	}}
	if keyed && !upserts {
		return options.ForRefresh(load.Refresh{Force: true})
	}
	return options
}
