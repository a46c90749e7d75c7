// Package manual reads the examples in the README and the pages under docs, so that tests can run them.
package manual

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit/services"
)

// Page is one Markdown file.
type Page struct {
	// Path starts at the repository's root.
	Path string
	// Prose is all but the blocks.
	Prose  string
	Blocks []Block
}

// Block is a fenced block of code.
type Block struct {
	Language string
	// Line is that of the opening fence.
	Line int
	Code string
}

// Pages reads the README and every page.
func Pages(t testing.TB) []Page {
	t.Helper()
	entries, err := os.ReadDir(filepath.Join(services.Root(t), "docs"))
	if err != nil {
		t.Fatal(err)
	}
	pages := []Page{Read(t, "README.md")}
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".md") {
			pages = append(pages, Read(t, "docs/"+entry.Name()))
		}
	}
	return pages
}

// Read reads one page. An indented block is an error, since it does not say what would run it.
func Read(t testing.TB, path string) Page {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(services.Root(t), path))
	if err != nil {
		t.Fatal(err)
	}
	page, fenced, previous := Page{Path: path}, false, ""
	for i, line := range strings.Split(string(text), "\n") {
		switch language, isFence := strings.CutPrefix(line, "```"); {
		case isFence:
			if fenced = !fenced; fenced {
				page.Blocks = append(page.Blocks, Block{Language: language, Line: i + 1})
			}
		case fenced:
			page.Blocks[len(page.Blocks)-1].Code += line + "\n"
		case previous == "" && strings.HasPrefix(line, "    "):
			t.Errorf("%s:%d: put this block between fences that name its language", path, i+1)
		default:
			page.Prose += line + "\n"
		}
		previous = line
	}
	return page
}

// Find returns the code of the first block that holds a text.
func (p Page) Find(t testing.TB, text string) string {
	t.Helper()
	for _, block := range p.Blocks {
		if strings.Contains(block.Code, text) {
			return block.Code
		}
	}
	t.Fatalf("%s has no block with %q", p.Path, text)
	return ""
}
