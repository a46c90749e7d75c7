package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/lakeload/lakeload/internal/load"
)

// How often progress is shown. A load that ends sooner shows none.
const (
	barInterval  = 200 * time.Millisecond
	lineInterval = 5 * time.Second
)

// progress shows a load on standard error: a bar on a terminal, and otherwise a line now and then.
type progress struct {
	observer *load.Observer
	out      io.Writer
	// width is the terminal's, or 0 if there is none.
	width int

	mu    sync.Mutex
	step  string
	since time.Time
	drawn bool
}

// watch returns an observer whose notes and progress are shown until stop is called.
func (a *app) watch() (observer *load.Observer, stop func()) {
	p := &progress{observer: &load.Observer{}, out: a.stderr, step: "looking at the input", since: time.Now()}
	interval := lineInterval
	if file, ok := a.stderr.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		if p.width, _, _ = term.GetSize(int(file.Fd())); p.width > 0 {
			interval = barInterval
		}
	}
	p.observer.OnNote = func(text string) { p.locked(func() { p.erase(); a.note("%s", text) }) }
	p.observer.OnStep = func(line string) { p.locked(func() { p.step, p.since = line, time.Now() }) }

	done := make(chan struct{})
	var shown sync.WaitGroup
	shown.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for !a.quiet {
			select {
			case <-ticker.C:
				p.locked(p.draw)
			case <-done:
				p.locked(p.erase)
				return
			}
		}
	})
	return p.observer, func() {
		close(done)
		shown.Wait()
	}
}

func (p *progress) locked(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do()
}

func (p *progress) erase() {
	if p.drawn {
		fmt.Fprint(p.out, "\r\x1b[K")
		p.drawn = false
	}
}

func (p *progress) draw() {
	line := printable(p.step)
	if line == "" {
		line = p.staging()
	}
	if p.width == 0 {
		fmt.Fprintln(p.out, line)
		return
	}
	runes := []rune(line)
	fmt.Fprint(p.out, "\r\x1b[K", string(runes[:min(len(runes), p.width-1)]))
	p.drawn = true
}

func (p *progress) staging() string {
	rows, done, total := p.observer.Rows.Load(), p.observer.Done.Load(), p.observer.Total.Load()
	line := fmt.Sprintf("%s, %s a second", count(rows, "row"), number(int64(float64(rows)/max(time.Since(p.since).Seconds(), 0.001))))
	if total <= 0 {
		return "staging: " + line
	}
	share := min(float64(done)/float64(total), 1)
	if p.width == 0 {
		return fmt.Sprintf("staging: %.0f%%, %s", 100*share, line)
	}
	const cells = 24
	filled := int(share * cells)
	return fmt.Sprintf("[%s%s] %3.0f%%  %s", strings.Repeat("=", filled), strings.Repeat(" ", cells-filled), 100*share, line)
}
