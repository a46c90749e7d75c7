package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

func TestWhatPostgresCopiesOutLoadsTheSame(t *testing.T) {
	t.Parallel()
	values := []string{
		"", " ", `\N`, `\.`, `\`, `\\`, `C:\temp\new\`, `\101\x41`, `"`, `""`, `"a" b`, `\"`, `'x'`, "a\tb", "a,b|c;d", "\n", "a\r\nb\r",
		"\b\f\v\x01\x1a", "\ufeffé🙂", "# no comment", "NULL",
	}
	conn := services.Connect(t, services.Postgres(t))
	testkit.Must(conn.Exec(t.Context(), `create table awkward as select s, n from unnest($1::text[] || null::text) with ordinality u(s, n)`, values))
	want := []string{fmt.Sprint("NULL, ", len(values)+1)}
	for i, value := range values {
		want = append(want, fmt.Sprintf("%q, %d", value, i+1))
	}
	const dump = `--no-header --escape \ --quote none`
	for options, flags := range map[string]string{
		"": dump, "(delimiter ',')": dump, "(format text)": `--no-header --escape \`, "(header)": `--escape \ --quote none`,
	} {
		var text strings.Builder
		testkit.Must(conn.PgConn().CopyTo(t.Context(), &text, "copy awkward to stdout "+options))
		s := onLake(t)
		testkit.WriteFile(t, s.folder, "dump.txt", text.String())
		s.load("dump.txt " + flags)
		s.wantRows(want...)
	}
}
