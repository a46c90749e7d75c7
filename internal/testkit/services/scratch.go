package services

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
)

// The sweeper is a process that removes our files however we end. It reads their names from a pipe, and acts when the
// pipe closes. Every server inherits the pipe, so that is only when the last of them has gone too.
var sweeper struct {
	sync.Mutex
	pipe    *os.File
	command *exec.Cmd
}

// sweeperPipe starts the sweeper on first use.
func sweeperPipe() (*os.File, error) {
	sweeper.Lock()
	defer sweeper.Unlock()
	if sweeper.pipe != nil {
		return sweeper.pipe, nil
	}
	names, pipe, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer names.Close()
	command := exec.Command("xargs", "-0", "rm", "-rf", "--")
	command.Stdin, command.Stderr, command.Dir = names, os.Stderr, "/"
	detach(command)
	if err := command.Start(); err != nil {
		return nil, errors.Join(err, pipe.Close())
	}
	sweeper.pipe, sweeper.command = pipe, command
	return pipe, nil
}

// sweep has the files removed now. The servers must have been stopped.
func sweep() {
	sweeper.Lock()
	defer sweeper.Unlock()
	if sweeper.pipe != nil && sweeper.pipe.Close() == nil {
		_ = sweeper.command.Wait() // It has printed what it could not remove.
	}
}

// removeAtEnd takes an absolute path.
func removeAtEnd(path string) error {
	pipe, err := sweeperPipe()
	if err == nil {
		_, err = fmt.Fprintf(pipe, "%s\x00", path)
	}
	return err
}

// ScratchFolder makes a folder that is removed at the end.
func ScratchFolder(name string) (string, error) {
	folder, err := os.MkdirTemp(tempFolder, "lakeload-"+name+"-")
	if err != nil {
		return "", err
	}
	return folder, removeAtEnd(folder)
}
