package load

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
)

// This file keeps the input's values out of the messages of a private load. A reader cannot always tell which column a text
// belongs to, so all of them go. It rests on one rule of ours: a message shows the input's text only as %q writes it.

// quotedText also matches a text that was cut short. It starts no match inside a word, as in '"'.
var quotedText = regexp.MustCompile(`(^|[\s(\[=:])("(?:[^"\\]|\\.)*(?:"…?|\\?$))`)

// conceal blanks what a message has in quotes, but for names and single marks, such as a delimiter.
func (r columnRules) conceal(message string) string {
	if !r.private {
		return message
	}
	// A row of values that is taken for a header matches no name.
	trusted := !slices.ContainsFunc(r.unmatched(), func(rule schema.Rule) bool { return rule.Use != schema.Tested })
	return quotedText.ReplaceAllStringFunc(message, func(match string) string {
		before, rest, _ := strings.Cut(match, `"`)
		text, err := strconv.Unquote(`"` + rest)
		isMark := len(text) <= 1 && !strings.ContainsFunc(text, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) })
		if err == nil && (isMark || r.choice.IsName(text, trusted)) {
			return match
		}
		return before + `"…"`
	})
}

// concealError is conceal for an error of the source. It drops the cause, whose text has the value too.
func (r columnRules) concealError(err error) error {
	if err == nil || !r.private {
		return err
	}
	known := fault.From(err)
	// This command has only a cursor's value, and a cursor is never withheld.
	advice, _, _ := strings.Cut(known.Hint, " loader checkpoint set ")
	message, hint := r.conceal(known.Message), r.conceal(advice)+known.Hint[len(advice):]
	if message == known.Message && hint == known.Hint || errors.Is(err, source.ErrGuessWrong) || errors.Is(err, context.Canceled) {
		return err
	}
	return fault.New(known.Code, "%s", message).At(known.Location).WithHint("%s", hint).About(known.Option)
}

// concealBad does the same for the rows that could not be read. withheld has the paths of the fields that are read, but not
// stored as they are. Their reasons go whole, since a typed value is shown without quotes.
func (r columnRules) concealBad(bad []rows.BadRow, withheld []string) []rows.BadRow {
	bad = slices.Clone(bad)
	for i := range bad {
		b := &bad[i]
		b.Reason, b.Hint = r.conceal(b.Reason), r.conceal(b.Hint)
		if slices.ContainsFunc(withheld, func(path string) bool { return strings.HasPrefix(b.Column+".", path+".") }) {
			b.Reason = "the value does not fit the column's type"
		}
	}
	return bad
}

// shapedOrigin shows no text of the input.
type shapedOrigin struct {
	rows.Origin
	// unread has the rows that could not be read, in order.
	unread []int
}

func withoutText(batch *rows.Batch) shapedOrigin {
	o := shapedOrigin{Origin: batch.Origin}
	for _, bad := range batch.Bad {
		o.unread = append(o.unread, bad.Row)
	}
	slices.Sort(o.unread)
	return o
}

func (o shapedOrigin) Place(row int) string {
	if o.Origin == nil {
		return ""
	}
	return o.Origin.Place(row)
}

// Text is nil where the writer is to show the row's columns, and empty where those mean nothing.
func (o shapedOrigin) Text(row int) []byte {
	if _, found := slices.BinarySearch(o.unread, row); found {
		return []byte{}
	}
	return nil
}
