// Package page renders the status pages. They are plain HTML with one inline style sheet: no script, no outside asset.
package page

import (
	"bytes"
	"context"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"slices"
	"sync"
	"time"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/syncs"
)

var (
	//go:embed *.html
	templateFiles embed.FS
	//go:embed style.css
	style string
)

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(functions()).ParseFS(templateFiles, "*.html"))
})

// Policy returns the pages' Content-Security-Policy, which allows their own style sheet and little else.
func Policy() string {
	sum := sha256.Sum256([]byte(style))
	return "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) +
		"'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
}

// Site is what the pages show.
type Site struct {
	Client *engine.Client
	Runner *syncs.Runner
	Syncs  []*syncs.Sync
	// Settings are pairs of a flag and its value, which complete each command that a page suggests.
	Settings []string
	Version  string
}

// frame is what every page has. Links are relative to Root, so that a proxy may put the server under a prefix.
type frame struct {
	Title, Root, Version string
	Now                  time.Time
	Style                template.CSS
}

func (s *Site) frame(title, root string) frame {
	return frame{Title: title, Root: root, Version: s.Version, Now: time.Now(), Style: template.CSS(style)}
}

func render(name string, data any) ([]byte, error) {
	var html bytes.Buffer
	err := templates().ExecuteTemplate(&html, name, data)
	return html.Bytes(), err
}

// maxSlots bounds the slots that a stream's page lists. Unfinished ones come first.
const maxSlots = 500

// Stream renders a stream's page.
func (s *Site) Stream(ctx context.Context, id string) ([]byte, error) {
	stream, err := s.Client.AttachStream(ctx, id)
	if err != nil {
		return nil, err
	}
	status, err := stream.Status(ctx)
	if err != nil {
		return nil, err
	}
	slots := slices.Concat(
		slices.DeleteFunc(slices.Clone(status.Slots), func(slot engine.SlotStatus) bool { return slot.Finished }),
		slices.DeleteFunc(slices.Clone(status.Slots), func(slot engine.SlotStatus) bool { return !slot.Finished }))
	return render("stream.html", struct {
		frame
		engine.Status
		Listed []engine.SlotStatus
		Advice advice
	}{s.frame(status.Table+" stream", "../"), status, slots[:min(len(slots), maxSlots)], s.adviceFor(status.Summary)})
}

// Failure renders the error page for a stream that cannot be shown.
func (s *Site) Failure(title string, err error) ([]byte, error) {
	return render("failure.html", struct {
		frame
		Error *fault.Error
	}{s.frame(title, "../"), fault.From(err)})
}
