package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lakeload/lakeload/bulkload"
)

// The password is these two with something between them.
const passwordHead, passwordTail = "8271", "zqxjk"

// mistype returns an address of the scheme that holds the password, with one mistake or several.
func mistype(random *rand.Rand, scheme, path string) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	before, separator, middle, after := "", "://", "", ""
	for range 1 + random.IntN(3) {
		switch random.IntN(8) {
		case 0:
			separator = pick(":/", ":", ":///", "//", "/", ";//", `:\\`, "://"+scheme+"://")
		case 1:
			scheme, separator = "", pick("", "//", "://")
		case 2:
			scheme = pick(strings.ToUpper(scheme), "x"+scheme, scheme+"x", "postgers")
		case 3:
			before = pick("jdbc:", " ", "\t", "URL=")
		case 4:
			before = pick(`"`, "'")
			after = before
		case 5:
			middle = pick("@", "/", "#", "?", "%", " ", "@a/", "@a?b=", "/a@", "?a=", "#@")
		case 6:
			if separator == "://" && before == "" && scheme != "" {
				return scheme + separator + "ann" + pick("%3A", "%3a", ";") + passwordHead + passwordTail + "@db.test" + path
			}
			middle = "@"
		default:
			return fmt.Sprintf(pick("host=db.test user=ann password=%s", "password = '%s' host=db.test", "Server=db.test;Uid=ann;Pwd=%s",
				"db.test/shop?password=%s", "jdbc:postgresql://db.test/shop?user=ann&password=%s", "postgres://db.test/shop&password=%s",
				"postgres://db.test/shop?sslmode=require?password=%s", "postgres://db.test/shop password=%s"), passwordHead+passwordTail)
		}
	}
	return before + scheme + separator + "ann:" + passwordHead + middle + passwordTail + "@" + pick("db.test", "db.test:5432") + path + after
}

func TestAMistypedAddressIsRefusedUnseen(t *testing.T) {
	var lookups atomic.Int64
	resolver := net.DefaultResolver
	t.Cleanup(func() { net.DefaultResolver = resolver })
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		lookups.Add(1)
		return nil, errors.New("this test has no name server")
	}}
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	given, work := t.TempDir(), t.TempDir()
	t.Chdir(work)
	write := func(name, text string) string {
		if err := os.WriteFile(filepath.Join(given, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(given, name)
	}
	rows := write("rows.csv", "id\n1\n")

	// A way gives an address to the program, and returns what it said and whether that was a usage error.
	type way func(address string) (string, bool)
	run := func(args ...string) (string, bool) {
		var out bytes.Buffer
		status := execute(t.Context(), append(args, "--json"), strings.NewReader(""), &out, &out)
		return out.String(), status == exitUsage
	}
	load := func(args ...string) (string, bool) {
		return run(append([]string{"load", "--table", "a.b"}, args...)...)
	}
	flag := func(name string, more ...string) way {
		return func(address string) (string, bool) { return load(append([]string{name + "=" + address}, more...)...) }
	}
	source := func(address string) (string, bool) { return load(address) }
	file := func(format string, args ...string) way {
		return func(address string) (string, bool) {
			return run(append([]string{"--config", write("lakeload.yaml", fmt.Sprintf(format, strconv.Quote(address)))}, args...)...)
		}
	}
	setting := func(name string, field func(*bulkload.Config) *string) []way {
		return []way{flag("--"+name, rows), file(name+": %s", "load", rows, "--table", "a.b"),
			func(address string) (string, bool) {
				t.Setenv("LAKELOAD_"+strings.ToUpper(name), address)
				defer os.Unsetenv("LAKELOAD_" + strings.ToUpper(name))
				return load(rows)
			},
			func(address string) (string, bool) {
				var config bulkload.Config
				*field(&config) = address
				_, err := bulkload.Open(t.Context(), config)
				refusal, ok := errors.AsType[*bulkload.Error](err)
				return fmt.Sprint(err), ok && refusal.Code == "usage"
			}}
	}
	sync := func(keys string) way { return file("syncs: {s: {"+keys+"}}", "sync", "run", "s") }
	sources := []way{source, sync("tables: [{table: a.b, source: %s}]")}

	random := rand.New(rand.NewPCG(1, 2))
	for _, place := range []struct {
		scheme, path string
		ways         []way
	}{
		{"postgres", "/shop", setting("state", func(c *bulkload.Config) *string { return &c.State })},
		{"postgres", "/shop", setting("catalog", func(c *bulkload.Config) *string { return &c.Catalog })},
		{"https", "/api", setting("catalog", func(c *bulkload.Config) *string { return &c.Catalog })},
		{"postgresql", "/shop", setting("target", func(c *bulkload.Config) *string { return &c.Target })},
		{"postgres", "/shop", setting("lake", func(c *bulkload.Config) *string { return &c.Lake })},
		{"s3", "/lake", setting("warehouse", func(c *bulkload.Config) *string { return &c.Warehouse })},
		{"s3", "/lake", setting("staging", func(c *bulkload.Config) *string { return &c.Staging })},
		{"s3", "/lake", []way{flag("--staging", rows, "--target=postgres://db.test/shop"), flag("--warehouse", rows, "--catalog=https://db.test")}},
		{"s3", "/bad.jsonl", []way{flag("--rejects", rows), sync("tables: [{table: a.b, source: rows.csv, rejects: %s}]")}},
		{"postgres", "/shop", append([]way{flag("--config", rows), flag("--temp-dir", rows), file("%s: 1", "table", "list")}, sources...)},
		{"s3", "/rows.csv", sources},
		{"kafka", "/orders", sources},
		{"datahub", "/shop/orders", sources},
		{"datahub", "/shop/orders", []way{func(address string) (string, bool) { return run("topic", "show", address) }}},
		{"trino", "/lake", []way{flag("--engine", rows, "--mode=upsert", "--key=id")}},
		{"https", "", []way{flag("--registry", "kafka://db.test/orders")}},
		{"https", "/hook", []way{sync("webhook: %s, tables: [{table: a.b, source: rows.csv}]")}},
		{"postgres", "/shop", []way{flag("-state", rows), flag("--max-bad-rows", rows), func(address string) (string, bool) { return run(address) }}},
	} {
		for i, give := range place.ways {
			for range 60 {
				address := mistype(random, place.scheme, place.path)
				said, usage := give(address)
				made, _ := os.ReadDir(work)
				beside, _ := os.ReadDir(given)
				said = strings.NewReplacer(given, "", work, "").Replace(said)
				if !usage || strings.Contains(said, passwordHead) || strings.Contains(said, passwordTail) || len(made) > 0 || len(beside) > 2 || lookups.Load() > 0 {
					t.Fatalf("way %d of %q: usage error %v, made %v %v, %d lookups, said:\n%s", i, address, usage, made, beside, lookups.Load(), said)
				}
			}
		}
	}
	if _, usage := load(rows, "--target=postgres://db.test/shop"); usage || lookups.Load() == 0 {
		t.Error("a sound address does not reach the resolver")
	}
}
