//go:build unix

package manual

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/manual"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

var (
	codeSpan    = regexp.MustCompile("`([^`]+)`")
	commandName = regexp.MustCompile(`^loader( [a-z][a-z-]*\b){0,2}`)
	flagName    = regexp.MustCompile(`(?:^| )(--[a-z-]+)`)
	makeTarget  = regexp.MustCompile(`^make ([a-z-]+)`)
	link        = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]+))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

func readText(t *testing.T, path string) string {
	content := testkit.ReadFile(t, filepath.Join(services.Root(t), path))
	return "\n" + string(content)
}

func TestCommandsAndFlagsInTheTextExist(t *testing.T) {
	// Another test holds this list to the program.
	commands, makefile := readText(t, "test/compat/promised/commands.txt"), readText(t, "Makefile")
	for _, page := range manual.Pages(t) {
		for _, match := range codeSpan.FindAllStringSubmatch(page.Prose, -1) {
			span := strings.ReplaceAll(match[1], "\n", " ")
			if target := makeTarget.FindStringSubmatch(span); target != nil && !strings.Contains(makefile, "\n"+target[1]+":") {
				t.Errorf("%s: the Makefile has no target for `%s`", page.Path, span)
			}
			command := commandName.FindString(span)
			if parent := command[:max(0, strings.LastIndex(command, " "))]; strings.Contains(parent, " ") && !strings.Contains(commands, "\n"+parent+" ") {
				command = parent // The last word is an argument.
			}
			if command != "" && !strings.Contains(commands, "\n"+command+"\n") {
				t.Errorf("%s: there is no command `%s`", page.Path, command)
			}
			for _, flag := range flagName.FindAllStringSubmatch(span, -1) {
				// Without a command, the flag may be any command's.
				if suffix := ": " + flag[1] + " "; flag[1] != "--help" && !strings.Contains(commands, command+suffix) && !strings.Contains(commands, "\nloader"+suffix) {
					t.Errorf("%s: there is no flag %s for `%s`", page.Path, flag[1], span)
				}
			}
		}
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages, anchors := manual.Pages(t), map[string][]string{}
	for _, page := range pages {
		for _, match := range heading.FindAllStringSubmatch(page.Prose, -1) {
			anchors[page.Path] = append(anchors[page.Path], strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
		}
		if page.Path != "README.md" && !strings.Contains(pages[0].Prose, "("+page.Path+")") {
			t.Errorf("the README does not list %s", page.Path)
		}
	}
	for _, page := range pages {
		for _, match := range link.FindAllStringSubmatch(page.Prose, -1) {
			target := page.Path
			if match[1] != "" {
				target = path.Join(path.Dir(page.Path), match[1])
			}
			if _, err := os.Stat(filepath.Join(services.Root(t), target)); err != nil || match[2] != "" && !slices.Contains(anchors[target], match[2]) {
				t.Errorf("%s: the link %s leads nowhere", page.Path, match[0][1:])
			}
			if top, _, _ := strings.Cut(target, "/"); !slices.Contains([]string{"README.md", "CHANGELOG.md", "LICENSE", "docs", "examples"}, top) {
				t.Errorf("%s: the link %s leads out of a release archive", page.Path, match[0][1:])
			}
		}
	}
}
