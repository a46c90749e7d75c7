package services

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"time"
)

const (
	startTimeout = 4 * time.Minute
	// grpcOffset is how far above each of its ports SeaweedFS takes another.
	grpcOffset = 10_000
)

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
}

type process struct {
	program
	command *exec.Cmd
	exited  chan struct{}
}

func (p program) logPath() string { return filepath.Join(p.folder, "log") }

// start runs the program until stop, Stop or the death of this process.
func (p program) start() (*process, error) {
	log, err := os.OpenFile(p.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	if p.stopSignal == nil {
		p.stopSignal = os.Kill
	}
	command := exec.Command(p.path, p.args...)
	command.Dir, command.Stdout, command.Stderr = p.folder, log, log
	command.Env = append([]string{"PATH=/usr/bin:/bin", "LANG=C.UTF-8", "HOME=" + p.folder, "AWS_EC2_METADATA_DISABLED=true"}, p.env...)
	if err := confine(command, p); err != nil {
		return nil, err
	}
	running, started := &process{p, command, make(chan struct{})}, make(chan error)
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

func (p *process) await(ready func() error) error {
	deadline := time.After(startTimeout)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := ready()
		if err == nil {
			return nil
		}
		select {
		case <-p.exited:
			return p.failure(errors.New(p.command.ProcessState.String()))
		case <-deadline:
			return p.failure(fmt.Errorf("not ready after %v: %w", startTimeout, err))
		case <-time.After(pause):
		}
	}
}

func (p *process) failure(cause error) error {
	log, _ := os.ReadFile(p.logPath())
	return fmt.Errorf("%s: %w; its log ends:\n%s", filepath.Base(p.path), cause, log[max(0, len(log)-4000):])
}

func (p *process) stop() {
	_ = p.command.Process.Signal(p.stopSignal) // It may have ended already.
	<-p.exited
}

// freePort picks below the range that the kernel gives to outgoing connections,
// so that none takes the port before its server does, or during a restart.
func freePort() string {
	for {
		if port := 10_000 + rand.IntN(grpcOffset); isFree(port) && isFree(port+grpcOffset) {
			return strconv.Itoa(port)
		}
	}
}

func isFree(port int) bool {
	listener, err := net.Listen("tcp", loopback(strconv.Itoa(port)))
	return err == nil && listener.Close() == nil
}

func loopback(port string) string { return "127.0.0.1:" + port }

// client keeps no connection, and so no goroutine, between requests.
var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}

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

// answers returns a readiness check.
func answers(url string) func() error {
	return func() error {
		request, err := http.NewRequest(http.MethodGet, url, nil)
		if err == nil {
			_, err = send(request)
		}
		return err
	}
}
