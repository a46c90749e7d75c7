// Package settings reads where things are kept: from flags, LAKELOAD_* variables and lakeload.yaml, in that order.
package settings

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/units"
)

// Setting is one value that can be a flag, a variable or a key of the file.
type Setting struct {
	Name  string
	Usage string
	// isPath says that a relative value in the file is relative to the file's folder.
	isPath bool
	apply  func(config *engine.Config, value string) error
}

// Variable returns the name of the setting's environment variable.
func (s Setting) Variable() string {
	return "LAKELOAD_" + strings.ToUpper(strings.ReplaceAll(s.Name, "-", "_"))
}

// takesPath knows that a REST catalog's warehouse is a name.
func (s Setting) takesPath(config engine.Config) bool {
	return s.isPath && (s.Name != "warehouse" || !strings.HasPrefix(config.Catalog, "http"))
}

// Argument returns the flag and its value, without secrets, for a command that is typed in any folder.
func (s Setting) Argument(value string, config engine.Config) []string {
	if absolute, err := filepath.Abs(value); err == nil && s.takesPath(config) && !strings.Contains(value, "://") {
		value = absolute
	}
	return []string{"--" + s.Name, fault.Redact(value)}
}

func text(field func(*engine.Config) *string) func(*engine.Config, string) error {
	return func(config *engine.Config, value string) error {
		*field(config) = value
		return nil
	}
}

// All returns every setting. A word in backquotes in its Usage names the value.
func All() []Setting {
	return []Setting{
		{"lake", "`DIR` of the embedded lake (default ./lake)", true, text(func(c *engine.Config) *string { return &c.Lake })},
		{"state", "`ADDRESS` of the state store: postgres://… or a SQLite file", true, text(func(c *engine.Config) *string { return &c.State })},
		{"catalog", "`ADDRESS` of the Iceberg catalog: postgres://…, https://… or a SQLite file", true, text(func(c *engine.Config) *string { return &c.Catalog })},
		{"catalog-name", "`NAME` of the catalog in a SQL database (default \"default\")", false, text(func(c *engine.Config) *string { return &c.CatalogName })},
		{"warehouse", "`LOCATION` of new tables: a folder or s3://…", true, text(func(c *engine.Config) *string { return &c.Warehouse })},
		{"target", "`ADDRESS` of a PostgreSQL database to load into, in place of Iceberg", false, text(func(c *engine.Config) *string { return &c.Database })},
		{"staging", "`LOCATION` of staged files for --target: a folder or s3://…", true, text(func(c *engine.Config) *string { return &c.Staging })},
		{"temp-dir", "`DIR` for what does not fit in memory (default: the system's)", true, text(func(c *engine.Config) *string { return &c.TempDir })},
		{"memory", "`SIZE` of memory to stay within (default 512MiB)", false, func(c *engine.Config, value string) (err error) {
			c.Memory, err = units.ParseSize(value)
			return err
		}},
		{"workers", "`N` threads that parse and encode (default: one a core)", false, func(c *engine.Config, value string) (err error) {
			if c.Workers, err = strconv.Atoi(value); err != nil || c.Workers < 1 {
				return fault.New(fault.Usage, "%q is not a number of workers", value)
			}
			return nil
		}},
	}
}

// Resolve gives each setting its value from the first place that has one: flags, the environment, the file.
func Resolve(flags map[string]string, file *File) (engine.Config, error) {
	var config engine.Config
	for _, setting := range All() {
		value, place := flags[setting.Name], "--"+setting.Name
		if value == "" {
			value, place = os.Getenv(setting.Variable()), setting.Variable()
		}
		if node := file.values[setting.Name]; value == "" && node != nil {
			var err error
			if value, err = file.Text(node); err != nil {
				return config, err
			}
			place = file.Place(node)
			if setting.takesPath(config) {
				value = file.Resolve(value)
			}
		}
		if value == "" {
			continue
		}
		if err := setting.apply(&config, value); err != nil {
			return config, fault.From(err).At(place)
		}
	}
	return config, nil
}

// Resolve makes a relative path in the file relative to the file's folder, so that it does not matter where a
// scheduler starts the program. Addresses stay as they are, and so do mistyped ones, for the check that refuses them.
func (f *File) Resolve(path string) string {
	if path == "" || path == "-" || strings.Contains(path, "://") || filepath.IsAbs(path) || fault.Mistyped(path) {
		return path
	}
	if path = filepath.Join(filepath.Dir(f.Path), path); fault.Mistyped(path) {
		return "./" + path
	}
	return path
}
