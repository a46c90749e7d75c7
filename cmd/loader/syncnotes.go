package main

import (
	"context"
	"log/slog"
)

// syncNotes shows a runner's warnings as notes. What it logs at other levels, `sync run` prints as results.
type syncNotes struct{ a *app }

func (syncNotes) Enabled(_ context.Context, level slog.Level) bool { return level == slog.LevelWarn }
func (n syncNotes) WithAttrs([]slog.Attr) slog.Handler             { return n }
func (n syncNotes) WithGroup(string) slog.Handler                  { return n }

func (n syncNotes) Handle(_ context.Context, record slog.Record) error {
	text := record.Message
	for attr := range record.Attrs {
		text += "; " + attr.Key + ": " + attr.Value.String()
	}
	n.a.note("%s", text)
	return nil
}
