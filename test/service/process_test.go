//go:build unix

// Package service tests `loader serve` as real processes.
package service

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

const token = "a-token-for-tests"

func TestMain(m *testing.M) { services.Main(m) }

func environment(more ...string) []string {
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "LAKELOAD_") })
	return append(append(inherited, "LAKELOAD_TOKEN="+token), more...)
}

type server struct {
	*exec.Cmd
	t            *testing.T
	client       *http.Client
	url, logPath string
}

// serve starts a server on a free port, and returns once it listens.
func serve(t *testing.T, folder string, arguments ...string) *server {
	t.Helper()
	s := &server{t: t, client: http.DefaultClient, logPath: filepath.Join(t.TempDir(), "log")}
	s.Cmd = exec.Command(services.Loader(t), append(slices.Clone(arguments), "--listen", "127.0.0.1:0")...)
	log, err := os.Create(s.logPath)
	testkit.Check(t, err)
	defer log.Close()
	s.Dir, s.Env, s.Stderr = folder, environment(), log
	output, err := s.StdoutPipe()
	testkit.Check(t, err)
	testkit.Check(t, s.Start())
	t.Cleanup(func() {
		if s.kill(); t.Failed() {
			t.Log(s.log())
		}
	})
	_, err = fmt.Fscanf(output, "listening on %s\n", &s.url)
	testkit.Check(t, err)
	return s
}

func (s *server) log() string {
	text := testkit.ReadFile(s.t, s.logPath)
	return string(text)
}

func (s *server) kill() {
	_ = s.Process.Kill()
	_ = s.Wait()
}

// stop ends the server as systemd does, and wants exit status 0.
func (s *server) stop() {
	s.t.Helper()
	testkit.Check(s.t, s.Process.Signal(syscall.SIGTERM))
	testkit.Check(s.t, s.Wait())
}

// reply has the members that these tests look at, of all kinds of reply.
type reply struct {
	ID, Status, State string
	StreamID          string `json:"stream_id"`
	Scheduled         string `json:"scheduled_at"`
	Rows              struct{ Inserted int }
	Runs              []reply
}

func (s *server) try(method, path string, body io.Reader) (status int, text []byte, err error) {
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, body)
	if err != nil {
		return 0, nil, err
	}
	request.Close = true
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := s.client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	text, err = io.ReadAll(response.Body)
	return response.StatusCode, text, err
}

func (s *server) call(method, path, body string) (decoded reply) {
	s.t.Helper()
	status, text, err := s.try(method, path, strings.NewReader(body))
	if err != nil || status >= 300 {
		s.t.Fatalf("%s %s: %d %s %v", method, path, status, text, err)
	}
	testkit.Check(s.t, json.Unmarshal(text, &decoded))
	return decoded
}
