package server

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/source/files"
	"github.com/lakeload/lakeload/statemachine"
)

const defaultCommitWait = 10 * time.Minute

func defineCreate(o *options, f *pflag.FlagSet) {
	o.allow(f, streamFlags, commitFlags, readingFlags)
	f.IntVar(&o.load.Stream.Writers, "writers", 0, "the commit needs exactly the slots 0 to N-1")
	f.StringVar(&o.load.Stream.Fingerprint, "fingerprint", "", "a sum of the input, such as a hash of its files; the same label with another one is a conflict")
}

func (s *Server) createStream(x *exchange, o *options) error {
	if err := s.checkTable(o.load.Stream.Table); err != nil {
		return err
	}
	if err := checkReading(o.load.Read); err != nil {
		return err
	}
	stream, err := load.CreateStream(x.Context(), s.client, o.load)
	if err != nil && (stream == nil || !errors.Is(err, fault.AlreadyCommitted)) {
		return err
	}
	x.w.Header().Set("Location", "/v1/streams/"+stream.ID())
	return sendStatus(x, http.StatusCreated, stream)
}

// checkReading refuses options that would fail every upload. Opening a source of files does no I/O.
func checkReading(read load.ReadOptions) error {
	_, err := files.Open([]string{"-"}, read.Files, source.Env{})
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

func (s *Server) getStream(x *exchange, _ *options) error {
	return s.onStream(x, func(*engine.Stream) error { return nil })
}

func (s *Server) sealStream(x *exchange, _ *options) error {
	return s.onStream(x, func(stream *engine.Stream) error { return stream.Seal(x.Context()) })
}

func (s *Server) cancelStream(x *exchange, _ *options) error {
	return s.onStream(x, func(stream *engine.Stream) error {
		_, err := stream.Cancel(x.Context(), "cancelled through the HTTP API")
		return err
	})
}

type streamList struct {
	Streams []engine.Summary `json:"streams"`
}

func defineStreamList(o *options, f *pflag.FlagSet) {
	f.StringVar(&o.load.Stream.Table, "table", "", "list only the streams of this table")
	f.StringVar(&o.load.Stream.Label, "label", "", "list only the table's latest stream with this label")
	f.StringSliceVar(&o.states, "state", nil, "list only streams in these states")
	defineLimit(o, f)
}

func (s *Server) listStreams(x *exchange, o *options) (err error) {
	filter := engine.StreamFilter{Table: o.load.Stream.Table, Limit: o.limit}
	if filter.States, err = engine.ParseStates(o.states); err != nil {
		return err
	}
	if err := o.checkLimit(); err != nil {
		return err
	}
	var list streamList
	if label := o.load.Stream.Label; label != "" {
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

func defineCommit(o *options, f *pflag.FlagSet) {
	o.allow(f, commitFlags)
	f.BoolVar(&o.wait, "wait", true, "wait for the outcome; if false, the reply is 202 once the COPY job is recorded")
	f.DurationVar(&o.timeout, "timeout", defaultCommitWait, "how long to wait, like 30s; the job goes on afterwards")
}

func (s *Server) commitStream(x *exchange, o *options) error {
	stream, err := s.attach(x)
	if err != nil {
		return err
	}
	return s.commit(x, o, stream)
}

func defineRetry(o *options, f *pflag.FlagSet) {
	defineCommit(o, f)
	o.load.Commit.BindForce(f)
}

func (s *Server) retryStream(x *exchange, o *options) error {
	if _, err := o.load.Commit.Resolve(); err != nil {
		return err
	}
	stream, err := s.attach(x)
	if err == nil {
		stream, err = stream.Retry(x.Context())
	}
	if err != nil {
		return err
	}
	return s.commit(x, o, stream)
}

// commit submits the stream's COPY job to the server's workers. Only "committed" and "already_committed" come with 200.
func (s *Server) commit(x *exchange, o *options, stream *engine.Stream) error {
	resolved, err := o.load.Commit.Resolve()
	if err != nil {
		return err
	}
	before, err := stream.Staged(x.Context())
	if err != nil {
		return err
	}
	result, err := stream.CommitAsync(x.Context(), resolved)
	if result.State == statemachine.CommitSubmitted {
		s.jobs.start(stream)
	}
	if err == nil && result.State == statemachine.CommitSubmitted && o.wait {
		result, err = s.awaitCommit(x.Context(), stream, result, o.timeout)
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
