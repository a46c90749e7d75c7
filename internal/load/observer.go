package load

import (
	"slices"
	"sync"
	"sync/atomic"
)

// Observer follows a load. Its zero value is ready; its counters can be read while the load runs.
type Observer struct {
	// OnNote gets each note once, and OnStep a line whenever a long step starts or moves. Either may be nil.
	// They are called one at a time.
	OnNote func(text string)
	OnStep func(line string)

	// Rows have been read. Done of Total, which is 0 if it is not known, measures the input.
	Rows, Done, Total atomic.Int64

	mu    sync.Mutex
	seen  map[string]bool
	notes []string
	skips map[string]int64
	// held has the notes about input of which some may yet be left out, while holding is set.
	held    []string
	holding bool
}

// maxNotes bounds the notes of a load of very many files.
const maxNotes = 100

func (o *Observer) note(text string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.holding {
		if len(o.held) <= maxNotes && !slices.Contains(o.held, text) {
			o.held = append(o.held, text)
		}
		return
	}
	if len(o.notes) == maxNotes {
		text = "there are more notes, which are not shown"
	}
	if o.seen[text] || len(o.notes) > maxNotes {
		return
	}
	if o.seen == nil {
		o.seen = map[string]bool{}
	}
	o.seen[text], o.notes = true, append(o.notes, text)
	if o.OnNote != nil {
		o.OnNote(text)
	}
}

// hold keeps the notes back until they are released or dropped.
func (o *Observer) hold() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.holding = true
}

func (o *Observer) dropHeld() (held []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	held, o.held, o.holding = o.held, nil, false
	return held
}

func (o *Observer) release() {
	for _, text := range o.dropHeld() {
		o.note(text)
	}
}

func (o *Observer) skip(what string, n int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.skips == nil {
		o.skips = map[string]int64{}
	}
	o.skips[what] = n
}

// Skipped returns how many files or messages the load has passed over.
func (o *Observer) Skipped() (sum int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, n := range o.skips {
		sum += n
	}
	return sum
}

func (o *Observer) step(line string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.OnStep != nil {
		o.OnStep(line)
	}
}

func (o *Observer) restart(total int64) {
	o.Rows.Store(0)
	o.Done.Store(0)
	o.Total.Store(total)
}
