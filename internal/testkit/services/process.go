package services

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"
)

// startTimeout only ends a hang: a server that fails is noticed at once. On a busy machine Trino takes many minutes.
const startTimeout = 15 * time.Minute

// program says how to run a server.
type program struct {
	folder string // its working directory, which also gets its log
	path   string
	args   []string
	env    []string
	// unprivileged runs it as another user if we are root.
	unprivileged bool
	// stopSignal ends it at once, along with its children. The default is os.Kill.
	stopSignal os.Signal
	// listening is what it logs once it holds its port. Until then, whatever answers there is not this server.
	listening string
}

type process struct {
	program
	command *exec.Cmd
	exited  chan struct{}
	// logStart is where this run's part of the log begins.
	logStart int64
}

func (p program) logPath() string { return filepath.Join(p.folder, "log") }

// start runs the program until stop, Stop or the death of this process.
func (p program) start() (*process, error) {
	log, err := os.OpenFile(p.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	logStart, err := log.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	pipe, err := sweeperPipe()
	if err != nil {
		return nil, err
	}
	if p.stopSignal == nil {
		p.stopSignal = os.Kill
	}
	command := exec.Command(p.path, p.args...)
	command.Dir, command.Stdout, command.Stderr, command.ExtraFiles = p.folder, log, log, []*os.File{pipe}
	command.Env = append([]string{
		"PATH=/usr/bin:/bin", "LANG=C.UTF-8", "HOME=" + p.folder, "TMPDIR=" + p.folder, "AWS_EC2_METADATA_DISABLED=true",
	}, p.env...)
	if err := confine(command, p); err != nil {
		return nil, err
	}
	running, started := &process{p, command, make(chan struct{}), logStart}, make(chan error)
	go func() {
		// Linux signals the child when the thread that started it ends, so the thread is held for the child's life.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(running.exited)
		started <- command.Start()
		_ = command.Wait() // The outcome is in ProcessState.
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	onStop(running.stop)
	return running, nil
}

// run runs the program to its end.
func (p program) run() error {
	running, err := p.start()
	if err != nil {
		return err
	}
	if <-running.exited; !running.command.ProcessState.Success() {
		return running.failure(errors.New(running.command.ProcessState.String()))
	}
	return nil
}

// serve starts the program and waits until ready returns nil.
func (p program) serve(ready func() error) (*process, error) {
	running, err := p.start()
	if err != nil {
		return nil, err
	}
	return running, running.await(ready)
}

// await waits until the server holds its port and ready returns nil.
func (p *process) await(ready func() error) error {
	err := poll(p.exited, func() error {
		if !bytes.Contains(p.log(), []byte(p.listening)) {
			return fmt.Errorf("it has not logged %q", p.listening)
		}
		return ready()
	})
	if err != nil {
		p.stop()
		return p.failure(err)
	}
	return nil
}

func (p *process) log() []byte {
	log, _ := os.ReadFile(p.logPath()) // A lost log is an empty one.
	return log[min(p.logStart, int64(len(log))):]
}

func (p *process) failure(cause error) error {
	log := p.log()
	if bytes.Contains(bytes.ToLower(log), []byte("address already in use")) {
		cause = errPortTaken
	}
	return fmt.Errorf("%s: %w; its log ends:\n%s", filepath.Base(p.path), cause, log[max(0, len(log)-4000):])
}

// poll calls ready until it returns nil, the server has exited or startTimeout has passed.
func poll(exited <-chan struct{}, ready func() error) error {
	deadline := time.After(startTimeout)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := ready()
		if err == nil {
			return nil
		}
		select {
		case <-exited:
			return fmt.Errorf("it has ended: %w", err)
		case <-deadline:
			return fmt.Errorf("not ready after %v: %w", startTimeout, err)
		case <-time.After(pause):
		}
	}
}

func (p *process) stop() {
	_ = p.command.Process.Signal(p.stopSignal) // It may have ended already.
	<-p.exited
}

// client keeps no connection, and so no goroutine, between requests.
var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 2 * startTimeout}

// send returns the body of a successful reply.
func send(request *http.Request) ([]byte, error) {
	reply, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err == nil && reply.StatusCode >= 300 {
		err = fmt.Errorf("%s %s: %s: %s", request.Method, request.URL, reply.Status, body)
	}
	return body, err
}

func get(url string) ([]byte, error) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	return send(request)
}
