package main

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/option/settings"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// flagArguments returns the settings that were given as flags, for a suggested command to repeat.
func (a *app) flagArguments() (arguments []string) {
	if a.opened == nil {
		return nil // They have not been checked, and may be mistyped secrets.
	}
	if absolute, err := filepath.Abs(a.configPath); err == nil && a.configPath != "" {
		arguments = []string{"--config", absolute}
	}
	for _, setting := range option.Of(option.Setting) {
		if value := a.flags.Lookup(setting.Name).Value.String(); value != "" {
			arguments = append(arguments, settings.Argument(setting, value, *a.settings)...)
		}
	}
	return arguments
}

// explain returns an error whose hint offers commands that work on this command's lake.
func (a *app) explain(err error) *fault.Error {
	if err == nil {
		return nil
	}
	explained := load.Explain(err)
	return explained.WithHint("%s", shell.ExtendAll(explained.Hint, a.flagArguments()))
}

// lakeArguments returns the flags with which a command in another folder and another environment finds this
// process's lake.
func (a *app) lakeArguments() (arguments []string) {
	if absolute, err := filepath.Abs(a.file.Path); err == nil && a.file.Found {
		arguments = []string{"--config", absolute}
	}
	for _, setting := range option.Of(option.Setting) {
		value := cmp.Or(a.flags.Lookup(setting.Name).Value.String(), os.Getenv(settings.Variable(setting)))
		if setting.Name == "lake" && !a.settings.Has("lake") {
			value = engine.DefaultLake
		}
		if value != "" && !setting.Is(option.Incidental) {
			arguments = append(arguments, settings.Argument(setting, value, *a.settings)...)
		}
	}
	return arguments
}
