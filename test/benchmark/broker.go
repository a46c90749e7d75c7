//go:build unix

package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// startBroker sets $topic. The broker is a process of its own, since Linux counts our peak memory as each child's too.
func startBroker(ctx context.Context, vars variables) (stop func(), err error) {
	broker := exec.CommandContext(ctx, vars["kafka"], "serve", filepath.Join(vars["data"], "rows.jsonl"))
	broker.Stderr = os.Stderr
	lifeline, err := broker.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := broker.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := broker.Start(); err != nil {
		return nil, err
	}
	stop = func() {
		lifeline.Close()
		_ = broker.Wait()
	}
	address, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		stop()
		return nil, fmt.Errorf("the broker did not start: %w", err)
	}
	vars["topic"] = strings.TrimSpace(address)
	return stop, nil
}
