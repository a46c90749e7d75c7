package server

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/server/params"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/source/files"
	"github.com/lakeload/lakeload/statemachine"
)

const defaultCommitWait = 10 * time.Minute

func (s *Server) createStream(x *exchange, given option.Set) error {
	if err := s.checkTable(given.Text("table")); err != nil {
		return err
	}
	if err := checkReading(given); err != nil {
		return err
	}
	stream, err := load.CreateStream(x.Context(), s.client, given)
	if err != nil && (stream == nil || !errors.Is(err, fault.AlreadyCommitted)) {
		return err
	}
	x.w.Header().Set("Location", "/v1/streams/"+stream.ID())
	return sendStatus(x, http.StatusCreated, stream)
}

// checkReading refuses options that would fail every upload. Opening a source of files does no I/O.
func checkReading(given option.Set) error {
	_, err := files.Open([]string{"-"}, option.Into[files.Options](given), source.Env{})
	return err
}

// checkTable refuses names that would give a caller a say in paths. A catalog's server may build a folder from the
// name; and in a database that is also a state store or a catalog, some tables hold the paths that we read and write.
func (s *Server) checkTable(name string) error {
	if err := engine.CheckTableName(name); err != nil {
		return err
	}
	if strings.ContainsAny(name, `/\%`) || strings.Contains(name, "..") {
		return fault.New(fault.Usage, `over HTTP a table's name cannot hold /, \, %% or ..`)
	}
	for part := range strings.SplitSeq(strings.ToLower(name), ".") {
		part = strings.Trim(part, `" `)
		if s.client.Capabilities().Reserves(part) {
			return refuse(http.StatusForbidden, fault.New(fault.Denied, "the name %s is kept for the tables of Lakeload, of a catalog or of PostgreSQL", part))
		}
	}
	return nil
}

func sendStatus(x *exchange, code int, stream *engine.Stream) error {
	status, err := stream.Status(x.Context())
	if err == nil {
		status.Error = params.Spelling.Error(status.Error)
		x.sendJSON(code, status)
	}
	return err
}

func (s *Server) attach(x *exchange) (*engine.Stream, error) {
	stream, err := s.client.AttachStream(x.Context(), x.PathValue("id"))
	if errors.Is(err, fault.NotFound) {
		return nil, fault.From(err).WithHint("see: GET /v1/streams")
	}
	return stream, err
}

// onStream does a step to the stream in the path, and replies with where that leaves it.
func (s *Server) onStream(x *exchange, step func(*engine.Stream) error) error {
	stream, err := s.attach(x)
	if err == nil {
		err = step(stream)
	}
	if err != nil {
		return err
	}
	return sendStatus(x, http.StatusOK, stream)
}

func (s *Server) getStream(x *exchange, _ option.Set) error {
	return s.onStream(x, func(*engine.Stream) error { return nil })
}

func (s *Server) sealStream(x *exchange, _ option.Set) error {
	return s.onStream(x, func(stream *engine.Stream) error { return stream.Seal(x.Context()) })
}

func (s *Server) cancelStream(x *exchange, _ option.Set) error {
	return s.onStream(x, func(stream *engine.Stream) error {
		_, err := stream.Cancel(x.Context(), "cancelled through the HTTP API")
		return err
	})
}

type streamList struct {
	Streams []engine.Summary `json:"streams"`
}

var streamListOptions = append([]*option.Option{
	params.Own("table", option.Text, "list only the streams of this table"),
	params.Own("label", option.Text, "list only the table's latest stream with this label"),
	params.Own("state", option.Names, "list only streams in these states"),
}, limitOptions...)

func (s *Server) listStreams(x *exchange, given option.Set) (err error) {
	filter := engine.StreamFilter{Table: given.Text("table")}
	if filter.States, err = engine.ParseStates(given.List("state")); err != nil {
		return err
	}
	if filter.Limit, err = limitOf(given); err != nil {
		return err
	}
	var list streamList
	if label := given.Text("label"); label != "" {
		list.Streams, err = s.holderOf(x.Context(), filter, label)
	} else {
		list.Streams, err = s.client.Streams(x.Context(), filter)
	}
	if err == nil {
		x.sendJSON(http.StatusOK, list)
	}
	return err
}

func (s *Server) holderOf(ctx context.Context, filter engine.StreamFilter, label string) ([]engine.Summary, error) {
	if filter.Table == "" || len(filter.States) > 0 {
		return nil, fault.New(fault.Usage, "label goes with table, and not with state")
	}
	stream, err := s.client.AttachLabel(ctx, filter.Table, label)
	if errors.Is(err, fault.NotFound) {
		return []engine.Summary{}, nil
	}
	if err != nil {
		return nil, err
	}
	status, err := stream.Status(ctx)
	return []engine.Summary{status.Summary}, err
}

var waitOptions = []*option.Option{
	params.Own("wait", option.Switch, "wait for the outcome (default true); if false, the reply is 202 once the COPY job is recorded"),
	params.Own("timeout", option.Duration, "how long to wait, like 30s (default 10m); the job goes on afterwards"),
}

func (s *Server) commitStream(x *exchange, given option.Set) error {
	stream, err := s.attach(x)
	if err != nil {
		return err
	}
	return s.commit(x, given, stream)
}

func (s *Server) retryStream(x *exchange, given option.Set) error {
	stream, err := s.attach(x)
	if err == nil {
		stream, err = stream.Retry(x.Context())
	}
	if err != nil {
		return err
	}
	return s.commit(x, given, stream)
}

// commit submits the stream's COPY job to the server's workers. Only "committed" and "already_committed" come with 200.
func (s *Server) commit(x *exchange, given option.Set, stream *engine.Stream) error {
	wait := struct {
		Wait    bool          `option:"wait"`
		Timeout time.Duration `option:"timeout"`
	}{true, defaultCommitWait}
	given.Fill(&wait)
	before, err := stream.Staged(x.Context())
	if err != nil {
		return err
	}
	result, err := stream.CommitAsync(x.Context(), given)
	if result.State == statemachine.CommitSubmitted {
		s.jobs.start(stream)
	}
	if err == nil && result.State == statemachine.CommitSubmitted && wait.Wait {
		result, err = s.awaitCommit(x.Context(), stream, result, wait.Timeout)
	}
	report, status := load.NewReport(stream.Spec().Table.Name, result, err), http.StatusOK
	switch {
	case result.State == statemachine.CommitFailed:
		// Whatever the cause was, sending this again will not help: the stream needs a retry.
		status = http.StatusConflict
	case err != nil:
		status = statusOf(err)
	case result.State == statemachine.CommitSubmitted:
		report.Status, report.Checkpoint, status = load.Unknown, load.Checkpoint{}, http.StatusAccepted
		x.w.Header().Set("Location", "/v1/streams/"+stream.ID())
	case before.State == statemachine.CommitSuccess:
		report.Status = load.AlreadyCommitted
	}
	x.err = err
	report.Error = params.Spelling.Error(report.Error)
	x.sendJSON(status, report)
	return nil
}

func (s *Server) awaitCommit(ctx context.Context, stream *engine.Stream, submitted engine.Result, limit time.Duration) (engine.Result, error) {
	waiting, cancel := context.WithTimeoutCause(ctx, limit, errors.New("it is still running"))
	defer cancel()
	if err := s.jobs.await(waiting, stream); err != nil {
		return submitted, fault.New(fault.OutcomeUnknown, "the commit of stream %s has no outcome yet: %s", stream.ID(), load.Explain(err).Message).
			WithHint("send this request again to find out")
	}
	return stream.Wait(ctx, engine.WaitOptions{})
}
