package main

import (
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
	"github.com/lakeload/lakeload/staging"
)

func TestHadoopsSchemesReachTheSameObjects(t *testing.T) {
	server := services.S3(t)
	server.Setenv(t)
	put := func(key, content string) {
		upload := testkit.Must(staging.New(server.Options()).Create(t.Context(), server.URL+key))
		testkit.Must(upload.Write([]byte(content)))
		testkit.Check(t, upload.Commit())
	}
	s3, s3a, s3n := server.URL, strings.Replace(server.URL, "s3", "s3a", 1), strings.Replace(server.URL, "s3", "s3n", 1)
	t.Setenv("LAKELOAD_WAREHOUSE", s3a+"/warehouse")
	f := folder{t, t.TempDir()}

	put("/in/a.csv", "n\n1\n")
	f.expect("t.a", `{"n":1}`, s3a+"/in/a.csv", "--incremental", "--rejects", s3n+"/bad.jsonl")
	f.expect("t.a", `{"n":1}`, s3+"/in", "--incremental")
	f.expect("t.a", `{"n":1}`, s3n+"/in/*.csv", "--incremental")
	f.refuse("takes as input", "load", "--table", "t.a", s3a+"/in", "--rejects", s3+"/in/bad.jsonl")
	f.refuse("own storage", "load", "--table", "t.a", s3a+"/warehouse")
}
