//go:build unix

package release

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/manual"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

// offline returns an environment in which the go command clones Lakeload from a local repository, finds other modules
// in the user's module cache, and keeps what it fetches in a cache of its own.
func offline(t *testing.T) []string {
	root, cache := services.Root(t), t.TempDir()
	userCache := strings.TrimSpace(run(t, root, os.Environ(), "go env GOMODCACHE"))
	// Another module reads more go.mod files than a build of this one does, so make sure that the user's cache has them.
	run(t, root, os.Environ(), "go mod download && go mod graph")
	// Links spare unpacking the modules again. The go command trusts such a folder if its checksum is on file.
	const folders = `go list -deps -f '{{with .Module}}{{if not .Main}}{{.Dir}}{{end}}{{end}}' ./cmd/loader | sort -u`
	for folder := range strings.Lines(run(t, root, os.Environ(), folders)) {
		module, err := filepath.Rel(userCache, strings.TrimSpace(folder))
		testkit.Check(t, err)
		for _, path := range []string{module, filepath.Join("cache/download", strings.Replace(module, "@", "/@v/", 1)+".ziphash")} {
			testkit.Check(t, os.MkdirAll(filepath.Dir(filepath.Join(cache, path)), 0o755))
			testkit.Check(t, os.Symlink(filepath.Join(userCache, path), filepath.Join(cache, path)))
		}
	}
	return append(os.Environ(),
		"GOMODCACHE="+cache, "GOPROXY=file://"+filepath.Join(userCache, "cache/download"), "GOSUMDB=off", "GOTOOLCHAIN=local",
		"GOPRIVATE=github.com/lakeload", "GONOPROXY=github.com/lakeload", "GOWORK=off",
		"CGO_ENABLED=0", "GOFLAGS=-trimpath -modcacherw -ldflags=-s", "AWS_EC2_METADATA_DISABLED=true",
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://"+publish(t)+".insteadOf", "GIT_CONFIG_VALUE_0=https://github.com/lakeload/lakeload",
	)
}

func TestTheModule(t *testing.T) {
	t.Parallel()
	services.Need(t, "git")
	env, page := offline(t), manual.Read(t, "docs/getting-started.md")

	t.Run("go install", func(t *testing.T) {
		folder, bin := t.TempDir(), t.TempDir()
		run(t, folder, append(env, "GOBIN="+bin), page.Find(t, "go install"))
		testkit.Check(t, os.CopyFS(filepath.Join(folder, "examples"), os.DirFS(filepath.Join(services.Root(t), "examples"))))
		runsTheREADME(t, folder, bin)
	})

	t.Run("another module imports it", func(t *testing.T) {
		folder := t.TempDir()
		testkit.WriteFile(t, folder, "main.go", page.Find(t, "package main"))
		contains(t, run(t, folder, env, page.Find(t, "go mod init")), page.Find(t, "COMMIT_SUCCESS"))
	})
}
