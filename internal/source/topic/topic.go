// Package topic loads snapshots of a partitioned log, such as a Kafka or DataHub topic.
//
// A service supplies a Topic, which only lists and reads. This package decides what to read, from the checkpoint up to
// ends that it fixes, cuts that into slots, and turns messages into rows.
package topic

import (
	"context"
	"fmt"
	"time"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/source"
)

// Topic is one topic of some service. Describe is called before the other methods that do I/O, which may run concurrently.
// Errors are faults, and come within seconds if the service cannot be reached.
type Topic interface {
	// Identify does no I/O.
	Identify() Identity
	// Describe says what the topic holds now.
	Describe(ctx context.Context) (State, error)
	// OffsetAt returns the offset of the first message at or after a time. If there is none it returns the partition's
	// end or more.
	OffsetAt(ctx context.Context, partition int32, at time.Time) (int64, error)
	// Read hands over the messages whose offsets are in the range, in order, a few MiB at most at a time, and returns
	// once no more of them can come. emit keeps the slice and all that it refers to. If retention has removed the next
	// message, Read returns a Gap. It returns an error from emit as it is.
	Read(ctx context.Context, r Range, emit func([]Message) error) error
	Close() error
}

// Identity names a topic.
type Identity struct {
	// Address holds no secret, and no setting that may change while the topic stays the same.
	Address string
	// Name is also the default name of the checkpoint.
	Name string
	// Unit is the service's word for a partition.
	Unit string
}

// State is what a topic holds at one moment.
type State struct {
	// ID changes when the topic is deleted and made again. It is empty if the service does not say.
	ID         string
	Partitions []Partition
	// Compacted says that only compaction removes messages, so a missing one is no gap.
	Compacted bool
	// MayCompact says that the topic is Replicated, and that its settings do not rule compaction out.
	MayCompact bool
	// TombstoneRetention is how long compaction keeps a tombstone at least. It is negative if the service does not say.
	TombstoneRetention time.Duration
	// Young says that the topic is too new for retention to have removed anything.
	Young bool
	// Format is set if the topic brings its own columns. Otherwise the options say how to read Message.Value.
	Format Format
}

// Partition is one ordered part of a topic. Its offsets start at 0.
type Partition struct {
	ID int32
	// Parents were split or merged into this one. They need not be listed any more.
	Parents []int32
	// First is the offset of the oldest retained message, and End the offset after the newest committed one. They are equal if
	// the partition is empty. A service that cannot tell how many messages have expired may give 0 for both, and set Drained.
	First, End int64
	// Drained says that the partition holds no message, and that its true End is unknown.
	Drained bool
	// Closed says that End will never move. It must have been true before End was read.
	Closed bool
}

// Range is the offsets of one partition from From up to, and not including, To.
type Range struct {
	Partition int32 `json:"partition"`
	From      int64 `json:"from"`
	To        int64 `json:"to"`
}

// Message is one record of a topic.
type Message struct {
	Offset int64
	// Time is in microseconds since 1970, or negative if the message has none.
	Time int64
	// Key is nil if the message has none.
	Key []byte
	// Value is nil for a tombstone, unless Record is set.
	Value []byte
	// Record is whatever the topic's own Format reads in place of Value.
	Record any

	// first marks the first of a run of messages that follow each other, when a Scan shows them.
	first bool
}

func (m *Message) isTombstone() bool { return m.Value == nil && m.Record == nil }

// Gap is the error for a read of offsets that retention has removed.
type Gap struct {
	// From is the first offset that is lost, and Next the one at which reading can go on.
	From, Next int64
}

func (g Gap) Error() string { return fmt.Sprintf("offsets %d to %d are gone", g.From, g.Next-1) }

// Format finds the columns of messages, as source.Source's Discover does, and how to turn them into rows. It never sees a
// tombstone. scan visits all messages if request.Whole, and otherwise a sample; it need not be called. If a sample is not enough,
// a Format returns source.ErrGuessWrong and is called again with all messages.
type Format func(ctx context.Context, request source.Request, scan Scan) (Layout, error)

// Scan visits messages one at a time. It adds the message's place to an error from visit.
type Scan func(visit func(*Message) error) error

// Layout is what a Format found.
type Layout struct {
	Inputs []schema.Input
	// NewDecoder is told where the columns of Inputs go. It is safe for concurrent use.
	NewDecoder func(to schema.Merged) Decoder
}

// Decoder adds a message to a batch as exactly one row, through Batch.Reject if it is a bad one, and says what the row
// does. Columns that the messages do not give may be nil in the batch; any other gets a value or NULL. An error, such as
// source.ErrGuessWrong, ends the reading and is given the message's place. A Decoder is for one goroutine at a time.
type Decoder func(ctx context.Context, batch *rows.Batch, message *Message) (rows.Mark, error)
