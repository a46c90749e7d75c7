package load

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/options"
)

func TestAChangedFileIsNeverDoubled(t *testing.T) {
	client, folder := testkit.Must(engine.Open(engine.Config{Lake: t.TempDir()})), t.TempDir()
	defer client.Close()
	site := typesSite{t: t, client: client, table: "a.b"}
	load := func(refusal, want string, flags ...string) {
		t.Helper()
		given := options.Of(t, append(flags, "table=a.b", "incremental", "evolve")...)
		report := Run(t.Context(), client, Options{Sources: []string{folder}, Given: given}, &Observer{})
		if err := report.Err(); (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), refusal) {
			t.Fatalf("with %q: %v", flags, err)
		}
		testkit.Equal(t, "the table", strings.ReplaceAll(site.read(), folder+"/", ""), want)
	}
	const replace = "on-changed=replace"

	testkit.WriteFile(t, folder, "a", "n\n1\n")
	testkit.WriteFile(t, folder, "b", "n\n")
	load("", "n long, f string | 1,a", "file-column=f")
	testkit.Must(client.AlterTable(t.Context(), "a.b", engine.TableEdits{Columns: schema.Edits{Rename: []string{"f=g"}}}))
	testkit.WriteFile(t, folder, "a", "n\n11\n")
	testkit.WriteFile(t, folder, "b", "n\n2\n")
	load("cannot be found", "n long, g string | 1,a", "file-column=f", replace)
	load("", "n long, g string | 11,a;2,b", "file-column=g", replace)

	testkit.Must(client.AlterTable(t.Context(), "a.b", engine.TableEdits{Columns: schema.Edits{Drop: []string{"g"}}}))
	testkit.WriteFile(t, folder, "c", "n\n3\n")
	load("", "n long, g string | 11,;2,;3,c", "file-column=g")
	testkit.WriteFile(t, folder, "a", "n\n111\n")
	load("cannot be found", "n long, g string | 11,;2,;3,c", "file-column=g", replace)
	load("", "n long, g string | 111,a;2,b;3,c", "file-column=g", "mode=overwrite")

	testkit.Check(t, os.Rename(filepath.Join(folder, "c"), filepath.Join(folder, "d")))
	load("", "n long, g string | 111,a;2,b;3,c", "file-column=g")
	testkit.WriteFile(t, folder, "d", "n\n3\n4\n")
	load("has changed", "n long, g string | 111,a;2,b;3,c", "file-column=g")
	load("cannot be found", "n long, g string | 111,a;2,b;3,c", "file-column=g", replace)
}
