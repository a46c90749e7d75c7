// Command host runs a command whose tests all share one set of servers, and one build of the program.
// It also gives them a temporary folder, which it removes with whatever a killed test has left there.
//
//	go run ./test/host go test ./...
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/lakeload/lakeload/internal/testkit/services"
)

func main() {
	log.SetFlags(0)
	if err := run(os.Args[1:]); err != nil {
		log.Fatal("host: ", err)
	}
}

func run(args []string) error {
	if len(args) == 0 {
		return errors.New("give a command, such as: go test ./bulkload ./staging")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	defer services.Stop()
	folder, err := services.ScratchFolder("tests")
	if err != nil {
		return err
	}
	// A PostgreSQL server that a test starts in there runs as another user.
	if err := os.Chmod(folder, 0o711); err != nil {
		return err
	}
	command := exec.CommandContext(ctx, args[0], args[1:]...)
	command.Env = append(os.Environ(), services.Host(), "TMPDIR="+folder)
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	return command.Run()
}
