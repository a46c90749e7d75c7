package csv

import (
	"bytes"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/format/text/blocks"
)

// opens reports whether a quote that is outside any quoted field starts one.
func (d dialect) opens(data []byte, quote int) bool {
	for d.spaced && quote > 0 && data[quote-1] == ' ' {
		quote--
	}
	if mark := quote - len(byteOrderMark); mark >= 0 && data[mark] == byteOrderMark[0] && d.markAt(data, mark) > 0 {
		return mark == 0 || data[mark-1] == '\n' || data[mark-1] == '\r'
	}
	return quote == 0 || data[quote-1] == d.delimiter || data[quote-1] == '\n' || data[quote-1] == '\r'
}

// cut returns the length of all whole records. It runs on one core for the whole file, so it visits only the quotes,
// and looks for line ends only near the end, unless the last record is long.
func (d dialect) cut(data []byte) int {
	const tail = 4 << 10
	// The LF of a last CR may be still to come.
	data = bytes.TrimSuffix(data, []byte("\r"))
	if d.keepsCR || d.escape != 0 && bytes.IndexByte(data, d.escape) >= 0 || d.comment != "" && bytes.Contains(data, []byte(d.comment)) {
		return d.cutByScanning(data)
	}
	if size := d.lastEnd(data, len(data)-tail); size > 0 || len(data) <= tail {
		return size
	}
	return d.lastEnd(data, 0)
}

// cutByScanning is for text whose quotes alone do not show where records end.
func (d dialect) cutByScanning(data []byte) (size int) {
	for size < len(data) {
		end := blocks.LineEnd(data, size)
		if !d.isComment(data, size) && (d.keepsCR || bytes.ContainsAny(data[size:end], string([]byte{d.quote, d.escape}))) {
			end = d.scan(data, size, nil).end
		}
		if end == len(data) {
			break
		}
		size = blocks.NextLine(data, end)
	}
	return size
}

// lastEnd returns the position after the last line end outside quotes, if there is one past from, or else 0.
func (d dialect) lastEnd(data []byte, from int) (size int) {
	const window = 4 << 10
	var quotes [window + chunk]int32
	// outside is where the text after the last closing quote starts, or -1 inside a quoted field.
	outside := 0
	look := func(upTo int) {
		if start := max(outside, from); start < upTo {
			if found := bytes.LastIndexAny(data[start:upTo], "\r\n"); found >= 0 {
				size = start + found + 1
			}
		}
	}
	for base := 0; base < len(data); base += window {
		text := data[base:min(base+window, len(data))]
		if d.quote == 0 || bytes.IndexByte(text, d.quote) < 0 {
			continue
		}
		for _, mark := range quotes[:findMarks(text, int32(base), [4]byte{d.quote, d.quote, d.quote, d.quote}, quotes[:])] {
			// A doubled quote closes the field and at once opens it again.
			if quote := int(mark); outside < 0 {
				outside = quote + 1
			} else if quote == outside || d.opens(data, quote) {
				look(quote)
				outside = -1
			}
		}
	}
	if outside >= 0 {
		look(len(data))
	}
	return size
}

// cutFirst returns the length of the first record.
func (d dialect) cutFirst(data []byte) int {
	if end := d.scan(data, 0, nil).end; end+1 < len(data) {
		return blocks.NextLine(data, end)
	}
	return 0
}

// cut ends a block where it parts no later header from the lines that give it away.
func (b *binding) cut(data []byte) int {
	// In a file with an empty line after each row, no place is better than another.
	const mostSteps = 16
	first := b.cutAboveFooter(data)
	if b.given.RepeatedHeader == "keep" || int64(len(data)) > b.config.MaxRecordSize {
		return first
	}
	size := first
	for range mostSteps {
		if size == 0 || !b.isNearHeader(data, size) {
			return size
		}
		size = b.dialect.cut(data[:size-1])
	}
	return first
}

// isNearHeader reports whether the record at a position may start with a name, or an empty line is next or one of the last two.
func (b *binding) isNearHeader(data []byte, at int) bool {
	end := blocks.LineEnd(data, at)
	if b.isEmptyLine(data[at:end]) || b.mayStartWithName(data[at+b.markAt(data, at):end], end < len(data)) {
		return true
	}
	for range 2 {
		above := bytes.TrimSuffix(bytes.TrimSuffix(data[:at], []byte("\n")), []byte("\r"))
		if at = bytes.LastIndexAny(above, "\r\n") + 1; len(above) > 0 && b.isEmptyLine(above[at:]) {
			return true
		}
	}
	return false
}

// mayStartWithName judges a line by its first filled field, which may be cut off unless the line has ended.
func (b *binding) mayStartWithName(line []byte, ended bool) bool {
	line = bytes.TrimLeft(line, " "+string(rune(b.delimiter)))
	var first [1]cell
	var scratch []byte
	ended = b.scan(line, 0, first[:]).fields > 1 || ended
	start := fold(string(bytes.TrimSpace(first[0].Text(line, &scratch))))
	return slices.ContainsFunc(slices.Concat(b.header...), func(name string) bool {
		rest, starts := strings.CutPrefix(fold(name), start)
		return name != "" && starts && (rest == "" || !ended)
	})
}
