package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
)

// printable spells out control characters, so that users' text cannot move the cursor or forge a line.
func printable(text string) string {
	if !strings.ContainsFunc(text, unicode.IsControl) {
		return text
	}
	var escaped strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) {
			escaped.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

// printableLines is printable for a message that may have several lines of its own.
func printableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	return strings.Join(lines, "\n  ")
}

// grid prints rows in aligned columns.
type grid [][]string

func (g *grid) add(cells ...string) { *g = append(*g, cells) }

func (g grid) print(out io.Writer) {
	var aligned strings.Builder
	writer := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, cells := range g {
		for _, cell := range cells {
			fmt.Fprint(writer, printable(cell), "\t")
		}
		fmt.Fprintln(writer)
	}
	_ = writer.Flush() // A strings.Builder cannot fail.
	for line := range strings.Lines(aligned.String()) {
		fmt.Fprintln(out, strings.TrimRight(line, " \n"))
	}
}

// number groups digits in threes. A negative count is one that is not known.
func number[T int | int64](n T) string {
	if n < 0 {
		return "?"
	}
	return humanize.Comma(int64(n))
}

func count[T int | int64](n T, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return number(n) + " " + noun + "s"
}

func size(bytes int64) string {
	if bytes < 1024 {
		return number(bytes) + " B"
	}
	value, unit := float64(bytes)/1024, 0
	for ; value >= 1024; value /= 1024 {
		unit++
	}
	return fmt.Sprintf("%.1f %ciB", value, "KMGTPE"[unit])
}

func clock(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05Z") }

// withoutZeros drops the column of a heading if it counts nothing in any row.
func (g grid) withoutZeros(heading string) grid {
	at := slices.Index(g[0], heading)
	if !slices.ContainsFunc(g[1:], func(row []string) bool { return row[at] != "" && row[at] != "0" }) {
		for i, row := range g {
			g[i] = slices.Delete(row, at, at+1)
		}
	}
	return g
}
