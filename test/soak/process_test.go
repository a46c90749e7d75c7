//go:build unix

package soak

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"time"
)

const (
	// patience only turns a hang into a failure.
	patience = 3 * time.Minute
	// outlastLease is longer than the claim and the lease that a killed process leaves behind.
	outlastLease = 11 * time.Second
	mostKills    = 4
)

// report is how a process ended.
type report struct {
	killed bool
	exit   int
	text   string

	Status   string
	StreamID string `json:"stream_id"`
	State    string
	Rows     counts
	Error    struct{ Code string }
	Streams  []struct {
		StreamID string `json:"stream_id"`
	}
}

type counts struct{ Inserted, Updated, Deleted int }

// run runs a command, whose words have no spaces, and sends it SIGKILL if it takes longer than limit.
func (s *site) run(command string, limit time.Duration) (report, error) {
	var stdout, stderr bytes.Buffer
	p := exec.Command(s.loader, append(strings.Fields(command), "--json")...)
	p.Dir, p.Env, p.Stdout, p.Stderr = s.folder, s.env, &stdout, &stderr
	if err := p.Start(); err != nil {
		return report{}, err
	}
	killer := time.AfterFunc(limit, func() { _ = p.Process.Kill() })
	_ = p.Wait() // The exit status says how it ended.
	fired := !killer.Stop()
	r := report{killed: !p.ProcessState.Exited(), exit: p.ProcessState.ExitCode()}
	r.text = fmt.Sprintf("loader %s: %s\n%s%s", command, p.ProcessState, &stdout, &stderr)
	if r.killed && fired && limit < patience {
		s.kills.Add(1)
		// This spares the rerun its wait. It also lets the leases of live processes run out, which they must survive.
		return r, s.store.ShiftClock(context.Background(), outlastLease)
	}
	if err := json.Unmarshal(stdout.Bytes(), &r); err != nil {
		return r, fmt.Errorf("%w: %s", err, r.text)
	}
	return r, nil
}

// finish runs a command until it succeeds, and kills most of the first tries at some moment of their lives.
func (s *site) finish(random *rand.Rand, command string) (report, error) {
	s.commands.Add(1)
	words := strings.Fields(command)
	kind := strings.Join(words[:min(len(words), 2)], " ")
	for try := 0; ; try++ {
		limit, start := patience, time.Now()
		if try < mostKills && random.IntN(3) > 0 {
			limit = time.Duration(1.1 * random.Float64() * float64(s.lifetime(kind)))
		}
		r, err := s.run(command, limit)
		if err == nil && r.exit == 0 && try == 0 {
			s.lifetimes.Store(kind, time.Since(start))
		}
		// PostgreSQL may still be applying the commit of a killed process when the rerun reads the checkpoint.
		overtaken := try > 0 && r.Error.Code == "checkpoint_moved"
		switch {
		case err != nil || r.exit == 0:
			return r, err
		case !r.killed && !overtaken || try > mostKills:
			return r, fmt.Errorf("try %d of %s", try+1, r.text)
		}
	}
}

// lifetime is how long the last command of a kind took that was not killed.
func (s *site) lifetime(kind string) time.Duration {
	if last, known := s.lifetimes.Load(kind); known {
		return last.(time.Duration)
	}
	return 50 * time.Millisecond
}
