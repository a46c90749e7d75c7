// Package files loads files as people have them. A load that stops is run again with the advice of its own hint, and
// the rows that result are checked.
package files

import (
	"encoding/csv"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/testkit"
)

const table = "a.b"

// story is one file that is loaded into a new table.
type story struct {
	file, flags string
	// stops is a part of the refusal, if there must be one, and follow the words of its hint to load the file with.
	stops, follow string
	// note is a part of what the load that succeeds must say.
	note string
	// want is as site.expect takes it.
	want string
}

func tell(t *testing.T, stories map[string]story) {
	t.Parallel()
	for name, story := range stories {
		t.Run(name, func(t *testing.T) {
			s, command := start(t), "input "+story.flags
			s.write("input", story.file)
			var done result
			if story.stops != "" {
				done = s.stops(command, story.stops).follow(story.follow)
			} else {
				done = s.load(command)
			}
			done.notes(story.note)
			s.expect(story.want)
		})
	}
}

// site is a folder of inputs and a lake with one table.
type site struct {
	t      *testing.T
	folder string
	client *engine.Client
}

func start(t *testing.T) *site {
	client := testkit.Must(engine.Open(engine.Config{Lake: t.TempDir()}))
	t.Cleanup(func() { client.Close() })
	return &site{t: t, folder: t.TempDir(), client: client}
}

func (s *site) write(name, content string) { testkit.WriteFile(s.t, s.folder, name, content) }

// words splits a command at its spaces. Single quotes hold a word together, as in a shell.
func words(command string) []string {
	swap := strings.NewReplacer(`"`, `'`, `'`, `"`)
	reader := csv.NewReader(strings.NewReader(swap.Replace(strings.TrimSpace(command))))
	reader.Comma, reader.LazyQuotes, reader.TrimLeadingSpace = ' ', true, true
	found := testkit.Must(reader.Read())
	for i := range found {
		found[i] = swap.Replace(found[i])
	}
	return found
}

// run takes the arguments of `loader load`, without --table. Sources are relative to the site's folder.
func (s *site) run(command string) result {
	s.t.Helper()
	var given load.Options
	for rest := words(command + " --table " + table); len(rest) > 0; rest = rest[1:] {
		flag, isFlag := strings.CutPrefix(rest[0], "--")
		if !isFlag {
			given.Sources = append(given.Sources, s.folder+string(filepath.Separator)+rest[0])
			continue
		}
		name, value, hasValue := strings.Cut(flag, "=")
		if !hasValue && option.Named(name).Type.IsSwitch() {
			value = "true"
		} else if !hasValue {
			value, rest = rest[1], rest[1:]
		}
		testkit.Check(s.t, given.Given.Add(option.Named(name), value))
	}
	return result{Report: load.Run(s.t.Context(), s.client, given, &load.Observer{}), site: s, command: command}
}

// result is a load that has ended.
type result struct {
	load.Report
	site    *site
	command string
}

// load runs a load that must succeed.
func (s *site) load(command string) result {
	s.t.Helper()
	done := s.run(command)
	if done.Error != nil {
		s.t.Fatalf("load %s: %v", command, done.Error)
	}
	return done
}

// stops runs a load that must fail, say all of the parts, and leave the table as it was.
func (s *site) stops(command string, parts ...string) result {
	s.t.Helper()
	before, done := s.read(), s.run(command)
	if done.Error == nil || done.Error.Code == fault.Internal {
		s.t.Fatalf("load %s: error %v, and the table is %s", command, done.Error, s.read())
	}
	for _, part := range parts {
		if !strings.Contains(done.Error.Error(), part) {
			s.t.Fatalf("load %s does not say %q: %v", command, part, done.Error)
		}
	}
	testkit.Equal(s.t, "the table after a refusal", s.read(), before)
	return done
}

// advises returns the command with flags that the hint must spell out. What follows " + " is a value that only the user can know.
func (r result) advises(flags string) string {
	r.site.t.Helper()
	flags, own, _ := strings.Cut(flags, " + ")
	if flags == "" || !strings.Contains(r.Error.Hint, flags) {
		r.site.t.Fatalf("the hint does not advise %q: %v", flags, r.Error)
	}
	return r.command + " " + flags + " " + own
}

// follow runs a refused load again with flags from its hint.
func (r result) follow(flags string) result {
	r.site.t.Helper()
	return r.site.load(r.advises(flags))
}

func (r result) notes(part string) {
	r.site.t.Helper()
	if said := strings.Join(r.Notes, "\n"); !strings.Contains(said, part) {
		r.site.t.Fatalf("no note says %q:\n%s", part, said)
	}
}

// expect takes the columns and the rows in sorted order, like "id long, name string: 1|Ann / 2|NULL".
func (s *site) expect(want string) {
	s.t.Helper()
	testkit.Equal(s.t, "the table", s.read(), want)
}

// read gives equal rows once, with their number: "1|Ann ×3".
func (s *site) read() string {
	var columns schema.Schema
	counts := map[string]int{}
	err := s.client.Scan(s.t.Context(), table, rows.Selection{}, func(found schema.Schema) error {
		columns = found
		return nil
	}, func(batch *rows.Batch) error {
		for row := range batch.Len {
			values := make([]string, len(batch.Columns))
			for i, column := range batch.Columns {
				if values[i] = "NULL"; !column.IsNull(row) {
					values[i] = string(scalar.AppendText(nil, column, row))
				}
			}
			counts[strings.Join(values, "|")]++
		}
		return nil
	})
	if errors.Is(err, fault.NotFound) {
		return "no table"
	}
	testkit.Check(s.t, err)
	lines := slices.Sorted(maps.Keys(counts))
	for i, line := range lines {
		if counts[line] > 1 {
			lines[i] = fmt.Sprintf("%s ×%d", line, counts[line])
		}
	}
	return strings.ReplaceAll(columns.String(), " not null", "") + ": " + strings.Join(lines, " / ")
}
