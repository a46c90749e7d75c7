package main

import (
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// released is set by the linker in a release.
var released string

// version is the release's or else the module's, which the Go tool records from the tag or the commit that it built.
func version() string {
	if released != "" {
		return released
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func newVersion(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the program's version", Example: "  loader version --json", Args: takes(),
		RunE: a.action(func(*cobra.Command, []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			return a.print(map[string]string{"version": version(), "go": runtime.Version(), "platform": platform}, func(out io.Writer) {
				fmt.Fprintf(out, "loader %s, %s, %s\n", version(), runtime.Version(), platform)
			})
		}),
	}
}
