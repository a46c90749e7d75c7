package topic

import (
	"context"
	"slices"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source/topic/internal/connect"
)

// metaPrefix is there because query engines keep names such as _partition for themselves.
const metaPrefix = "_meta_"

const (
	metaKey       = metaPrefix + "key"
	metaPartition = metaPrefix + "partition"
	metaOffset    = metaPrefix + "offset"
	metaTime      = metaPrefix + "time"
)

// metaColumns returns those that the choice takes.
func metaColumns(choice *schema.Choice) schema.Schema {
	return slices.DeleteFunc(schema.Schema{
		{Name: metaKey, Type: schema.Of(schema.Binary)},
		{Name: metaPartition, Type: schema.Of(schema.Int)},
		{Name: metaOffset, Type: schema.Of(schema.Long)},
		{Name: metaTime, Type: schema.Of(schema.Timestamptz)},
	}, func(column schema.Field) bool { return choice.Of(column.Name) != schema.Take })
}

// bindMeta takes the position of each of the source's meta columns.
func (b *batcher) bindMeta(positions []int) error {
	b.meta, b.hashesKey = positions, b.choice.Hashes(metaKey)
	also := map[string]schema.Kind{metaKey: schema.String, metaPartition: schema.Long}
	for i, meta := range b.source.meta {
		switch column := b.columns[positions[i]]; {
		case slices.Contains(b.given, positions[i]):
			return fault.New(fault.SchemaMismatch, "both the messages and --meta-columns would fill column %q", column.Name).
				WithHint("leave --meta-columns out")
		case meta.Name != metaKey && b.choice.Hashes(meta.Name):
			return fault.New(fault.Usage, "of the meta columns only %s can be hashed", metaKey).WithHint("leave the other out with --exclude %s", meta.Name)
		case column.Type.Kind != meta.Type.Kind && column.Type.Kind != also[meta.Name]:
			return fault.New(fault.SchemaMismatch, "column %q is %s, but --meta-columns needs it to be %s", column.Name, column.Type, meta.Type)
		case meta.Name == metaKey:
			b.guardsKey = b.source.env.Private && !b.choice.Withholds(metaKey) && !b.choice.WithholdsOnly(metaPrefix)
		}
	}
	return nil
}

func (c *chunk) fillMeta() {
	for i, position := range c.meta {
		name, column := c.source.meta[i].Name, c.batch.Columns[position]
		for row := range c.messages {
			switch message := &c.messages[row]; {
			case name == metaOffset:
				rows.Append(column, message.Offset)
			case name == metaPartition && column.Type.Kind == schema.Int:
				rows.Append(column, c.partition)
			case name == metaPartition:
				rows.Append(column, int64(c.partition))
			case name == metaTime && message.Time >= 0:
				rows.Append(column, message.Time)
			case name == metaTime, message.Key == nil:
				column.AppendNull()
			default:
				if reason := appendHashable(column, message.Key, c.hashesKey); reason != "" {
					column.AppendNull()
					c.batch.Bad = append(c.batch.Bad, rows.BadRow{Row: row, Column: c.columns[position].Name, Reason: reason})
				}
			}
		}
	}
}

// checkKeyShows refuses to store a message's key, unless that is a record of columns which the table stores as they are.
func (c *chunk) checkKeyShows(ctx context.Context, key []byte) error {
	if len(key) == 0 {
		return nil
	}
	record, t, err := c.keyAsJSON(ctx, key)
	if err = ignoreBad(err); err != nil {
		return err
	}
	shows := record != nil && record[0] == '{' && !t.IsScalar()
	for name, value := range connect.Members(record) {
		shows = shows && value[0] != '{' && value[0] != '[' && c.isStoredAsItIs(name)
	}
	if shows {
		return nil
	}
	return fault.New(fault.Usage, "column %s would store the message's key, which may hold a value that is left out or hashed", metaKey).
		WithHint("add --exclude %[1]s, or --hash %[1]s", metaKey)
}

func (c *chunk) isStoredAsItIs(name []byte) bool {
	if !c.shown[string(name)] {
		position, _ := c.matcher.Find(string(name))
		c.shown[string(name)] = slices.Contains(c.given, position) && !c.choice.Withholds(string(name))
	}
	return c.shown[string(name)]
}
