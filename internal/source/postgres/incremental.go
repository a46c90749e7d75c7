package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
)

// planCursor fixes the rows that the load reads, and the window that it leaves. It probes the source in one snapshot, and then
// takes a second one for reading; see horizon for the reason.
func (s *Source) planCursor(ctx context.Context, options Options) (err error) {
	if err := s.checkCursorShown(options.Cursor); err != nil {
		return err
	}
	if len(s.env.Keys) == 0 && len(s.primaryKey()) == 0 && s.inheritedKey() == nil {
		return s.errKeyMissing()
	}
	c, err := newCursor(s.relation, options)
	if err != nil {
		return err
	}
	before, err := s.probe(ctx, c)
	if err != nil {
		return err
	}
	later, err := s.laterBound(ctx, c)
	if err != nil {
		return err
	}
	conn, probedOID := s.snapshot.leader, s.relation.oid
	if _, err := conn.Exec(ctx, "COMMIT"); err != nil {
		return err
	}
	var open []transaction
	if s.next.Horizon, open, err = s.storedHorizon.advance(ctx, conn, later, s.writeLockTargets()); err != nil {
		if err := c.ignoreDeniedActivity(err); err != nil {
			return err
		}
	}
	if err := s.open(ctx); err != nil {
		return err
	}
	if probedOID != s.relation.oid || !slices.Equal(s.next.Source, s.identities) {
		return errAltered().At(s.place())
	}
	now := s.next.Lineage
	var after string
	after, now.Transaction, err = s.snapshot.identify(ctx)
	// An overwrite also reads the rows above high, so it looks for the greatest value again even if the snapshot is the same.
	if err == nil && (after != before || s.env.Overwrite) {
		err = c.findHigh(ctx, conn, s.relation)
	}
	if err != nil {
		return err
	}
	c.floor = c.low
	if values, known := s.next.Horizon.lowest(c, s.relation, open); known {
		c.floor, err = c.lookBack(ctx, conn, s.relation, append(values, c.value(c.high), c.value(s.inheritedFloor())))
	}
	s.cursor, s.next.Value, s.next.Floor, s.next.Lookback = c, c.high, c.floor, options.Lookback
	if err == nil {
		err = s.planWhere(c)
	}
	s.planBackfill(c)
	if n := now.searchable(c); n != nil && err == nil {
		if now.Gaps, err = n.findGaps(ctx, conn, c, now.Gaps); err == nil && n.readsTable {
			now.Sample, err = n.sampleRows(ctx, conn, c)
		}
	}
	return err
}

// probe reads the checkpoint, finds the greatest value, and refuses a source that a cursor cannot follow. It returns the
// snapshot's id.
func (s *Source) probe(ctx context.Context, c *cursor) (id string, err error) {
	conn, now := s.snapshot.leader, &lineage{Server: s.server(), Relation: s.relation.oid}
	s.next = window{Cursor: c.name, Lineage: now, Source: s.identities}
	if id, _, err = s.snapshot.identify(ctx); err != nil {
		return "", err
	}
	if s.from != nil {
		// An overwrite needs only the checkpoint's horizon, and does without it if the checkpoint does not suit the source.
		if err := s.resume(ctx, c); err != nil && !s.env.Overwrite {
			return "", err
		} else if err != nil {
			s.stored = nil
		}
	}
	resumed := *c
	if s.env.Overwrite {
		c.last, c.low, c.next.Value = nil, nil, nil
	}
	if err := c.findHigh(ctx, conn, s.relation); err != nil {
		return "", err
	}
	if err := s.inspect(ctx, c); err != nil {
		return "", err
	}
	if err := s.checkOverlap(ctx); err != nil {
		return "", err
	}
	switch err := s.checkLineage(ctx, &resumed); {
	case err == nil && s.stored != nil:
		s.storedHorizon = s.stored.Horizon
	case err != nil && (!s.env.Overwrite || !errors.Is(err, fault.BadInput)):
		return "", err
	}
	if s.env.Overwrite {
		s.stored, now.Gaps = nil, nil
	}
	return id, nil
}

// inspect finds the cursor's counters. Without --lookback it refuses a source whose rows can come late although no
// transaction that the server shows is open.
func (s *Source) inspect(ctx context.Context, c *cursor) (err error) {
	conn, now := s.snapshot.leader, s.next.Lineage
	if mayRead, err := readsLocks(ctx, conn); err != nil {
		return err
	} else if !mayRead {
		return c.needLookback("this user may not read pg_locks, which shows the open transactions")
	}
	if now.Tables, err = lockedRelations(ctx, conn); err != nil {
		return err
	}
	if now.Filter, err = findFilter(ctx, conn, s.snapshot.rowSecurity); err != nil {
		return err
	}
	if c.numeric {
		if now.Counters, err = findCounters(ctx, conn, c, now.Tables); err != nil {
			return err
		}
	}
	var reason string
	err = conn.QueryRow(ctx, `
		SELECT CASE WHEN pg_is_in_recovery() THEN 'the server is a standby, which does not know of all the transactions that are open on its primary'
		ELSE coalesce((
			SELECT format('%s is %s, whose rows are written by transactions that cannot be seen from here', oid::regclass,
				CASE relkind WHEN 'f' THEN 'a foreign table' WHEN 'm' THEN 'a materialized view' ELSE 'a logical replica' END)
			FROM pg_class WHERE oid = ANY ($1) AND (relkind IN ('f', 'm') OR oid IN (SELECT srrelid FROM pg_subscription_rel)) LIMIT 1), '') END`,
		now.Tables).Scan(&reason)
	for _, n := range now.Counters {
		switch {
		case n.step < 0 && n.isCursor && n.defaultIsNextval:
			return fault.New(fault.BadInput, "sequence %s counts down, and a cursor must grow", n.sequence).WithHint("use another column, such as a time")
		case n.cache > 1 && reason == "":
			reason = fmt.Sprintf("sequence %s has CACHE %d, so a session may use a low value at any later time", n.sequence, n.cache)
		}
	}
	if err != nil || reason == "" {
		return err
	}
	return c.needLookback(reason)
}

