package server

import (
	"context"
	"net/http"
	"time"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
)

type probe struct {
	Status string `json:"status"`
}

func (s *Server) health(x *exchange, _ option.Set) error {
	x.sendJSON(http.StatusOK, probe{"ok"})
	return nil
}

// ready needs no token, so the cause of a failure goes only to the log.
func (s *Server) ready(x *exchange, _ option.Set) error {
	if s.stopping.Load() {
		return errStopping
	}
	ctx, cancel := context.WithTimeout(x.Context(), 3*time.Second)
	defer cancel()
	if _, err := s.client.Streams(ctx, engine.StreamFilter{Limit: 1}); err != nil {
		s.log.Error("not ready", "error", err.Error())
		return fault.New(fault.Unavailable, "the state store cannot be reached").WithHint("see the server's log")
	}
	x.sendJSON(http.StatusOK, probe{"ready"})
	return nil
}
