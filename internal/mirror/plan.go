package mirror

import (
	"context"
	"slices"
	"strings"

	target "github.com/lakeload/lakeload/commit/postgres"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source/postgres"
	"github.com/lakeload/lakeload/internal/source/postgres/capture"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// This file decides which tables a run loads, and refuses what would do harm.

const orRefresh = "to replace the mirror's rows all the same, run it once with --full-refresh"

func nameOf(t *capture.Table) name { return name{t.Schema, t.Name} }

func (r *run) tableFor(source name) string { return r.Into + "." + r.short(source) }

// isUsers reports whether a table is none of Lakeload's own.
func (r *run) isUsers(t *capture.Table) bool {
	return !target.Capabilities.Reserves(t.Schema) && !target.Capabilities.Reserves(t.Name) && !r.own[t.OID]
}

func (r *run) wants(t *capture.Table) bool { return r.isUsers(t) && r.takes(nameOf(t)) }

func (r *run) wanted(listed []*capture.Table) []*capture.Table {
	return slices.DeleteFunc(slices.Clone(listed), func(t *capture.Table) bool { return !r.wants(t) })
}

// findOwn keeps a database that is its own target from mirroring its mirrors.
func (r *run) findOwn(ctx context.Context, listed []*capture.Table) error {
	address := r.client.Database()
	if address == "" || !slices.ContainsFunc(listed, func(t *capture.Table) bool { return t.Schema == "lakeload" }) {
		return nil
	}
	config, err := postgres.Config(address)
	if err != nil {
		return err
	}
	other, err := postgres.OpenDatabase(ctx, config, postgres.Options{}, 0)
	if err != nil {
		return err
	}
	other.Close()
	r.own = map[uint32]bool{}
	for _, t := range listed {
		r.own[t.OID] = other.ID == r.database.ID && r.isUsers(t) && readStored(ctx, r.client, t.SQL).sourceName() != ""
	}
	return context.Cause(ctx)
}

func (r *run) checkDatabase() error {
	last := r.stored.last()
	if last.Database == "" || last.Database == r.database.ID {
		return nil
	}
	if !r.FullRefresh {
		return fault.New(fault.Refused, "the source is another database than the one that was last mirrored into %s, or was restored from a dump", r.Into).
			WithHint("check the address, or give this database a namespace of its own with --into; " + orRefresh)
	}
	if last.Slot != "" {
		r.note("the earlier database may still have replication slot " + last.Slot + ", which keeps log there; remove it with --stop and that database's address")
	}
	return nil
}

// checkNames refuses an option that names nothing and never has, since a mistyped --exclude would let a secret through.
func (r *run) checkNames(listed []*capture.Table) error {
	listed = slices.DeleteFunc(slices.Clone(listed), func(t *capture.Table) bool { return !r.isUsers(t) })
	anyStored := func(p pattern, passes func(*stored) bool) bool {
		for _, s := range r.stored {
			if r.matches(p, s.names()...) && passes(s) {
				return true
			}
		}
		return false
	}
	for _, p := range r.sources {
		if !slices.ContainsFunc(listed, func(t *capture.Table) bool { return r.matches(p, nameOf(t)) }) && !anyStored(p, func(*stored) bool { return true }) {
			return fault.New(fault.NotFound, "--source-table %s matches no table of the source", shell.Join(p.text)).
				WithHint("check its spelling; a view is not mirrored, and a partition only with its table")
		}
	}
	for _, rule := range r.rules {
		inSource := slices.ContainsFunc(listed, func(t *capture.Table) bool {
			return r.matches(rule.tables, r.namesOf(t)...) && len(rule.among(t.Columns)) > 0
		})
		if !inSource && !anyStored(rule.tables, func(s *stored) bool {
			return rule.matchedIn(s) || len(rule.among(s.table.Schema.Names())) > 0 || len(s.meantBy(rule)) > 0
		}) {
			return fault.New(fault.SchemaMismatch, "--%s %s matches no column of the source", rule.option, shell.Join(rule.text)).
				WithHint("check its spelling; it is TABLE.COLUMN or SCHEMA.TABLE.COLUMN, or COLUMN for every table that has it")
		}
	}
	if !slices.ContainsFunc(listed, r.wants) && r.stored.last().Run == "" {
		return fault.New(fault.NotFound, "the source has no table to mirror").WithHint("check the database in its address, and any --source-table and --skip-table")
	}
	return nil
}

// plan returns the tables to load, some of them with a refusal.
func (r *run) plan(listed []*capture.Table) (tables []*table) {
	r.indexListed(listed)
	byName := map[string][]*table{}
	for _, source := range listed {
		if r.wants(source) {
			t := &table{run: r, name: r.tableFor(nameOf(source)), source: source, names: r.namesOf(source)}
			t.stored = r.stored[t.name]
			t.applyRules()
			tables, byName[t.name] = append(tables, t), append(byName[t.name], t)
		}
	}
	orphans := r.orphans(listed)
	for _, t := range tables {
		if t.ranges, t.refusal = r.database.Ranges(t.source); t.refusal == nil {
			t.refusal = t.check(byName[t.name], orphans)
		}
	}
	return tables
}

// check takes the tables that would have this one's name.
func (t *table) check(rivals []*table, orphans []rule) error {
	s, own := t.stored, t.source.String()
	if other := slices.IndexFunc(rivals, func(rival *table) bool { return rival != t }); other >= 0 && (s == nil || s.sourceName() != own) {
		return fault.New(fault.AlreadyExists, "the source's tables %s and %s would both become %s", t.source.SQL, rivals[other].source.SQL, t.name).
			WithHint("leave one out with --skip-table, and mirror it into another namespace; if they differ only in case, use --names keep")
	}
	switch {
	case s == nil:
		return t.checkNoCopy(orphans)
	case s.err != nil:
		return s.err
	case s.sourceName() == "":
		return fault.New(fault.AlreadyExists, "table %s exists, and no mirror has made it", t.name).
			WithHint("give another --into, leave it out with --skip-table %s, or move it away with %s", shell.Join(own), t.moveAway())
	case t.FullRefresh:
		return nil
	case s.sourceName() != own:
		return fault.New(fault.AlreadyExists, "table %s is the mirror of %s, and %s would become it too", t.name, s.sourceName(), own).
			WithHint("move it away with %s, or leave the new one out with --skip-table %s; "+orRefresh, t.moveAway(), shell.Join(own))
	case s.state.Database != "" && s.state.Database != t.database.ID:
		return fault.New(fault.Refused, "table %s was mirrored from another database", t.name).WithHint(orRefresh)
	case s.state.SoftDelete != "" && s.state.SoftDelete != t.SoftDelete:
		return fault.New(fault.Refused, "table %s marks its deleted rows in column %q, and this run would remove them", t.name, s.state.SoftDelete).
			WithHint("add --soft-delete %s; "+orRefresh, shell.Join(s.state.SoftDelete))
	case s.state.SoftDelete != "" && s.state.Key != nil && !t.hadKey(t.key):
		return fault.New(fault.Refused, "the source's table no longer has the key (%s) by which its soft-deleted rows are known", strings.Join(s.state.Key, ", ")).
			WithHint("to keep those rows, move the table away with %s, and it is copied anew; "+orRefresh, t.moveAway())
	}
	return nil
}

// checkNotEmptied stops at a database that was wiped, or is not yet restored.
func (r *run) checkNotEmptied(ctx context.Context, tables []*table) error {
	if r.FullRefresh {
		return nil
	}
	var emptied []*table
	for _, t := range tables {
		if t.refusal != nil {
			continue
		}
		// The table's load meets any error again.
		if count, err := r.database.CountRows(ctx, t.source, 1); count > 0 {
			return nil
		} else if err == nil && t.stored != nil {
			emptied = append(emptied, t)
		}
	}
	if len(tables) == 0 {
		return fault.New(fault.Refused, "the source has no table left to mirror").WithHint("check the source and the options; to accept that, run it with --full-refresh")
	}
	for _, t := range emptied {
		if has, err := hasRows(ctx, r.client, t.stored.table); has {
			return fault.New(fault.Refused, "the tables that can be loaded are all empty in the source, so this run would empty the whole mirror").WithHint("check the source; " + orRefresh)
		} else if err != nil {
			return err
		}
	}
	return nil
}
