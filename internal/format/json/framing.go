package json

import (
	"bytes"
	"errors"

	"github.com/lakeload/lakeload/internal/data/jsonscan"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text/blocks"
)

// begin passes what comes before a file's first record or document, and returns how to cut the rest.
func (f *Format) begin(reader *blocks.Reader, alone bool) (blocks.Cut, error) {
	if err := reader.SkipLines(f.options.SkipRows); err != nil {
		return nil, err
	}
	for {
		head, all, err := reader.Head()
		start := jsonscan.Space(head, 0)
		switch {
		case err != nil:
			return nil, err
		case start == len(head) && !all:
			reader.Skip(len(bytes.TrimSuffix(head, []byte("\r"))))
		case len(f.lines.comment) > 0 && bytes.HasPrefix(head[start:], f.lines.comment):
			reader.Skip(start)
			if err := reader.SkipLines(1); err != nil {
				return nil, err
			}
		default:
			return f.chooseCut(reader, head, all, alone)
		}
	}
}

func (f *Format) chooseCut(reader *blocks.Reader, head []byte, all, alone bool) (blocks.Cut, error) {
	titles, start := findStart(head)
	inArrays := len(f.options.Records.steps) > 0 || jsonscan.Peek(head, start) == '['
	switch {
	case inArrays && titles > 0:
		title := firstLine(bytes.TrimSpace(head))
		return nil, fault.New(fault.BadInput, "%s is not JSON", scalar.Quote(title)).At(reader.Place()).WithHint("%s", f.hintTitle(head))
	case inArrays:
		return cutArrays(reader, &walker{path: &f.options.Records, file: reader.Name, comment: f.lines.comment}), nil
	case jsonscan.Peek(head, start) == '{' && titles == 0:
		return f.lines.cut, f.advise(reader, head, start, all, alone)
	default:
		return f.lines.cut, nil
	}
}

// LinesBefore counts the lines, such as a program's greeting, that come before the JSON in a file's head.
// It is 0 if the head starts as JSON does, or shows none within a few lines.
func LinesBefore(head []byte) int {
	count, _ := findStart(head)
	return count
}

func findStart(head []byte) (linesBefore, start int) {
	const most = 8
	first := blanks(head, jsonscan.Space(head, 0))
	line := firstLine(head[first:])
	// A log line such as "[INFO] started" is no array.
	if opener := jsonscan.Peek(line, 0); opener == '{' || opener == '[' &&
		(isUnfinished(line) || jsonscan.Value(line, 0, 0) > 0 && bytes.HasSuffix(bytes.TrimSpace(line), []byte("]")) || startsRows(head, first)) {
		return 0, first
	}
	for count, at := 0, 0; count <= most && at < len(head); count, at = count+1, blocks.NextLine(head, blocks.LineEnd(head, at)) {
		if start = blanks(head, at); !startsRows(head, start) {
			continue
		}
		if end := jsonscan.Value(head, start, 0); end >= 0 && len(bytes.TrimSpace(head[end:blocks.LineEnd(head, end)])) == 0 || isUnfinished(head[start:]) {
			return count, start
		}
	}
	return 0, first
}

func startsRows(head []byte, at int) bool {
	first, second := jsonscan.Peek(head, at), jsonscan.Peek(head, jsonscan.Space(head, at+1))
	return first == '{' && second == '"' || first == '[' && second == '{'
}

var (
	// errDeferred makes each stop before the record that it has just visited.
	errDeferred = errors.New("the record waits for its turn")
	// errUnproven says that a line which only looked like one object is none.
	errUnproven = errors.New("the line is not one object")
)

// visitor gets a record, and reports whether it wants more. Unless the record is proven, it may return errUnproven.
type visitor func(start, end int, proven bool) (more bool, err error)

// each visits the records of a block from a position on. It returns where it stopped.
func (f *Format) each(block *blocks.Block, at int, visit visitor) (int, error) {
	w, _ := block.Carry.(*walker)
	for more, proven := true, w != nil; more && (w != nil || at < len(block.Data)); {
		start, end, next, found := at, 0, 0, false
		var err error
		if !proven {
			end, next, found = likely(block.Data, at)
			// After one object that is not a line, there are likely to be more.
			found = found && int64(end-start) <= f.config.MaxRecordSize
			proven = !found && block.Data[at] == '{'
		}
		switch {
		case found:
		case w != nil:
			if start, end, err = w.nextRow(block, at); err != nil || start < 0 {
				return len(block.Data), err
			}
			next = end
		default:
			if start, end, next, err = f.lines.next(block.Data, at, true); err != nil {
				return at, block.Locate(err, start)
			} else if start < 0 {
				at = next
				continue
			}
		}
		if int64(end-start) > f.config.MaxRecordSize {
			return next, block.Locate(f.config.TooLong(), start)
		}
		switch more, err = visit(start, end, !found); {
		case err == nil:
		case errors.Is(err, errUnproven):
			more, proven = true, true
			continue
		case errors.Is(err, errDeferred):
			return start, nil
		default:
			return next, block.Locate(err, start)
		}
		if at = next; w != nil {
			w.passValue()
		}
	}
	return at, nil
}
