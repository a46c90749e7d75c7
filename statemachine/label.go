package statemachine

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/lakeload/lakeload/internal/fault"
)

// MaxLabel is the greatest length of a label, in bytes.
const MaxLabel = 1024

// labelKey stands for a label on one table, given by name or by UUID. It is NULL if either is missing.
func labelKey(target, table, label string) any {
	if table == "" || label == "" {
		return nil
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q%q%q", target, table, label)))
}

// holder finds the stream that holds a label. While two first loads race there can be two, of which the one that is
// bound to the table's UUID is the one that can commit.
func (t *tx) holder(target, table, tableUUID, label string) (Stream, bool, error) {
	if label == "" {
		return Stream{}, false, nil
	}
	return first(t, scanStream, t.selectStreams(true)+` WHERE holds_by_name = $1 OR holds_by_uuid = $2
		ORDER BY CASE WHEN holds_by_uuid = $2 THEN 0 ELSE 1 END LIMIT 1`,
		labelKey(target, table, label), labelKey(target, tableUUID, label))
}

func (s *sqlStore) FindLabel(ctx context.Context, target, table, tableUUID, label string) (stream Stream, err error) {
	err = s.read(ctx, func(t *tx) error {
		var found bool
		if stream, found, err = t.holder(target, table, tableUUID, label); err == nil && !found && label != "" {
			stream, found, err = first(t, scanStream, t.selectStreams(true)+` WHERE label = $1 AND target = $2
				AND (table_name = $3 OR table_uuid = $4 AND table_uuid <> '') ORDER BY number DESC LIMIT 1`,
				storable(label), target, storable(table), tableUUID)
		}
		if err == nil && !found {
			return fault.New(fault.NotFound, "no stream of table %s has the label %q", table, label).
				WithHint("see the streams with `loader stream list`")
		}
		return err
	})
	return stream, err
}

func (s *sqlStore) ReleaseLabel(ctx context.Context, id string) error {
	return s.change(ctx, durable, id, func(t *tx, stream *Stream) error {
		if !stream.State.Final() {
			return forbidden(stream, "give up its label")
		}
		return t.exec(`UPDATE lakeload_streams SET holds_by_uuid = NULL WHERE id = $1`, id)
	})
}

// bind ties a stream and its label to a table's UUID. If another stream holds the label on that table, it keeps it,
// and bind returns that stream's id.
func (t *tx) bind(stream *Stream, tableUUID string) (rival string, err error) {
	if tableUUID == stream.TableUUID || tableUUID == "" {
		return "", nil
	}
	key := labelKey(stream.Target, tableUUID, stream.Label)
	rival, taken, err := first(t, scanOne[string], `SELECT id FROM lakeload_streams WHERE holds_by_uuid = $1`, key)
	if err != nil {
		return "", err
	}
	if taken {
		key = nil
	}
	return rival, t.exec(`UPDATE lakeload_streams SET table_uuid = $2, holds_by_uuid = $3 WHERE id = $1`, stream.ID, tableUUID, key)
}

func labelTaken(stream *Stream, rival string) *fault.Error {
	return fault.New(fault.LabelConflict, "stream %s holds the label %q on table %s", rival, stream.Label, stream.Table).
		WithHint("see what became of that load with `loader stream status %s`", rival)
}
