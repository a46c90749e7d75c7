package mirror

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

func TestASyncMirrorsOnItsScheduleAndShowsItsSlot(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.sql("create table t (id int primary key, a int[], secret text); insert into t values (1, null, 'x')")
	write := func(more string) {
		testkit.WriteFile(t, s.folder, "lakeload.yaml", `syncs: {shop: {`+more+`, tables: [{mirror: "${SHOP_DB}", into: m, capture: log, source-table: [public.*]}]}}`)
	}
	write("defaults: {where: id > 1}")
	s.ends(s.command("sync", "check", "--json"), 2, "cannot apply the default where")
	write("defaults: {mode: upsert, evolve: true, exclude: [secret]}")
	s.loader("sync run")
	testkit.Equal(t, "the table", s.loader("scan m.t --format csv"), "id,a\n1,\n")

	s.sql("insert into t values (2, '{{1}}')")
	s.ends(s.command("sync", "run", "--json"), 4, "m.t failed", "type: t.a=string", "loader sync run shop --table m")
	if status := s.loader("sync status"); !regexp.MustCompile(`slot lakeload_m_\w+ keeps [\d.]+ \w+ of log(?s).*m\.t failed`).MatchString(status) {
		t.Errorf("the status lacks the slot or the failure:\n%s", status)
	}
	s.sql("truncate t")
	s.ends(s.command("sync", "run", "--json"), 4, "loader sync run shop --table m --full-refresh")
	s.loader("sync run shop --table m --full-refresh")

	write(`schedule: "@every 1s", defaults: {exclude: [secret]}`)
	address := services.FreeAddress()
	s.command("serve", "--listen", address).Start()
	s.sql("insert into t values (3)")
	get := func(path string) string {
		response, err := http.Get("http://" + address + path)
		if err != nil {
			return ""
		}
		defer response.Body.Close()
		return string(testkit.Must(io.ReadAll(response.Body)))
	}
	testkit.Eventually(t, "the server has mirrored the row", func() bool { return s.loader("scan m.t --format csv") == "id,a\n3,\n" })
	for path, want := range map[string]string{"/": " of log", "/metrics": `lakeload_mirror_slot_held_bytes{into="m",slot="lakeload_m_`} {
		if !strings.Contains(get(path), want) {
			t.Errorf("%s lacks %s", path, want)
		}
	}
}
