package server

import (
	"cmp"
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/source/files"
	"github.com/lakeload/lakeload/statemachine"
)

// formats are the media types that name a format. Under any other type the content tells.
var formats = files.MediaTypes()

type uploaded struct {
	// Status is "staged", or "already_finished" if the body was ignored.
	Status   string             `json:"status"`
	StreamID string             `json:"stream_id"`
	Slot     *engine.SlotStatus `json:"slot"`
	Notes    []string           `json:"notes,omitempty"`
}

func (s *Server) uploadSlot(x *exchange, given option.Set) error {
	slot, err := strconv.Atoi(x.PathValue("slot"))
	if err != nil || slot < 0 || slot >= statemachine.MaxSlots {
		return fault.New(fault.Usage, "a slot is a number from 0 to %d", statemachine.MaxSlots-1)
	}
	// Even an upload that is refused holds its slot, or the stream could commit without rows that were meant for it.
	refused := cmp.Or(x.badQuery, s.checkUpload(x, &given))
	stream, err := s.attach(x)
	if err != nil {
		return cmp.Or(refused, err)
	}
	reply := uploaded{Status: "staged", StreamID: stream.ID()}
	observer := &load.Observer{OnNote: func(note string) { reply.Notes = append(reply.Notes, note) }}
	held, err := load.HoldSlot(x.Context(), s.client, stream, slot, given.Has("replace"), observer)
	if err == nil {
		defer held.Close()
	}
	if err = cmp.Or(refused, err); err == nil {
		err = s.stage(x, given, held, observer)
	}
	if errors.Is(err, fault.SlotFinished) {
		reply.Status, reply.Notes, err = "already_finished", []string{"the slot stays as it is; replace=true would write it again"}, nil
		// A retried task must get to see its success, however long its body is.
		if x.Header.Get("Expect") == "" {
			_, err = io.Copy(io.Discard, x.body)
		}
	}
	if err != nil {
		return err
	}
	if reply.Slot, err = stream.Slot(x.Context(), slot); err == nil {
		x.sendJSON(http.StatusOK, reply)
	}
	return err
}

// checkUpload finds the faults that show before the body is read.
func (s *Server) checkUpload(x *exchange, given *option.Set) error {
	// HTTP gives such a request an empty body, whatever follows its headers, and the slot would finish without its rows.
	if x.ContentLength == 0 && x.Header.Get("Content-Length") == "" {
		return refuse(http.StatusLengthRequired, fault.New(fault.Usage, "the request does not say where its body ends").
			WithHint("send Content-Length, or chunks over HTTP/1.1"))
	}
	if x.body.limit = s.config.MaxUploadSize; x.ContentLength > x.body.limit {
		return errTooLarge(x.body.limit)
	}
	media, err := readMediaHeaders(x.Header)
	*given = given.Over(media)
	return cmp.Or(err, checkReading(*given))
}

// readMediaHeaders returns the options that headers imply, and refuses a body that is not simply one file.
func readMediaHeaders(header http.Header) (implied option.Set, err error) {
	mediaType, parameters, _ := mime.ParseMediaType(header.Get("Content-Type"))
	encoding := strings.ToLower(header.Get("Content-Encoding"))
	switch {
	case strings.HasPrefix(mediaType, "multipart/"):
		return implied, refuse(http.StatusUnsupportedMediaType, fault.New(fault.Usage, "the body must be the file itself, and not a form").WithHint("with curl, use -T FILE"))
	case !slices.Contains([]string{"", "identity", "gzip", "zstd"}, encoding):
		return implied, refuse(http.StatusUnsupportedMediaType, fault.New(fault.Usage, "a body may be compressed with gzip or zstd, and not with %.40q", encoding))
	case header.Get("Content-Range") != "":
		return implied, fault.New(fault.Usage, "a slot is uploaded whole, without Content-Range").WithHint("split the rows among several slots")
	}
	if format := formats[mediaType]; format != "" {
		implied = implied.With("format", format).With("encoding", parameters["charset"])
	}
	return implied, nil
}

// stage runs the body through the pipeline of `loader stream write`.
func (s *Server) stage(x *exchange, given option.Set, slot *load.Slot, observer *load.Observer) (err error) {
	leave, err := s.uploads.enter()
	if err != nil {
		return err
	}
	defer leave()
	upload, err := files.Receive(x.body, s.client.Limits().TempDir)
	if err != nil {
		return err
	}
	defer upload.Close()
	defer func() {
		s.metrics.uploadBytes.Add(float64(x.body.size.Load()))
		if err == nil {
			return
		}
		// A broken body explains whatever else went wrong. It ends the request's context a moment before its read returns.
		if errors.Is(context.Cause(x.Context()), context.Canceled) {
			_, _ = upload.Wait(context.WithoutCancel(x.Context()))
		}
		if !x.body.complete() {
			err = cmp.Or(x.body.err(), err)
		}
	}()
	limits, done, err := s.uploads.awaitTurn(x.Context(), upload)
	if err != nil {
		return err
	}
	defer done()
	if err := slot.Fill(x.Context(), load.Options{Sources: []string{"-"}, Given: given, Upload: upload, ReadLimits: limits}); err != nil {
		return err
	}
	s.metrics.uploadRows.Add(float64(observer.Rows.Load()))
	return nil
}