// needLookback returns an error unless the load has a lookback.
func (c *cursor) needLookback(reason string) error {
	if c.hasLookback {
		return nil
	}
	hint := "add --lookback 0 if no row can commit late, or use a cursor of times or numbers with a --lookback"
	if c.back != "" {
		example := "10m"
		if c.numeric {
			example = "10000"
		}
		hint = "say with --lookback how far behind the cursor a row may commit, like --lookback " + example + "; 0 says that none can"
	}
	return fault.New(fault.Unsupported, "late rows could be missed: %s", reason).WithHint("%s", hint)
}

// ignoreDeniedActivity accepts that this user may not list the open transactions, if the load has a lookback.
func (c *cursor) ignoreDeniedActivity(err error) error {
	if pgclient.State(err) != "42501" {
		return err
	}
	return c.needLookback("this user may not read pg_stat_activity, which shows the open transactions")
}

// checkLineage refuses a source whose cursor values have started again. c is the cursor as the checkpoint left it. A checkpoint
// that a user has set names no cursor, and is trusted.
func (s *Source) checkLineage(ctx context.Context, c *cursor) error {
	if s.stored == nil || c.last == nil || positionOf(s.from).Cursor == "" {
		return nil
	}
	now := s.next.Lineage
	if !s.stored.hashed() {
		return now.checkAgainst(ctx, s.snapshot.leader, s.stored.Lineage, c)
	}
	// Format 1 has only the value. A sequence below it was restarted, unless the row with that value is still there.
	n := now.serial()
	if last, err := strconv.ParseInt(*c.last, 10, 64); err != nil || n == nil || n.LastValue == nil || *n.LastValue >= last {
		return nil
	}
	var kept bool
	err := s.snapshot.leader.QueryRow(ctx, "SELECT EXISTS (SELECT"+s.relation.clause(c.column+" >= "+c.value(c.last))+")").Scan(&kept)
	if err != nil || kept {
		return err
	}
	return errRestarted(c, "sequence %s was restarted", n.sequence)
}

// laterBound returns a value that no transaction which begins from now on will go below. That is the greatest so far,
// unless someone has put in a row ahead of the clock or the sequence.
func (s *Source) laterBound(ctx context.Context, c *cursor) (later bound, err error) {
	if c.high == nil {
		return nil, nil
	}
	if c.clock != "" {
		// A transaction takes its time a moment before it shows in pg_locks.
		limit := fmt.Sprintf(c.clock, "now() - interval '10 seconds'")
		err = s.snapshot.leader.QueryRow(ctx, "SELECT to_jsonb(least("+c.value(c.high)+", "+limit+")) #>> '{}'").Scan(&later)
		return later, err
	}
	n := s.next.Lineage.serial()
	high, err := strconv.ParseInt(*c.high, 10, 64)
	switch {
	case err != nil || n == nil || n.LastValue == nil:
	case *n.LastValue >= high:
		// A sequence may be set back over values that no row has had.
		n.LastValue = &high
	case !c.hasLookback:
		s.env.Note(fmt.Sprintf("sequence %s is behind the cursor, so each load reads the rows above %d again; if it is not in use, say so with --lookback 0", n.sequence, *n.LastValue))
		return new(strconv.FormatInt(*n.LastValue, 10)), nil
	}
	return c.high, nil
}

// writeLockTargets returns the relations that a transaction locks before it has a cursor value, or nil if it may have one
// from its start, as with now().
func (s *Source) writeLockTargets() []uint32 {
	if n := s.next.Lineage.serial(); n != nil {
		return append(slices.Clone(s.next.Lineage.Tables), n.SequenceOID)
	}
	return nil
}

// inheritedWindow returns the header of the stored window for an overwrite without --cursor, and otherwise nil.
func (s *Source) inheritedWindow() *window {
	if s.options.Cursor != "" {
		return nil
	}
	return lastHeader(s.from)
}

// inheritedKey returns the columns that identify a row in the inherited window, if the source still has them all.
func (s *Source) inheritedKey() (key []int) {
	w := s.inheritedWindow()
	if w == nil {
		return nil
	}
	for _, name := range w.Columns {
		key = append(key, s.migration.find(name))
	}
	if slices.Contains(key, -1) || slices.ContainsFunc(key, s.isUnstored) {
		return nil
	}
	return key
}

// inheritedFloor returns the floor of a window of format 1. That format does not store the lookback, so the new window must start
// no higher.
func (s *Source) inheritedFloor() bound {
	if w := s.inheritedWindow(); w != nil && w.hashed() && !sameBound(w.Floor, w.Value) {
		return w.Floor
	}
	return nil
}
