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

func bucket(t *testing.T) (services.S3Folder, func(key, content string)) {
	server := services.S3(t)
	server.Setenv(t)
	return server, func(key, content string) {
		upload := testkit.Must(staging.New(server.Options()).Create(t.Context(), server.URL+key))
		testkit.Must(upload.Write([]byte(content)))
		check(upload.Commit())
	}
}

func TestS3(t *testing.T) {
	server, put := bucket(t)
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

	s3a, s3n := strings.Replace(server.URL, "s3", "s3a", 1), strings.Replace(server.URL, "s3", "s3n", 1)
	l.expect("1 1; 2 2; 3 3", s3a+"/d", server.URL+"/d")
	l.expect("1 1; 3 3", s3n+"/d/**/*.csv*")
	l.expect("4", s3a+"/d2/e.csv", s3n+"/d2/e.csv", server.URL+"/d2/e.csv")

	l.Incremental = true
	l.expect("4", s3a+"/d2")
	l.expect("", server.URL+"/d2")
	l.expect("", s3n+"/d2/*.csv")
	put("/d2/e.csv", "n\n4\n")
	l.expect("", server.URL+"/d2/e.csv")
	put("/d2/e.csv", "n\n5\n")
	l.refuse(fault.BadInput, "has changed", server.URL+"/d2")
}

func TestASourceCoversAnObjectUnderEveryScheme(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"s3a://b/in", "s3://b/in/bad.jsonl"}:         true,
		{"s3://b", "s3n://b/in/bad.jsonl"}:            true,
		{"s3://b/in/*.jsonl", "s3a://b/in/bad.jsonl"}: true,
		{"s3a://b/a[1].jsonl", "s3://b/a[1].jsonl"}:   true,
		{"s3a://b/in/*.csv", "s3a://b/in/bad.jsonl"}:  false,
		{"s3a://b/in", "s3a://b/input/bad.jsonl"}:     false,
		{"s3a://b/in", "s3a://other/in/bad.jsonl"}:    false,
		{"s3a://b/in", "bad.jsonl"}:                   false,
		{".", "s3a://b/bad.jsonl"}:                    false,
		{"**/*.jsonl", "s3a://b/bad.jsonl"}:           false,
	} {
		testkit.Equal(t, pair[0]+" covers "+pair[1], Covers(pair[0], pair[1]), want)
	}
}
