//go:build unix

package service

import (
	"encoding/json"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/pyiceberg"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

// serveAsTheUnit runs the example unit's command, with its folders below root.
func serveAsTheUnit(t *testing.T, root string) *server {
	unit := testkit.ReadFile(t, filepath.Join(services.Root(t), "examples", "lakeload.service"))
	arguments := strings.Fields(string(regexp.MustCompile(`(?m)^ExecStart=\S*/loader (.*)$`).FindSubmatch(unit)[1]))
	for i, argument := range arguments {
		if filepath.IsAbs(argument) {
			arguments[i] = filepath.Join(root, argument)
		}
	}
	testkit.Check(t, os.MkdirAll(filepath.Join(root, "var/lib/lakeload"), 0o755))
	testkit.Check(t, os.MkdirAll(filepath.Join(root, "var/cache/lakeload"), 0o755))
	return serve(t, root, arguments...)
}

func TestThePythonJobLoadsThroughTheUnit(t *testing.T) {
	t.Parallel()
	python, root := services.Python(t), t.TempDir()
	testkit.WriteFile(t, root, "etc/lakeload/lakeload.yaml", "")
	s := serveAsTheUnit(t, root)
	csv, jsonl := testkit.WriteFile(t, root, "a.csv", "id,name\n1,a\n2,b\n"), testkit.WriteFile(t, root, "b.jsonl", `{"id": 3, "name": "c"}`)
	old := testkit.WriteFile(t, root, "old.csv", "id,name\n1,x\n2,x\n")
	for _, c := range []struct{ first, second, want string }{
		{old, testkit.WriteFile(t, root, "bad.csv", "id,name\nx,y\n"), "request body, line 2"},
		{csv, jsonl, "committed 3 rows"}, {csv, jsonl, "already_committed 3 rows"}, {old, jsonl, "label_conflict"},
	} {
		job := exec.Command(python, "-B", filepath.Join(services.Root(t), "examples", "upload.py"), "shop.orders", "day 1", c.first, c.second)
		job.Env = environment("LAKELOAD_URL="+s.url, "SCHEMA=id long, name string", "no_proxy=*")
		if output, err := job.CombinedOutput(); !strings.Contains(string(output), c.want) || (err == nil) != (c.first == csv) {
			t.Fatalf("the job gave %v, and not %q:\n%s", err, c.want, output)
		}
	}
	s.stop()
	got := pyiceberg.Lake(filepath.Join(root, "var/lib/lakeload")).
		Run(t, `print(sorted(row["name"] for row in catalog.load_table("shop.orders").scan().to_arrow().to_pylist()))`)
	if strings.TrimSpace(got) != "['a', 'b', 'c']" {
		t.Errorf("PyIceberg reads %s", got)
	}
	for line := range strings.Lines(s.log()) {
		if !json.Valid([]byte(line)) || strings.Contains(line, token) {
			t.Errorf("the log has the line %s", line)
		}
	}
}

func TestTheCommandsOnTheStatusPageMendWhatFailed(t *testing.T) {
	t.Parallel()
	root := filepath.Join(t.TempDir(), "it's $HOME")
	testkit.WriteFile(t, root, "etc/lakeload/lakeload.yaml", `syncs: {nightly: {retries: 0, tables: [{table: "shop.new prices", source: prices.csv}]}}`)
	s := serveAsTheUnit(t, root)
	run := s.call("POST", "/v1/syncs/nightly/runs", "").ID
	testkit.Eventually(t, "the failure", func() bool { return s.call("GET", "/v1/runs/"+run, "").Status == "failed" })
	testkit.WriteFile(t, root, "etc/lakeload/prices.csv", "sku,price\na,1\n")

	_, page, err := s.try("GET", "/", nil)
	testkit.Check(t, err)
	command := html.UnescapeString(string(regexp.MustCompile(`<pre class="command">(.*?)</pre>`).FindSubmatch(page)[1]))
	pasted := exec.Command("sh", "-c", command)
	pasted.Dir, pasted.Env = t.TempDir(), environment("PATH="+filepath.Dir(services.Loader(t)))
	if output, err := pasted.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
	if _, page, _ = s.try("GET", "/", nil); !strings.Contains(string(page), "All is well") {
		t.Errorf("after %s the page is:\n%s", command, page)
	}
}
