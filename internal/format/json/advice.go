package json

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/jsonscan"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text/blocks"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

const (
	// advisedFiles is how many small files are looked at for advice, since each may be no more than its first record.
	advisedFiles = 64
	// surveySize is how far a document that is too large is searched for its rows.
	surveySize = 1 << 30
)

// advise looks at a file's first object, which starts in its head, for a sign that it only wraps the rows.
func (f *Format) advise(reader *blocks.Reader, head []byte, start int, all, alone bool) error {
	if f.advised.Add(1) > advisedFiles && (all || skim(head, start) >= 0) {
		return nil
	}
	text, _, err := reader.Peek(func(data []byte) int {
		if start >= len(data) {
			return 0
		}
		if end := skim(data, start); end >= 0 && jsonscan.Space(data, end) < len(data) {
			alone = false
			return end
		} else if end < 0 && !isUnfinished(data[start:]) {
			return start + 1
		}
		return 0
	})
	if errors.Is(err, fault.Limit) {
		return tooLarge(reader, fault.From(err))
	} else if err != nil {
		return err
	}
	w := walker{outline: outline{surveys: true}}
	_, _ = w.walk(text, 0, true) // the parser reports what is malformed
	if path := w.wrapped(alone); path != "" && !slices.ContainsFunc(f.columns, func(name string) bool { return strings.EqualFold(name, topKey(path)) }) {
		f.wrapper.CompareAndSwap(nil, &path)
		f.config.Note("records", "each object of %s is loaded as one row; if the rows are those in its array %s, use %s", reader.Name, path, recordsFlag(path))
	} else if alone && isKeyedTable(text[start:]) {
		f.config.Note("records", "%s is one object, and is loaded as one row; if pandas wrote it, write it again with orient='records'", reader.Name)
	}
	return nil
}

func topKey(path string) string {
	key, _, _ := strings.Cut(path, ".")
	return key
}

// isKeyedTable reports whether an object holds only arrays, or only objects that start alike, as pandas writes a table.
func isKeyedTable(text []byte) bool {
	var first []byte
	members := 0
	for at, more := jsonscan.Open(text, 0, '}'); more; members++ {
		_, at = jsonscan.Key(text, at)
		start := []byte{jsonscan.Peek(text, at)}
		if start[0] == '{' {
			start, _ = jsonscan.Key(text, jsonscan.Space(text, at+1))
		} else if start[0] != '[' {
			return false
		}
		if members > 0 && !bytes.Equal(start, first) {
			return false
		}
		first = start
		at, more = jsonscan.Next(text, jsonscan.Value(text, at, 0), '}')
	}
	return members > 1
}

// tooLarge adds to the refusal of a file's first object where its rows are.
func tooLarge(reader *blocks.Reader, refusal *fault.Error) error {
	w := walker{outline: outline{surveys: true}}
	for read := 0; read < surveySize && (read == 0 || w.inDocument()); {
		head, _, err := reader.Head()
		if err != nil {
			break
		}
		size, err := w.walk(head, 0, false)
		// Many objects under a usual name leave no doubt, however the document goes on.
		if arrays := w.ranked(); err != nil || size == 0 || len(arrays) > 0 && arrays[0].objects > 1000 && rowsName.MatchString(arrays[0].path) {
			break
		}
		reader.Skip(size)
		read += size
	}
	return withRecords(refusal, w.wrapped(true))
}

func withRecords(refusal *fault.Error, path string) *fault.Error {
	if path == "" || strings.Contains(refusal.Hint, "--records") {
		return refusal
	}
	return refusal.WithHint("if the rows are those in the array %s, use %s%s", path, recordsFlag(path), strings.TrimSuffix("; or else "+refusal.Hint, "; or else "))
}

// explain adds --records to a refusal that may come from taking a wrapper for a row.
func (f *Format) explain(err error) error {
	if path := f.wrapper.Load(); path != nil && (errors.Is(err, fault.Limit) || errors.Is(err, fault.SchemaMismatch)) {
		return withRecords(fault.From(err), *path)
	}
	return err
}

// hintComment is empty for a line that does not look like a comment.
func hintComment(line []byte) string {
	for _, mark := range []string{"//", "#", "```"} {
		if bytes.HasPrefix(line, []byte(mark)) {
			return "pass over such lines with --comment " + shell.Join(mark)
		}
	}
	return ""
}

// hintTitle is for a head with LinesBefore.
func (f *Format) hintTitle(head []byte) string {
	return cmp.Or(hintComment(bytes.TrimSpace(head)), fmt.Sprintf("pass over the lines before the JSON with --skip-rows %d", f.options.SkipRows+LinesBefore(head)))
}

// hintFor says what to do about a record of a file that is no object.
func (f *Format) hintFor(block *blocks.Block, start, end int) string {
	record, head := block.Data[start:end], block.Data[:min(len(block.Data), 4<<10)]
	switch path := f.options.Records; {
	case block.Carry == nil && block.First && start == jsonscan.Space(head, 0) && LinesBefore(head) > 0:
		return f.hintTitle(head)
	case block.Carry == nil, record[0] == 'n':
		return cmp.Or(hintComment(record), hintFraming)
	case record[0] != '[':
		return "a row needs names: load the values as one column with " + throughJq(block.Name, "[inputs | "+path.forJq()+"[] | {value: .}]") +
			", or each array as a row with " + throughJq(block.Name, "[inputs | "+path.forJq()+"]"+asCSV) + " and --no-header"
	case jsonscan.Peek(record, jsonscan.Space(record, 1)) == '{':
		return "take the rows from the inner arrays with " + recordsFlag(path.inside()) + ", or from one of them with its position, from 0, in place of the *"
	default:
		return "a row needs names: load the arrays as CSV with " + throughJq(block.Name, "[inputs | "+path.forJq()+"[]]"+asCSV) + ", and add --no-header unless the first has the names"
	}
}

// asCSV fills short rows, since Google Sheets and others leave out the empty cells at the end.
const asCSV = " | (map(length) | max) as $n | map([.[range($n)]] | @csv)[]"

// throughJq spells a command that converts a file. Long numbers are put in quotes first, since jq before 1.7 rounds them.
// The filter must gather all inputs, so that nothing is loaded if it fails.
func throughJq(file, filter string) string {
	const quoteLongNumbers = `s/"(\\.|[^"\\]++)*"(*SKIP)(*F)|[-\d][-+.\deE]{15,}/"$&"/g`
	return fmt.Sprintf("`perl -pe %s < %s | jq -nr %s | loader load -`", shell.Join(quoteLongNumbers), shell.Join(file), shell.Join(filter))
}
