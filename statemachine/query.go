package statemachine

import (
	"context"
	"database/sql"
	"slices"
)

// Filter selects streams. A zero field selects all.
type Filter struct {
	Target string
	Table  string
	// TableUUID follows a table through renames.
	TableUUID string
	Label     string
	States    []State
	Series    string
	// After selects the streams that were created after the one with this id.
	After string
	// Uncollected leaves out streams whose files were collected or adopted.
	Uncollected bool
	Limit       int
}

func (s *sqlStore) Get(ctx context.Context, id string) (Stream, error) {
	return fetch(ctx, s, func(t *tx) (Stream, error) { return t.get(id) })
}

func (s *sqlStore) Peek(ctx context.Context, id string) (Stream, error) {
	return fetch(ctx, s, func(t *tx) (Stream, error) { return t.peek(id) })
}

func (s *sqlStore) List(ctx context.Context, filter Filter) ([]Stream, error) {
	var args arguments
	clauses := ` WHERE TRUE`
	if filter.Target != "" {
		clauses += ` AND target = ` + args.add(filter.Target)
	}
	if filter.Table != "" {
		clauses += ` AND table_name = ` + args.add(storable(filter.Table))
	}
	if len(filter.States) > 0 {
		clauses += ` AND state IN ` + list(&args, filter.States)
	}
	if filter.TableUUID != "" {
		clauses += ` AND table_uuid = ` + args.add(filter.TableUUID)
	}
	if filter.Label != "" {
		clauses += ` AND label = ` + args.add(storable(filter.Label))
	}
	if filter.Series != "" {
		clauses += ` AND series = ` + args.add(filter.Series)
	}
	if filter.After != "" {
		clauses += ` AND number > (SELECT number FROM lakeload_streams WHERE id = ` + args.add(filter.After) + `)`
	}
	if filter.Uncollected {
		clauses += ` AND files IN ('kept', 'collecting')`
	}
	clauses += ` ORDER BY number DESC`
	if filter.Limit > 0 {
		clauses += ` LIMIT ` + args.add(filter.Limit)
	}
	return fetch(ctx, s, func(t *tx) ([]Stream, error) { return all(t, scanStream, t.selectStreams(false)+clauses, args...) })
}

func (s *sqlStore) History(ctx context.Context, id string) ([]Transition, error) {
	scan := func(row *sql.Rows) (step Transition, err error) {
		var at int64
		err = row.Scan(&step.From, &step.To, &step.Reason, &at)
		step.At = fromMicros(at)
		return step, err
	}
	return fetch(ctx, s, func(t *tx) ([]Transition, error) {
		if _, err := t.peek(id); err != nil {
			return nil, err
		}
		return all(t, scan, `SELECT from_state, to_state, reason, made_at FROM lakeload_history WHERE stream_id = $1 ORDER BY step`, id)
	})
}

func (s *sqlStore) Recorded(ctx context.Context, ids []string) ([]string, error) {
	var recorded []string
	for chunk := range slices.Chunk(ids, 200) {
		var args arguments
		query := `SELECT id FROM lakeload_streams WHERE id IN ` + list(&args, chunk) +
			` AND state IN ` + list(&args, []State{CommitSuccess, CommitFailed, Cancelled})
		found, err := fetch(ctx, s, func(t *tx) ([]string, error) { return all(t, scanOne[string], query, args...) })
		if err != nil {
			return nil, err
		}
		recorded = append(recorded, found...)
	}
	return recorded, nil
}
