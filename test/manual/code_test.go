//go:build unix

package manual

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/manual"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

// fragment is what a Go block that is no whole file takes for granted.
const fragment = `package example

import (
	"context"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/lakeload/lakeload/bulkload"
	"github.com/lakeload/lakeload/bulkload/lake"
)

var _ = lake.Load

func _(ctx context.Context, client *bulkload.Client, record arrow.Record) {{
%s
}}
`

var declaration = regexp.MustCompile(`(?m)^(\w+(?:, \w+)*) :=`)

// goFile returns a block as a library, which is compiled without the cost of linking.
func goFile(page manual.Page, block manual.Block) string {
	code := fmt.Sprintf("//line %s:%d\n%s", page.Path, block.Line+1, block.Code)
	if strings.HasPrefix(block.Code, "package main\n") {
		return strings.Replace(code, "package main", "package example", 1)
	}
	for _, match := range declaration.FindAllStringSubmatch(block.Code, -1) {
		code += "_ = []any{" + match[1] + "}\n"
	}
	return fmt.Sprintf(fragment, code)
}

func TestGoCompilesAndJSONParses(t *testing.T) {
	t.Parallel()
	services.WatchSource(services.Root(t))
	for _, page := range manual.Pages(t) {
		for _, block := range page.Blocks {
			switch block.Language {
			case "go":
				path := filepath.Join(t.TempDir(), "example.go")
				testkit.Check(t, os.WriteFile(path, []byte(goFile(page, block)), 0o644))
				if output, err := exec.CommandContext(t.Context(), "go", "build", path).CombinedOutput(); err != nil {
					t.Errorf("%s:%d: %v\n%s", page.Path, block.Line, err, output)
				}
			case "json":
				if !json.Valid([]byte(block.Code)) {
					t.Errorf("%s:%d is not JSON", page.Path, block.Line)
				}
			}
		}
	}
}
