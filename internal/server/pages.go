package server

import (
	"errors"
	"net/http"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/server/page"
	"github.com/lakeload/lakeload/internal/server/params"
)

var pageOptions = []*option.Option{params.Own("table", option.Text, "show only the tables whose name holds this text")}

func (s *Server) site() *page.Site {
	return &page.Site{Client: s.client, Runner: s.runner, Syncs: s.config.Syncs, Settings: s.config.Settings, Version: s.config.Version}
}

func sendPage(x *exchange, status int, html []byte, err error) error {
	if err == nil {
		x.w.Header().Set("Content-Security-Policy", page.Policy())
		x.send(status, "text/html; charset=utf-8", html)
	}
	return err
}

func (s *Server) statusPage(x *exchange, given option.Set) error {
	html, err := s.site().Overview(x.Context(), given.Text("table"))
	return sendPage(x, http.StatusOK, html, err)
}

func (s *Server) streamPage(x *exchange, _ option.Set) error {
	html, err := s.site().Stream(x.Context(), x.PathValue("id"))
	if err == nil {
		return sendPage(x, http.StatusOK, html, nil)
	}
	title := "The stream cannot be shown"
	if errors.Is(err, fault.NotFound) {
		title = "No such stream"
	}
	x.err = err
	html, err = s.site().Failure(title, err)
	return sendPage(x, statusOf(x.err), html, err)
}
