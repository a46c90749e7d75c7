package text

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/randomrows"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

func readFile(t *testing.T, path string) string { return string(testkit.ReadFile(t, path)) }

func TestCSVSpectrum(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(services.Public(t, "csv-spectrum"), "*.csv"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no files: %v", err)
	}
	for _, path := range paths {
		var records []map[string]string
		expected := readFile(t, strings.TrimSuffix(path, "csv")+"json")
		if err := json.Unmarshal([]byte(expected), &records); err != nil {
			t.Fatal(err)
		}
		j := job{format: csvFormat}
		j.request.Types = map[string]schema.Type{}
		for name := range records[0] {
			j.request.Types[name] = schema.Of(schema.String)
		}
		content := readFile(t, path)
		if strings.Contains(path, "crlf") && !strings.Contains(content, "\r") {
			// A checkout may have normalised the line ends that the expected values have.
			content = strings.ReplaceAll(content, "\n", "\r\n")
		}
		o := j.load(t, content)
		var want []string
		for _, record := range records {
			var fields []string
			for _, name := range o.columns.Names() {
				fields = append(fields, fmt.Sprintf("%q", record[name]))
			}
			want = append(want, strings.Join(fields, ", "))
		}
		j.format = jsonFormat
		if diff := randomrows.Diff(o.rows, want) + randomrows.Diff(j.load(t, expected).rows, want); diff != "" || len(o.columns) != len(records[0]) {
			t.Errorf("%s: %v %s", path, o.err, diff)
		}
	}
}

func TestRealFiles(t *testing.T) {
	for _, c := range []struct {
		path, columns, first string
		rows                 int
	}{
		{
			"real/seattle-weather.csv", "date date, precipitation double, temp_max double, temp_min double, wind double, weather string",
			`2012-01-01, 0, 12.8, 5, 4.7, "drizzle"`, 1461,
		},
		{
			"real/penguins_raw.csv", "study_name string, sample_number long, …date_egg date, culmen_length_mm double, …body_mass_g long, …delta_13_c_o_oo double, comments string",
			`"PAL0708", 1, …"Adult, 1 Egg Stage", "N1A1", "Yes", 2007-11-11, 39.1, 18.7, 181, 3750, "MALE", NULL, NULL, "Not enough…`, 344,
		},
	} {
		o := job{format: csvFormat, options: Options{Nulls: []string{"NA"}}}.load(t, readFile(t, services.Public(t, c.path)))
		if len(o.rows) != c.rows || len(o.badTexts) > 0 || len(o.notes) > 0 || !matches(o.columns.String(), c.columns) || !matches(o.rows[0], c.first) {
			t.Errorf("%s has %d rows and the notes %q:\n%.900s", c.path, len(o.rows), o.notes, o.summary())
		}
	}
}
