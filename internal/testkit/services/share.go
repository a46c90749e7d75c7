package services

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
)

// hostVariable has the URL of the process that starts the shared servers. Without it, a test binary starts its own.
const hostVariable = "LAKELOAD_TEST_HOST"

var (
	hostURL = os.Getenv(hostVariable)
	hosted  = http.NewServeMux()
)

// Host lets other processes share this one's servers, each started when it is first asked for. It returns the
// variable that they need, as NAME=VALUE. Stop ends the servers.
func Host() string {
	server := httptest.NewServer(hosted)
	return hostVariable + "=" + server.URL
}

// hostReply describes a shared server, or says why there is none.
type hostReply[Server any] struct {
	Server       Server
	Error        string
	NotInstalled bool
}

// shared returns a function that gives the one server of this name: the host's, or else one that it starts.
// Only the exported fields of a host's server arrive.
func shared[Server any](name string, start func() (Server, error)) func() (Server, error) {
	once := sync.OnceValues(func() (Server, error) {
		if hostURL != "" {
			return askHost[Server](name)
		}
		return start()
	})
	hosted.HandleFunc("GET /"+name, func(w http.ResponseWriter, _ *http.Request) {
		server, err := once()
		reply := hostReply[Server]{Server: server, NotInstalled: errors.Is(err, errNotInstalled)}
		if err != nil {
			reply.Error = err.Error()
		}
		_ = json.NewEncoder(w).Encode(reply) // A test that has gone needs no answer.
	})
	return once
}

func askHost[Server any](name string) (Server, error) {
	var reply hostReply[Server]
	body, err := get(hostURL + "/" + name)
	if err == nil {
		err = json.Unmarshal(body, &reply)
	}
	switch {
	case reply.NotInstalled:
		err = fmt.Errorf("%s %w", name, errNotInstalled)
	case reply.Error != "":
		err = errors.New(reply.Error)
	}
	return reply.Server, err
}
