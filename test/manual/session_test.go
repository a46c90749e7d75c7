//go:build unix

// Package manual runs the examples in the README and the manual, and checks what their text refers to.
package manual

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/manual"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

func TestMain(m *testing.M) { services.Main(m) }

const sessionLimit = 5 * time.Minute

// exception is a block that a session cannot run, known by a text that it holds.
type exception struct {
	text, reason string
	// parse says that the program can still be asked whether it knows the block's commands and flags.
	parse bool
}

var exceptions = []exception{
	{"go install ", "test/release runs it", false},
	{"go get ", "test/release runs it", false},
	{"kubectl ", "it needs Docker and a cluster; test/e2e runs the manifests' commands", false},
	{"https://glue.", "it needs AWS", true},
	{"--engine ", "Trino takes a minute to start; test/trino runs such loads", true},
	{"from airflow.", "TestRecipeInAirflow runs it", false},
}

func TestEveryExceptionIsNeeded(t *testing.T) {
	var code string
	for _, page := range manual.Pages(t) {
		for _, block := range page.Blocks {
			code += block.Code
		}
	}
	for _, e := range exceptions {
		if !strings.Contains(code, e.text) {
			t.Errorf("no block holds %q any longer", e.text)
		}
	}
}

func TestSessions(t *testing.T) {
	for _, page := range manual.Pages(t) {
		name := strings.TrimSuffix(filepath.Base(page.Path), ".md")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSession(t, page, name)
			for i := range page.Blocks {
				s.add(page.Blocks[i:])
			}
			s.run()
		})
	}
}

// session is a page's blocks as one shell script.
type session struct {
	*servers
	t    *testing.T
	page manual.Page
	// frame is the script that calls the blocks as `page`.
	frame string
	// scratch is apart from the folder in which the commands run.
	scratch string
	blocks  strings.Builder
	// expected has the output of blocks, by their line.
	expected map[int]string
}

func newSession(t *testing.T, page manual.Page, name string) *session {
	s := &session{servers: newServers(t), t: t, page: page, frame: "page", scratch: t.TempDir(), expected: map[int]string{}}
	if frame, err := os.ReadFile(filepath.Join("testdata", name+".sh")); err == nil {
		s.frame = s.localise(string(frame))
	}
	return s
}

var inBackground = regexp.MustCompile(`(?m) &( +#.*)?$`)

// add takes the first of the blocks.
func (s *session) add(blocks []manual.Block) {
	block, code := blocks[0], blocks[0].Code
	runs := block.Language == "sh" || block.Language == "python"
	if i := slices.IndexFunc(exceptions, func(e exception) bool { return strings.Contains(code, e.text) }); i >= 0 && runs {
		s.t.Logf("line %d is not run: %s", block.Line, exceptions[i].reason)
		if exceptions[i].parse {
			s.step(block, "(\n"+`loader() { command loader "$@" --help; }`+"\n"+code+")")
		}
		return
	}
	if runs {
		s.expect(blocks)
	}
	switch block.Language {
	case "sh":
		// A reader sees the server come up before typing on.
		s.step(block, inBackground.ReplaceAllString(s.localise(code), " & await_server"))
	case "python":
		s.step(block, fmt.Sprintf("python - <<'END'\n%sEND", s.localise(code)))
	case "yaml":
		s.step(block, fmt.Sprintf("cat >lakeload.yaml <<'END'\n%sEND", s.localise(code)))
	case "go", "json", "text":
	default:
		s.t.Errorf("%s:%d: nothing checks a block of %q", s.page.Path, block.Line, block.Language)
	}
}

// expect notes the output of the first of the blocks, if the page shows it.
func (s *session) expect(blocks []manual.Block) {
	if block := blocks[0]; len(blocks) > 1 && blocks[1].Language == "text" && blocks[1].Line == block.Line+strings.Count(block.Code, "\n")+3 {
		s.expected[block.Line] = blocks[1].Code
	}
}

// step also ends the session on the failures that set -e lets pass, such as that of the first command in `a && b`.
func (s *session) step(block manual.Block, code string) {
	fmt.Fprintf(&s.blocks, "echo '%s:%d' >&2\n{\n%s\n} >'%s'\n(($? == 0))\n", s.page.Path, block.Line, code, s.output(block.Line))
}

func (s *session) output(line int) string { return filepath.Join(s.scratch, fmt.Sprint(line)) }

func (s *session) run() {
	t, root, folder := s.t, services.Root(s.t), s.t.TempDir()
	if s.blocks.Len() == 0 {
		t.Skip("the page has no commands")
	}
	testkit.Check(t, os.CopyFS(filepath.Join(folder, "examples"), os.DirFS(filepath.Join(root, "examples"))))
	if strings.Contains(s.blocks.String(), "report.xlsx") {
		book := excelize.NewFile()
		testkit.Check(t, errors.Join(book.SetSheetName("Sheet1", "Orders"), book.SetSheetCol("Orders", "A1", &[]any{"id", 1}), book.SaveAs(filepath.Join(folder, "report.xlsx"))))
	}
	shell := testkit.ReadFile(t, "shell.bash")
	script := fmt.Sprintf("%s\npage() {\n%s}\n%s", shell, &s.blocks, s.frame)
	if regexp.MustCompile(`\b(curl|upload) `).MatchString(s.blocks.String() + s.frame) {
		services.Need(t, "curl", "jq", "openssl")
	}
	if strings.Contains(s.blocks.String(), "\npython ") {
		s.env = append(s.env, "PYTHON="+services.RecipesPython(t))
	}
	if strings.Contains(s.blocks.String(), "\nmake ") {
		services.Need(t, "make")
	}
	log, err := os.Create(filepath.Join(s.scratch, "log"))
	testkit.Check(t, err)
	defer log.Close()

	loader := services.Loader(t)
	ctx, cancel := context.WithTimeout(t.Context(), sessionLimit)
	defer cancel()
	bash := exec.CommandContext(ctx, "bash", "-c", script)
	bash.Dir, bash.Stdout, bash.Stderr, bash.SysProcAttr = folder, log, log, &syscall.SysProcAttr{Setpgid: true}
	bash.Cancel = func() error { return syscall.Kill(-bash.Process.Pid, syscall.SIGKILL) }
	bash.Env = append(s.env, "PATH="+filepath.Dir(loader)+":"+os.Getenv("PATH"), "HOME="+s.scratch, "ROOT="+root)
	if err := bash.Run(); err != nil {
		printed, _ := os.ReadFile(log.Name())
		t.Fatalf("%v:\n%s", err, printed)
	}
	for line, want := range s.expected {
		got := testkit.ReadFile(t, s.output(line))
		if !regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(want), "…", ".*") + "$").Match(got) {
			t.Errorf("%s:%d printed:\n%sbut the page shows:\n%s", s.page.Path, line, got, want)
		}
	}
}
