package main

import (
	"bufio"
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/lakeload/lakeload/datahub/datahubtest"
)

// TestTopicScripts gives each script a DataHub server. $T is the address of the topic shop/orders there.
func TestTopicScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/topic",
		Setup: func(env *testscript.Env) error {
			server, err := datahubtest.Start(datahubtest.Config{})
			if err != nil {
				return err
			}
			env.Defer(func() { server.Close() })
			env.Values["server"] = server
			hub := strings.Replace(server.URL(), "http", "datahub", 1)
			env.Vars = append(env.Vars, "HUB="+hub, "T="+hub+"/shop/orders?tls=false", "DATAHUB_ACCESS_ID=test", "DATAHUB_ACCESS_KEY=test",
				"AWS_EC2_METADATA_DISABLED=true", "GORACE=atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "advance": advance},
	})
}

// advance DURATION moves the server's clock.
func advance(ts *testscript.TestScript, _ bool, args []string) {
	d, err := time.ParseDuration(args[0])
	ts.Check(err)
	ts.Value("server").(*datahubtest.Server).Advance(d)
}

func TestTopicServeTakesTheCredentialsOfItsEnvironment(t *testing.T) {
	t.Setenv("DATAHUB_ACCESS_ID", "me")
	t.Setenv("DATAHUB_ACCESS_KEY", "first")
	ctx, stop := context.WithCancel(t.Context())
	output, stdout := io.Pipe()
	status := make(chan int, 1)
	go func() {
		defer stdout.Close()
		status <- execute(ctx, []string{"topic", "serve", "--listen", "127.0.0.1:0"}, nil, stdout, t.Output())
	}()
	line, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	create := []string{"topic", "create", strings.Fields(line)[1]}
	statuses := [3]int{execute(ctx, create, nil, t.Output(), t.Output())}
	t.Setenv("DATAHUB_ACCESS_KEY", "second")
	statuses[1] = execute(ctx, []string{"topic", "show", create[2]}, nil, t.Output(), t.Output())
	stop()
	if statuses[2] = <-status; statuses != [3]int{exitDone, exitFailed, exitDone} {
		t.Errorf("create, show with another key, and serve ended with %v", statuses)
	}
}
