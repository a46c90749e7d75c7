//go:build unix

package compat

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/promise"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

// description is the part of OpenAPI that a client depends on.
type description struct {
	Paths map[string]map[string]struct {
		OperationID string
		Parameters  []struct {
			Name, In string
			Schema   shape
		}
		RequestBody body
		Responses   map[string]body
	}
	Components struct{ Schemas map[string]*shape }
}

type body struct {
	Content map[string]struct{ Schema *shape }
}

type shape struct {
	Ref        string `json:"$ref"`
	Type       any
	Items      *shape
	AnyOf      []*shape
	Properties map[string]*shape
}

func servedDescription(t *testing.T) (d description) {
	serve := exec.CommandContext(t.Context(), services.Loader(t), "serve", "--listen", "127.0.0.1:0")
	serve.Dir, serve.Env = t.TempDir(), []string{"AWS_EC2_METADATA_DISABLED=true"}
	output, err := serve.StdoutPipe()
	testkit.Check(t, err)
	testkit.Check(t, serve.Start())
	t.Cleanup(func() { _ = serve.Wait() }) // The test's context has killed it by then.
	line, err := bufio.NewReader(output).ReadString('\n')
	testkit.Check(t, err)
	reply, err := http.Get("http://" + regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(line) + "/openapi.json")
	testkit.Check(t, err)
	defer reply.Body.Close()
	testkit.Check(t, json.NewDecoder(reply.Body).Decode(&d))
	return d
}

// TestPromisedRoutes also covers what the commands print with --json, wherever a route sends the same.
func TestPromisedRoutes(t *testing.T) {
	d := servedDescription(t)
	var lines []string
	var describe func(place string, s *shape)
	describe = func(place string, s *shape) {
		switch {
		case s == nil:
			lines = append(lines, place)
		case s.Ref != "":
			lines = append(lines, place+" "+path.Base(s.Ref))
		case s.Items != nil:
			describe(place+"[]", s.Items)
		case s.AnyOf != nil:
			for _, choice := range s.AnyOf {
				describe(place, choice)
			}
		case s.Type == nil:
			lines = append(lines, place+" any")
		default:
			lines = append(lines, fmt.Sprint(place, " ", s.Type))
			for name, property := range s.Properties {
				describe(place+" ."+name, property)
			}
		}
	}
	for name, s := range d.Components.Schemas {
		describe("schema "+name, s)
	}
	for route, operations := range d.Paths {
		for method, operation := range operations {
			place := strings.ToUpper(method) + " " + route
			lines = append(lines, place+" is "+operation.OperationID)
			for _, parameter := range operation.Parameters {
				describe(place+" takes "+parameter.In+" "+parameter.Name, &parameter.Schema)
			}
			for mediaType, content := range operation.RequestBody.Content {
				describe(place+" takes "+mediaType, content.Schema)
			}
			for status, response := range operation.Responses {
				for mediaType, content := range response.Content {
					describe(place+" gives "+status+" "+mediaType, content.Schema)
				}
			}
		}
	}
	promise.Keep(t, "routes.txt", lines)
}
