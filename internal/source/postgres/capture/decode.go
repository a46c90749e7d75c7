package capture

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
	"github.com/lakeload/lakeload/internal/sys/spill"
)

// decoder turns the messages of pgoutput into keys.
type decoder struct {
	*Log
	snapshot Snapshot
	leaves   map[uint32]*leafState
	// id is that of the transaction in hand, and seen says that the run's snapshot sees it.
	id   uint64
	seen bool
	page spill.Page
	key  []byte
}

// leafState has the positions of the key in a leaf's rows, or nil if its changes do not carry the key.
type leafState struct {
	*Track
	positions []int
}

// ErrUndecodable is Read's error for a log that only a new slot gets past. Prepare may then be called again.
var ErrUndecodable = errors.New("PostgreSQL could not decode its log")

// errMark ends the reading.
var errMark = errors.New("the run's mark")

// decode reads the log from the record's position to the run's mark.
func (l *Log) decode(ctx context.Context, run Run) error {
	d := &decoder{Log: l, snapshot: run.Snapshot, leaves: map[uint32]*leafState{}}
	for _, track := range run.Tracks {
		for _, leaf := range track.Table.Leaves {
			d.leaves[leaf.OID] = &leafState{Track: track}
		}
	}
	defer l.closeSender(ctx)
	err := l.whenFree(ctx, func() error {
		if l.sender == nil {
			if err := l.connectSender(ctx); err != nil {
				return err
			}
		}
		err := pglogrepl.StartReplication(ctx, l.sender, l.name, l.record.Position, pglogrepl.StartReplicationOptions{
			PluginArgs: []string{"proto_version '1'", "publication_names '" + l.name + "'", "messages 'true'", "binary 'true'"},
		})
		if err != nil {
			l.closeSender(ctx)
		}
		return err
	})
	if err == nil {
		err = d.receive(ctx)
	}
	switch state := pgclient.State(err); {
	case errors.Is(err, errMark):
		return l.keys.Add(&d.page)
	case state != "" && !pgclient.Transient(err) && !slices.Contains([]string{"53", "57"}, state[:2]):
		// The server's own message could quote a value that is left out.
		return fault.New(fault.Unavailable, "%w for replication slot %s (SQLSTATE %s)", ErrUndecodable, l.name, state).WithHint("read the cause in the server's log")
	default:
		return err
	}
}

func (d *decoder) receive(ctx context.Context) error {
	// A context for each message would cost more than the message.
	sender := d.sender
	defer context.AfterFunc(ctx, func() { _ = sender.Conn().Close() })()
	const longLog = 10_000
	answered := time.Now()
	for n := 0; ; n++ {
		if n == longLog {
			pgclient.Unhurry(sender)
		}
		message, err := sender.ReceiveMessage(context.Background())
		asked := false
		switch m := message.(type) {
		case *pgproto3.ErrorResponse:
			return pgconn.ErrorResponseToPgError(m)
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			return fault.New(fault.Unavailable, "the source has ended the replication, as it does when it shuts down").WithHint("run this again")
		case *pgproto3.CopyData:
			if asked = m.Data[0] == pglogrepl.PrimaryKeepaliveMessageByteID; !asked {
				err = d.take(m.Data[1:])
			}
		}
		if err == nil && (asked || n%64 == 0) && time.Since(answered) > time.Second {
			// It gives no position, so the slot stays where it is.
			answered, err = time.Now(), pglogrepl.SendStandbyStatusUpdate(ctx, sender, pglogrepl.StandbyStatusUpdate{})
		}
		if err != nil {
			return err
		}
	}
}

func (d *decoder) take(data []byte) error {
	wal, err := pglogrepl.ParseXLogData(data)
	if err != nil {
		return err
	}
	message, err := pglogrepl.Parse(wal.WALData)
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		d.id = d.snapshot.widen(m.Xid)
		if d.seen = d.snapshot.sees(d.id); !d.seen && d.end == 0 {
			d.end = m.FinalLSN
		}
	case *pglogrepl.LogicalDecodingMessage:
		if m.Transactional && m.Prefix == d.name && string(m.Content) == d.run {
			return errMark
		}
	case *pglogrepl.RelationMessage:
		if leaf := d.leaves[m.RelationID]; leaf != nil {
			leaf.positions = keyPositions(m, leaf.Key)
		}
	case *pglogrepl.InsertMessage:
		return d.change(m.RelationID, nil, m.Tuple, +1)
	case *pglogrepl.DeleteMessage:
		return d.change(m.RelationID, nil, m.OldTuple, -1)
	case *pglogrepl.UpdateMessage:
		if m.OldTuple == nil {
			return d.change(m.RelationID, nil, m.NewTuple, 0)
		}
		return errors.Join(d.change(m.RelationID, nil, m.OldTuple, -1), d.change(m.RelationID, m.OldTuple, m.NewTuple, +1))
	}
	// A TRUNCATE shows in the table's shape.
	return err
}

// keyPositions is nil unless the replica identity has all of the key, since an update of the rest would not give the old key.
func keyPositions(relation *pglogrepl.RelationMessage, key []string) (positions []int) {
	for _, name := range key {
		at := slices.IndexFunc(relation.Columns, func(c *pglogrepl.RelationMessageColumn) bool { return c.Name == name && c.Flags&1 != 0 })
		if at < 0 {
			return nil
		}
		positions = append(positions, at)
	}
	return positions
}

// change notes a row's key, and by how much the change moves the number of rows with that key. An update leaves a large value of
// the key to its old row.
func (d *decoder) change(oid uint32, old, row *pglogrepl.TupleData, delta int8) error {
	leaf := d.leaves[oid]
	if leaf == nil || !d.seen || leaf.Gap != "" || leaf.From.Snapshot.sees(d.id) {
		return nil
	}
	leaf.Changes, leaf.Growth, d.key = leaf.Changes+1, leaf.Growth+int64(delta), append(d.key[:0], byte(delta))
	for _, at := range leaf.positions {
		value := row.Columns[at]
		if value.DataType == pglogrepl.TupleDataTypeToast && old != nil {
			value = old.Columns[at]
		}
		if value.DataType != pglogrepl.TupleDataTypeBinary {
			leaf.positions = nil
			break
		}
		d.key = appendValue(d.key, value.Data)
	}
	if leaf.positions == nil {
		leaf.Gap = "it has changed, and the log has no key for its rows"
		return nil
	}
	return d.keys.Put(&d.page, leaf.number<<placeBits|placeOf(d.key[1:]), d.key)
}
