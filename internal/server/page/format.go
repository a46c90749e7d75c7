package page

import (
	"fmt"
	"html/template"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

func functions() template.FuncMap {
	return template.FuncMap{
		"number":   humanize.Comma,
		"size":     func(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) },
		"clock":    func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
		"relative": func(t time.Time) string { return relative(time.Since(t)) },
		"took":     func(from, to time.Time) string { return span(to.Sub(from)) },
		"words":    func(state any) string { return strings.ToLower(strings.ReplaceAll(fmt.Sprint(state), "_", " ")) },
		"tone":     tone,
	}
}

func relative(age time.Duration) string {
	switch {
	case age.Abs() < 10*time.Second:
		return "just now"
	case age < 0:
		return "in " + span(-age)
	default:
		return span(age) + " ago"
	}
}

func span(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < 10*time.Second:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d < 2*time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%d h", d/time.Hour)
	default:
		return fmt.Sprintf("%d days", d/day)
	}
}

// tone is the colour of the state of a stream, a sync, a run or a load.
func tone(state any) string {
	switch fmt.Sprint(state) {
	case "COMMIT_SUCCESS", "ok", "succeeded", "committed", "already_committed", "no_changes":
		return "good"
	case "COMMIT_FAILED", "failing", "failed", "unknown", "interrupted":
		return "bad"
	case "CREATED", "SEALED", "COMMIT_SUBMITTED", "running":
		return "busy"
	default:
		return "idle"
	}
}
