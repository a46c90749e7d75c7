package rows_test

import (
	"fmt"
	"testing"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
)

func texts(c *rows.Column) (lines []string) {
	for i := range c.Len {
		lines = append(lines, randomrows.Text(c, i))
	}
	return lines
}

func TestEditsAgreeWithAList(t *testing.T) {
	for seed := range uint64(300) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := randomrows.New(seed)
			field := schema.Field{Name: "c", Type: g.Type(2)}
			whole := g.Column(field, 30)
			start := g.IntN(10)
			source, lines := whole.Slice(start, start+20), texts(whole)[start:start+20]
			column := rows.NewColumn(field.Type)
			var want []string
			for range 12 {
				switch a, b := g.IntN(20), g.IntN(20); g.IntN(4) {
				case 0:
					column.AppendRange(source, min(a, b), max(a, b))
					want = append(want, lines[min(a, b):max(a, b)]...)
				case 1:
					column.AppendRows(source, []int32{int32(a), int32(b), int32(a)})
					want = append(want, lines[a], lines[b], lines[a])
				case 2:
					column.AppendNull()
					want = append(want, "NULL")
				default:
					want = want[:g.IntN(len(want)+1)]
					column.Truncate(len(want))
				}
				randomrows.EqualLines(t, texts(column), want)
			}
		})
	}
}

func TestSingleValuesReadBack(t *testing.T) {
	columns := randomrows.EveryScalar()
	for _, column := range randomrows.New(1).Extremes(columns).Columns {
		again := rows.NewColumn(column.Type)
		for i := range column.Len {
			if err := again.AppendSingle(column.Single(i)); err != nil {
				t.Fatal(err)
			}
		}
		randomrows.EqualLines(t, texts(again), texts(column))
	}
}

func TestSingleValuesFromBeforeAWidening(t *testing.T) {
	for _, c := range []struct{ typ, single, want string }{
		{"long", "\xfe\xff\xff\xff", "-2"}, {"double", "\x00\x00\xc0\x3f", "1.5"}, {"decimal(30,2)", "\xff\x7f", "-1.29"},
	} {
		column := rows.NewColumn(randomrows.MustSchema("c " + c.typ)[0].Type)
		if err := column.AppendSingle([]byte(c.single)); err != nil || randomrows.Text(column, 0) != c.want {
			t.Errorf("%x as %s gave %v, %v", c.single, c.typ, texts(column), err)
		}
		if column.AppendSingle([]byte{}) == nil {
			t.Errorf("no bytes passed for a %s", c.typ)
		}
	}
}

func TestRejectDropsAHalfWrittenRow(t *testing.T) {
	batch := rows.NewBatch(randomrows.MustSchema("id int, tags list<string>"))
	tags := batch.Columns[1]
	rows.Append(batch.Columns[0], int32(1))
	tags.Children[0].AppendBytes([]byte("lost"))
	batch.Reject("tags", "cut off", "")
	rows.Append(batch.Columns[0], int32(2))
	tags.Children[0].AppendBytes([]byte("kept"))
	tags.CloseNested()
	batch.Len++
	randomrows.EqualLines(t, randomrows.Lines(batch), []string{"NULL, NULL", `2, ["kept"]`})
	if len(batch.Bad) != 1 || batch.Bad[0].Row != 0 {
		t.Errorf("the bad rows are %+v", batch.Bad)
	}
	if whole, view := batch.Size(), tags.Slice(1, 2).Size(); whole != 8+8+4+4 || view != 4+4+4 {
		t.Errorf("the batch has %d bytes and the view %d", whole, view)
	}
}
