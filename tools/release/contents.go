package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const program = "./cmd/loader"

type platform struct{ goos, goarch string }

type file struct {
	// name has slashes on every system.
	name    string
	mode    fs.FileMode
	content []byte
}

// contents returns the files of the platform's archive, in a fixed order.
func (p platform) contents(version string) ([]file, error) {
	loader, err := p.build(version)
	if err != nil {
		return nil, err
	}
	notices, err := p.notices()
	if err != nil {
		return nil, err
	}
	manual, err := trackedFiles("LICENSE", "README.md", "CHANGELOG.md", "docs", "examples")
	return append([]file{loader, notices}, manual...), err
}

// trackedFiles leaves out what git does not know, such as a lake that someone made while trying an example.
func trackedFiles(paths ...string) ([]file, error) {
	command := exec.Command("git", append([]string{"ls-files", "-z", "--error-unmatch", "--"}, paths...)...)
	command.Stderr = os.Stderr
	listed, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("a release is made from a git checkout: git ls-files: %w", err)
	}
	var files []file
	for name := range strings.SplitSeq(strings.TrimSuffix(string(listed), "\x00"), "\x00") {
		content, err := os.ReadFile(filepath.FromSlash(name))
		if err != nil {
			return nil, err
		}
		files = append(files, file{name, 0o644, content})
	}
	return files, nil
}

// goTool runs the go command for the platform, with none of the caller's settings that would change the program.
func (p platform) goTool(args ...string) (string, error) {
	command := exec.Command("go", args...)
	command.Env = append(os.Environ(), "GOOS="+p.goos, "GOARCH="+p.goarch, "GOAMD64=v1", "GOARM64=v8.0",
		"CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=-trimpath -buildvcs=false")
	command.Stderr = os.Stderr
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w", args[0], err)
	}
	return strings.TrimSpace(string(output)), nil
}

func (p platform) build(version string) (file, error) {
	built := file{name: "loader", mode: 0o755}
	if p.goos == "windows" {
		built.name += ".exe"
	}
	folder, err := os.MkdirTemp("", "lakeload-release-")
	if err != nil {
		return built, err
	}
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, built.name)
	if _, err := p.goTool("build", "-ldflags=-s -w -X main.released="+version, "-o", path, program); err != nil {
		return built, err
	}
	built.content, err = os.ReadFile(path)
	return built, err
}

var licenceFile = regexp.MustCompile(`(?i)^(licen[cs]e|notice|copying)`)

// notices gathers the licences of the modules in the program, most of which ask to be handed on with it.
func (p platform) notices() (file, error) {
	listed, err := p.goTool("list", "-deps", "-f", `{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}`, program)
	if err != nil {
		return file{}, err
	}
	modules := strings.Split(listed, "\n")
	slices.Sort(modules)
	var text bytes.Buffer
	for _, line := range slices.Compact(modules) {
		module, folder, _ := strings.Cut(line, " ")
		entries, err := os.ReadDir(folder)
		if err != nil {
			return file{}, err
		}
		entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.IsDir() || !licenceFile.MatchString(e.Name()) })
		if len(entries) == 0 {
			return file{}, fmt.Errorf("module %s has no licence", module)
		}
		for _, entry := range entries {
			licence, err := os.ReadFile(filepath.Join(folder, entry.Name()))
			if err != nil {
				return file{}, err
			}
			fmt.Fprintf(&text, "==== %s: %s ====\n\n%s\n", module, entry.Name(), licence)
		}
	}
	return file{"THIRD_PARTY_NOTICES", 0o644, text.Bytes()}, nil
}
