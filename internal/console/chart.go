package console

import (
	"fmt"
	"strings"
	"time"

	"actionplane/internal/search"
)

// chart is stacked columns over time, laid out in a box of 100 units of height, and 10 for each column.
type chart struct {
	Title, Figure, Note string
	Series              []series
	Columns             []column
	// Top and Middle label the scale. They are empty if there is nothing to draw.
	Top, Middle string
}

type series struct{ Name, Tone string }

type column struct {
	X     int
	Start time.Time
	// Words has each series' value, for a tooltip and for the table.
	Words []string
	Bars  []bar
}

type bar struct {
	Y, Height float64
	Tone      string
}

// plot draws a column for each step. values gives a step's, one for each series. If they
// are not stacked, each takes in the one before it, as percentiles do.
func (c chart) plot(steps []search.Step, stacked bool, words func(int64) string, values func(search.Step) []int64) chart {
	tops, highest := make([][]int64, len(steps)), int64(0)
	for i, step := range steps {
		col, top := column{X: 10*i + 1, Start: step.At}, int64(0)
		for _, value := range values(step) {
			if stacked {
				top += value
			}
			top = max(top, value)
			tops[i], col.Words = append(tops[i], top), append(col.Words, words(value))
		}
		c.Columns, highest = append(c.Columns, col), max(highest, top)
	}
	if highest == 0 {
		return c
	}
	scale := roundUp(highest, !stacked)
	c.Top, c.Middle = words(scale), words(scale/2)
	for i := range c.Columns {
		below, floor := int64(0), 100.0
		for j, top := range tops[i] {
			if top > below {
				height := max(100*float64(top-below)/float64(scale), 1) // one call among thousands still shows
				floor -= height
				c.Columns[i].Bars = append(c.Columns[i].Bars, bar{floor, height, c.Series[j].Tone})
			}
			below = top
		}
	}
	return c
}

// roundUp gives a round number whose half is whole: of milliseconds, in the unit that they are read in.
func roundUp(n int64, isTime bool) int64 {
	unit := int64(1)
	for _, larger := range []time.Duration{time.Minute, time.Hour} {
		if isTime && n > larger.Milliseconds()*2/3 {
			unit = larger.Milliseconds()
		}
	}
	for unit*20 <= n {
		unit *= 10
	}
	return (n + 2*unit - 1) / (2 * unit) * 2 * unit
}

// Width is that of the box.
func (c chart) Width() int { return 10 * len(c.Columns) }

// Tip says all that a column does.
func (c chart) Tip(col column) string {
	parts := make([]string, len(c.Series))
	for i, s := range c.Series {
		parts[i] = fmt.Sprint(s.Name, ": ", col.Words[i])
	}
	return strings.Join(parts, ", ")
}
