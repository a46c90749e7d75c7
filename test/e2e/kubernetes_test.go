package e2e

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/staging"
)

// manifest is what the test needs of a ConfigMap or a Job.
type manifest struct {
	Data map[string]string
	Spec struct {
		Completions int
		Template    struct {
			Spec struct {
				InitContainers []container `yaml:"initContainers"`
				Containers     []container
			}
		}
	}
}

type container struct{ Command, Args []string }

func readManifests(t *testing.T, name string) (all []manifest) {
	file, err := os.Open(filepath.Join("../../examples/kubernetes", name))
	testkit.Check(t, err)
	defer file.Close()
	for decoder := yaml.NewDecoder(file); ; {
		var next manifest
		err := decoder.Decode(&next)
		if errors.Is(err, io.EOF) {
			return all
		}
		testkit.Check(t, err)
		all = append(all, next)
	}
}

// inPod prepares a container's command in a folder of its own, which must stay empty.
func (s *site) inPod(c container, variables map[string]string, index int) *process {
	pairs := []string{"$(JOB_COMPLETION_INDEX)", strconv.Itoa(index)}
	for name, value := range variables {
		pairs = append(pairs, "$("+name+")", value)
	}
	words := slices.Concat(c.Command, c.Args)
	for i, word := range words {
		words[i] = strings.NewReplacer(pairs...).Replace(word)
	}
	testkit.Equal(s.t, "the program", words[0], "loader")
	p := s.command(words[1:]...)
	p.Dir = s.t.TempDir()
	s.t.Cleanup(func() { testkit.Equal(s.t, "files in a pod", contents(s.t, p.Dir), "") })
	return p
}

func (s *site) upload(name, content string) {
	s.t.Helper()
	object, err := staging.New(s.s3.Options()).Create(s.t.Context(), s.s3.URL+"/"+name)
	testkit.Check(s.t, err)
	_, err = io.WriteString(object, content)
	testkit.Check(s.t, errors.Join(err, object.Commit()))
}

// The pods share PostgreSQL and S3, and no folder.
func TestTheKubernetesExample(t *testing.T) {
	t.Parallel()
	serverSites.each(t, func(t *testing.T, newSite func(*testing.T) *site) {
		s, manifests := newSite(t), readManifests(t, "workers.yaml")
		variables, workers := manifests[0].Data, manifests[1].Spec
		committer := readManifests(t, "committer.yaml")[0].Spec.Template.Spec.Containers[0]
		variables["TABLE"], variables["INPUT"] = s.table, s.s3.URL+"/input"
		var want []string
		for i := range workers.Completions {
			s.upload(fmt.Sprintf("input/part-%d.csv", i), fmt.Sprintf("order_id,item\n%d,nut\n99,part %[1]d\n", i))
			want = append(want, fmt.Sprintf(`%d, "nut"`, i))
		}
		want = append(want, fmt.Sprintf(`99, "part %d"`, workers.Completions-1))
		runPods := func(first, end int) {
			for _, c := range slices.Concat(workers.Template.Spec.InitContainers, workers.Template.Spec.Containers) {
				var pods []*process
				for index := first; index < end; index++ {
					pods = append(pods, s.inPod(c, variables, index))
				}
				allSucceed(pods...)
			}
		}

		runPods(1, workers.Completions)
		s.inPod(committer, variables, 0).exits(1, "slot_unfinished")
		// Kubernetes may run an index twice, and even after the commit.
		runPods(0, 2)
		s.wantNoTable()
		testkit.Equal(t, "status", s.inPod(committer, variables, 0).succeeds().Status, "committed")
		s.command("gc").succeeds()
		runPods(0, 1)
		testkit.Equal(t, "status", s.inPod(committer, variables, 0).succeeds().Status, "already_committed")
		s.wantRows(want...)
		s.wantSnapshots(1)
		s.wantNoSecretStored()
	})
}
