package csv

import (
	"fmt"
	"slices"

	"github.com/lakeload/lakeload/internal/fault"
)

// tail is where the last records that do not look like data start in the footer.
func (s *scanner) tail() int {
	first := len(s.footer)
	for first > 0 && s.footer[first-1].role != dataRow {
		first--
	}
	return first
}

// checkFooter stops at a closing total or note. Above the rows that --skip-footer names it stops only at a total that says so.
func (s *scanner) checkFooter() error {
	first, err := s.findTotal()
	if first < 0 || err != nil {
		return err
	}
	for i, tail := first-1, s.tail(); i >= tail && s.skipsFooter() == 0; i-- {
		c := s.footer[i]
		apart := c.role == sparseRow && c.gap && i > 0 && !s.footer[i-1].gap && len(c.texts[0]) > 0
		if c.role == closingLine || apart || c.role == raggedRow && first < len(s.footer) && !s.lacksRows() {
			first = i
		}
	}
	if first == len(s.footer) {
		return nil
	}
	c, count, otherwise := s.footer[first], len(s.footer)-first+s.skipsFooter(), "--skip-footer 0 if it is data"
	if s.skipsFooter() > 0 {
		otherwise = "if it is data, remove the rows below it and pass --skip-footer 0"
	}
	if i := slices.IndexFunc(s.footer[:first], closer.isLabelled); i >= 0 {
		otherwise += fmt.Sprintf("; %s further up stays a row unless it is removed from the file", s.show(s.data[s.footer[i].start:s.footer[i].end]))
	}
	doubt := fault.New(fault.Ambiguous, "%s looks like a total or a note below the table", s.show(s.data[c.start:c.end])).
		WithHint("pass %s, or %s", skipFooter(count), otherwise)
	return s.block.Locate(doubt, c.start)
}

// findTotal returns the first record of the footer that has the sums of the rows above, or else their number. So that
// other loads add up nothing, a large file is read again for it. Only Read can do that, and until then the result is -1.
func (s *scanner) findTotal() (int, error) {
	tail := s.tail()
	candidates := make([]bool, len(s.footer))
	for i, c := range s.footer {
		switch {
		case i < tail-1:
			candidates[i] = c.isLabelled() && tail < len(s.footer) && s.footer[tail].isLabelled() && !s.isGroup(i+1, tail)
		case s.skipsFooter() > 0:
			candidates[i] = c.isLabelled()
		default:
			candidates[i] = c.role >= possibleTotal || c.role == dataRow && s.maySum(s.data[:c.start], c.texts)
		}
	}
	// The first of the last rows needs no sums if it says what it is.
	if first := slices.Index(candidates, true); first < 0 || first >= tail && s.footer[first].role == closingLine && s.skipsFooter() == 0 {
		return len(s.footer), nil
	}
	if !s.block.First && s.reread == nil {
		return -1, nil
	}
	search := func(t tally, all bool) int {
		for i, c := range s.footer {
			if candidates[i] && t.matches(c, all) {
				return i
			}
			t.add(c.texts)
		}
		return len(s.footer)
	}
	t, err := s.tallyOf(s.block)
	if err == nil && !s.block.First {
		if search(t, false) == len(s.footer) {
			return len(s.footer), nil
		}
		t, err = s.reread()
	}
	if err != nil {
		return 0, err
	}
	return search(t, true), nil
}

// isGroup reports whether some records of the footer have a total of their own after them, and so are data.
func (s *scanner) isGroup(from, to int) bool {
	t := s.newTally()
	for _, c := range s.footer[from:to] {
		t.add(c.texts)
	}
	return t.matches(s.footer[to], true) || slices.ContainsFunc(s.footer[from:to], closer.isLabelled)
}

// lacksRows reports that what could be the footer is all that the file has, or may begin earlier.
func (s *scanner) lacksRows() bool {
	return s.tail() == 0 && (len(s.footer) == footerRows || s.block.First && s.footer[0].start == 0 && s.footer[0].role == raggedRow)
}

// notesFrom returns the value of --skip-footer that takes in a record, if it is among notes of another width.
func (s *scanner) notesFrom(start int) int {
	notes := s.footer[s.tail():]
	first := slices.IndexFunc(notes, func(c closer) bool { return c.role == raggedRow })
	if first < 0 || start < notes[first].start || s.lacksRows() {
		return 0
	}
	return len(notes) - first + s.skipsFooter()
}

const notesHint = "if it is a note below the table, pass %s; otherwise "

func (s *scanner) hintAtFooter(start int) string {
	count := s.notesFrom(start)
	if count == 0 {
		return ""
	}
	return fmt.Sprintf(notesHint, skipFooter(count)) + "mend the row, or skip bad rows with --max-bad-rows"
}

func skipFooter(count int) string {
	rows := "row"
	if count > 1 {
		rows = fmt.Sprintf("%d rows", count)
	}
	return fmt.Sprintf("--skip-footer %d to leave out the last %s of each file in the load", count, rows)
}
