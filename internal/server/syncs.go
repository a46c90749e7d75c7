package server

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/server/params"
	"github.com/lakeload/lakeload/internal/syncs"
)

type syncList struct {
	Syncs []syncs.Status `json:"syncs"`
}

type runList struct {
	Runs []syncs.Run `json:"runs"`
}

func (s *Server) listSyncs(x *exchange, _ option.Set) error {
	statuses, err := s.runner.Status(x.Context(), s.config.Syncs)
	if err == nil {
		x.sendJSON(http.StatusOK, syncList{listed(statuses)})
	}
	return err
}

func (s *Server) getSync(x *exchange, _ option.Set) error {
	sync, err := syncs.Find(s.config.Syncs, x.PathValue("name"))
	if err != nil {
		return err
	}
	statuses, err := s.runner.Status(x.Context(), []*syncs.Sync{sync})
	if err == nil {
		x.sendJSON(http.StatusOK, statuses[0])
	}
	return err
}

func (s *Server) listRuns(x *exchange, given option.Set) error {
	_, err := syncs.Find(s.config.Syncs, x.PathValue("name"))
	limit, limitErr := limitOf(given)
	if err = cmp.Or(err, limitErr); err != nil {
		return err
	}
	runs, err := s.runner.Runs(x.Context(), x.PathValue("name"), limit)
	if err == nil {
		x.sendJSON(http.StatusOK, runList{listed(runs)})
	}
	return err
}

var runOptions = []*option.Option{
	params.Own("tables", option.Names, "load only these of the sync's tables"),
	params.Own("label", option.Text, "two runs with the same label load once"),
	params.Own("full-refresh", option.Switch, "overwrite each table from its whole source, and set its checkpoint"),
	params.Own("force", option.Switch, "let a full refresh remove rows that its source cannot bring back"),
}

func (s *Server) startRun(x *exchange, given option.Set) error {
	run, err := s.scheduler.Start(x.Context(), x.PathValue("name"), option.Into[syncs.Request](given))
	if errors.Is(err, fault.Busy) {
		x.w.Header().Set("Retry-After", retryAfterSeconds)
	}
	if err != nil {
		return err
	}
	x.w.Header().Set("Location", "/v1/runs/"+run.ID)
	x.sendJSON(http.StatusAccepted, run)
	return nil
}

func (s *Server) getRun(x *exchange, _ option.Set) error {
	run, err := s.runner.FindRun(x.Context(), x.PathValue("id"))
	if err == nil {
		x.sendJSON(http.StatusOK, run)
	}
	return err
}
