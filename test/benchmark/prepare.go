//go:build unix

package main

import (
	"context"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/lakeload/lakeload/internal/testkit/services"
)

const sourceFolder = "test/benchmark"

// bench holds what the jobs share.
type bench struct {
	settings
	vars  variables
	env   []string
	s3    services.S3Folder
	trino services.TrinoCluster
}

// newBench builds the programs and starts the servers that the jobs need.
func newBench(ctx context.Context, s settings, chosen []job) (b *bench, err error) {
	if s.folder, err = filepath.Abs(s.folder); err != nil {
		return nil, err
	}
	b = &bench{settings: s, vars: variables{"loader": s.loader}}
	b.env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "LAKELOAD_") })
	if b.vars["python"], err = services.Tool("python/bin/python"); err != nil {
		return nil, err
	}
	for _, program := range []string{"goapi", "icebergo", "upload", "kafka", "slots"} {
		b.vars[program] = filepath.Join(s.folder, program)
		if !slices.ContainsFunc(chosen, func(j job) bool { return j.runs("$"+program) || j.kafka && program == "kafka" }) {
			continue
		}
		if _, err := b.execute(ctx, "go", "build", "-o", b.vars[program], "./"+sourceFolder+"/"+program); err != nil {
			return nil, err
		}
	}
	b.sizeSlots()
	if s.prepare {
		return b, nil
	}
	if slices.ContainsFunc(chosen, func(j job) bool { return j.trino }) {
		if err := b.startTrino(); err != nil {
			return nil, err
		}
	} else if slices.ContainsFunc(chosen, func(j job) bool { return j.s3 }) {
		if b.s3, err = services.StartS3(); err != nil {
			return nil, err
		}
		b.env = append(b.env, b.s3.Env()...)
	}
	if slices.ContainsFunc(chosen, func(j job) bool { return j.postgres }) {
		err = b.startPostgres()
	}
	return b, err
}

func (j job) runs(program string) bool {
	return slices.ContainsFunc(j.contenders, func(c contender) bool { return strings.HasPrefix(c.command, program) })
}

func (b *bench) startPostgres() error {
	server, err := services.StartPostgres("wal_level=logical", "max_wal_size=8GB")
	if err != nil {
		return err
	}
	b.vars["postgres"], b.env = server.URL, append(b.env, "BENCH_POSTGRES="+server.URL)
	b.vars["psql"], err = services.PostgresProgram("psql")
	return err
}

var postgresTypes = strings.NewReplacer(" long", " bigint", " double", " float8", " string", " text")

// generate writes the files that a job lacks, and returns the variables for its shape.
func (b *bench) generate(ctx context.Context, j job, shape string) (variables, error) {
	data := filepath.Join(b.folder, strconv.Itoa(b.rows), shape)
	for _, file := range append([]string{"rows.parquet"}, j.files...) {
		if _, err := os.Stat(filepath.Join(data, file)); err == nil {
			continue
		}
		log.Printf("generating %s of %s", file, shape)
		if _, err := b.python(ctx, "generate.py", shape, strconv.Itoa(b.rows), data, file); err != nil {
			return nil, err
		}
	}
	schema, err := os.ReadFile(filepath.Join(data, "schema.txt"))
	vars := maps.Clone(b.vars)
	vars["data"], vars["schema"] = data, string(schema)
	vars["create"] = fmt.Sprintf("drop table if exists t; create table t (%s)", postgresTypes.Replace(string(schema)))
	vars["copy"] = fmt.Sprintf(`\copy t from '%s/rows.csv' (format csv, header)`, strings.ReplaceAll(data, "'", "''"))
	maps.Copy(vars, mirrorStatements)
	return vars, err
}
