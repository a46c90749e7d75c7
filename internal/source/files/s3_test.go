package files

import (
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
	"github.com/lakeload/lakeload/staging"
)

func TestMain(m *testing.M) { services.Main(m) }

func TestS3(t *testing.T) {
	server := services.S3(t)
	server.Setenv(t)
	put := func(key, content string) {
		upload := testkit.Must(staging.New(server.Options()).Create(t.Context(), server.URL+key))
		testkit.Must(upload.Write([]byte(content)))
		check(upload.Commit())
	}
	put("/d/k=1/a b.csv", "n\n1\n")
	put("/d/k=2/b.parquet", parquetOf(t, "n long", "2"))
	put("/d/k=3/c.csv.gz", gz("n\n3\n"))
	put("/d/_SUCCESS", "{}")
	put("/d2/e.csv", "n\n4\n")
	line := strings.Repeat("x", 999)
	put("/big.csv", "s\n"+strings.Repeat(line+"\n", 6000))

	l := &loader{t: t}
	l.expect("1 1; 2 2; 3 3", server.URL+"/d")
	l.expect("1 1; 3 3", server.URL+"/d/**/*.csv*")
	l.expect("1", server.URL+"/d/k=1/a b.csv", server.URL+"/d/k=1/")
	l.expect(strings.Repeat(line+"; ", 5999)+line, server.URL+"/big.csv")
	l.refuse(fault.NotFound, "no file matches", server.URL+"/d/*.json")

	l.Incremental = true
	l.expect("4", server.URL+"/d2")
	put("/d2/e.csv", "n\n4\n")
	l.expect("", server.URL+"/d2/e.csv")
	put("/d2/e.csv", "n\n5\n")
	l.refuse(fault.BadInput, "has changed", server.URL+"/d2")
}
