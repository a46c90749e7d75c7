package pgclient_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"flag"
	"io"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/internal/sys/pgclient"
	"github.com/lakeload/lakeload/internal/sys/stall"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/proxy"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "32") // The tests only wait.
	services.Main(m)
}

// A stuck backend is found out after six seconds, which is time enough to connect on a busy machine.
// long is well past that.
const brisk, long = "&connect_timeout=6", 12 * time.Second

func connect(t *testing.T, address string) *pgx.Conn {
	t.Helper()
	config, err := pgclient.Config(address+brisk, "--target")
	testkit.Check(t, err)
	conn, err := pgclient.Connect(t.Context(), config)
	testkit.Check(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

type work func(context.Context, *pgx.Conn) error

func statement(sql string) work {
	return func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, sql)
		return err
	}
}

func copyOf(input func() io.Reader) work {
	return func(ctx context.Context, conn *pgx.Conn) error {
		_, err := pgclient.CopyFrom(ctx, conn.PgConn(), input(), "COPY t FROM STDIN")
		return err
	}
}

// pause is input that takes long to end.
type pause struct{}

func (pause) Read([]byte) (int, error) {
	time.Sleep(long)
	return 0, io.EOF
}

// each runs a test for each work on a database with a table t, with and without a pooler.
func each(t *testing.T, works map[string]work, test func(t *testing.T, direct, address string, do work)) {
	t.Parallel()
	for name, do := range works {
		for _, way := range []string{"direct", "pooled"} {
			t.Run(name+"/"+way, func(t *testing.T) {
				direct := services.Postgres(t)
				testkit.Check(t, statement("CREATE TABLE t (v text)")(t.Context(), connect(t, direct)))
				address := direct
				if way == "pooled" {
					address = services.PgBouncer(t, direct)
				}
				t.Parallel()
				test(t, direct, address, do)
			})
		}
	}
}

func TestASilentLinkFails(t *testing.T) {
	each(t, map[string]work{
		"query":      statement("SELECT 'hang'"),
		"short COPY": copyOf(func() io.Reader { return io.MultiReader(strings.NewReader("a\n"), strings.NewReader("hang\n")) }),
		"long COPY": copyOf(func() io.Reader {
			return bytes.NewReader(bytes.Repeat([]byte(strings.Repeat("hang", 1000)+"\n"), 5000))
		}),
	}, func(t *testing.T, direct, address string, do work) {
		ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
		defer cancel()
		for _, rule := range []proxy.Rule{proxy.At("hang", 1, proxy.Hang), proxy.HangFrom(proxy.At("hang", 1, proxy.Hang))} {
			conn := connect(t, proxy.NewTCP(t, address, rule).URL)
			testkit.Check(t, statement("BEGIN; LOCK t IN ROW EXCLUSIVE MODE")(ctx, conn))
			if err := do(ctx, conn); ctx.Err() != nil || !stall.Is(err) || !pgclient.Transient(err) || !strings.Contains(err.Error(), "silent") {
				t.Fatalf("got %v", err)
			}
			// Where the server can still be reached, the locks are gone too.
			if address == direct {
				testkit.Check(t, statement("BEGIN; LOCK t; COMMIT")(ctx, connect(t, direct)))
				direct = ""
			}
		}
	})
}

func TestALongWaitOnAHealthyLinkIsLeftAlone(t *testing.T) {
	each(t, map[string]work{
		"query":      statement("SELECT pg_sleep(12)"),
		"slow input": copyOf(func() io.Reader { return io.MultiReader(strings.NewReader("a\n"), pause{}) }),
		"idle": func(ctx context.Context, conn *pgx.Conn) error {
			_, err := conn.Exec(ctx, "BEGIN; LOCK t")
			if time.Sleep(long); err != nil {
				return err
			}
			return statement("COMMIT")(ctx, conn)
		},
		"lock": func(ctx context.Context, conn *pgx.Conn) error {
			holder, err := pgclient.Connect(ctx, conn.Config())
			if err != nil {
				return err
			}
			if _, err := holder.Exec(ctx, "BEGIN; LOCK t"); err != nil {
				return err
			}
			time.AfterFunc(long, func() { _ = holder.Close(ctx) })
			return statement("TABLE t")(ctx, conn)
		},
	}, func(t *testing.T, _, address string, do work) { testkit.Check(t, do(t.Context(), connect(t, address))) })
}

func TestAFullServerIsWaitedForAndCutsNothingShort(t *testing.T) {
	t.Parallel()
	direct := services.Postgres(t)
	role := "single_" + strings.ToLower(rand.Text()) // Roles belong to the whole server.
	testkit.Check(t, statement("CREATE ROLE "+role+" LOGIN PASSWORD 'p' CONNECTION LIMIT 1")(t.Context(), connect(t, direct)))
	address, err := url.Parse(direct)
	testkit.Check(t, err)
	address.User = url.UserPassword(role, "p")
	first, slept := connect(t, address.String()), make(chan error, 1)
	go func() {
		slept <- statement("SELECT pg_sleep(12)")(t.Context(), first)
		_ = first.Close(t.Context())
	}()
	connect(t, address.String())
	testkit.Check(t, <-slept)
}
