package page

import (
	"slices"
	"time"

	"github.com/lakeload/lakeload/commit"
)

// The chart's size, in the units of its viewBox.
const (
	chartBars   = 30
	barPitch    = 8
	chartHeight = 32
)

// chart has a bar for each of a table's latest loads, the newest on the right. A bar's height is the number of rows changed.
type chart struct {
	Bars    []bar
	Largest int64
}

type bar struct {
	X, Y, Height int
	Rows         int64
	Time         time.Time
	StreamID     string
	Undone       bool
}

// isLoad leaves out maintenance and the like, which make a table no fresher. Other engines' writes count.
func isLoad(commit commit.Snapshot) bool {
	return commit.Counts != nil || slices.Contains([]string{"append", "overwrite", "delete"}, commit.Operation)
}

func newChart(history []commit.Snapshot) (c chart) {
	var before int64
	for _, commit := range history {
		// For another engine's commit, the change in the table's size is all that is known.
		rows := max(commit.Rows-before, before-commit.Rows)
		if before = commit.Rows; commit.Counts != nil {
			rows = commit.Counts.Inserted + commit.Counts.Updated + commit.Counts.Deletes
		}
		if isLoad(commit) {
			c.Bars = append(c.Bars, bar{Rows: rows, Time: commit.Time, StreamID: commit.StreamID, Undone: commit.Undone})
		}
	}
	c.Bars = slices.Clone(c.Bars[max(0, len(c.Bars)-chartBars):])
	for _, b := range c.Bars {
		c.Largest = max(c.Largest, b.Rows)
	}
	for i := range c.Bars {
		b := &c.Bars[i]
		b.Height = max(2, int(float64(b.Rows)/float64(max(c.Largest, 1))*chartHeight))
		b.X, b.Y = (chartBars-len(c.Bars)+i)*barPitch, chartHeight-b.Height
	}
	return c
}
