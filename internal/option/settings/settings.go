// Package settings reads options from LAKELOAD_* variables and lakeload.yaml, which yield to flags in that order.
package settings

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
)

// Variable returns the name of a setting's environment variable.
func Variable(setting *option.Option) string {
	return "LAKELOAD_" + strings.ToUpper(strings.ReplaceAll(setting.Name, "-", "_"))
}

// Getenv returns "" for a variable that is not set, and refuses one that is set but empty.
func Getenv(name string) (string, error) {
	value, set := os.LookupEnv(name)
	if set && value == "" {
		return "", fault.New(fault.Usage, "%s is empty", name).WithHint("give it a value, or unset it").About(name)
	}
	return value, nil
}

// Resolve gives each setting its value from the first place that has one: flags, the environment, the file.
// It does not look at the later places, so the file may name a variable that is not set.
func Resolve(flags option.Set, file *File) (option.Set, error) {
	given := flags
	for _, setting := range option.Of(option.Setting) {
		if given.Mentions(setting) {
			continue
		}
		value, err := Getenv(Variable(setting))
		switch node := file.values[setting.Name]; {
		case err != nil && setting.Suits == option.Iceberg && given.Has("target"):
			// Here empty means something: it clears a setting that a PostgreSQL target would refuse.
			continue
		case value != "":
			if err = given.Add(setting, value); err != nil {
				err = option.Spelling{Name: Variable}.Error(fault.From(err))
			}
		case err == nil && node != nil:
			err = file.Add(&given, setting, node)
		}
		if err != nil {
			return given, err
		}
	}
	return given, nil
}

// takesPath knows that a REST catalog's warehouse is a name.
func takesPath(o *option.Option, given option.Set) bool {
	return o.Is(option.Path) && (o.Name != "warehouse" || !strings.HasPrefix(given.Text("catalog"), "http"))
}

// Argument returns a setting's flag and its value, without secrets, for a command that is typed in any folder.
func Argument(setting *option.Option, value string, given option.Set) []string {
	if absolute, err := filepath.Abs(value); err == nil && takesPath(setting, given) && !strings.Contains(value, "://") {
		value = absolute
	}
	return []string{"--" + setting.Name, fault.Redact(value)}
}
