package services

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"runtime"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
)

func TestMain(m *testing.M) { Main(m) }

func TestPostgresKeepsItsDataOverARestart(t *testing.T) {
	server := PrivatePostgres(t)
	check(t, execute(server.URL, "create table kept ()"))
	server.Kill()
	if execute(server.URL, "select") == nil {
		t.Fatal("the killed server answers")
	}
	server.Restart(t)
	check(t, execute(server.URL, "select from kept"))
}

func TestPgBouncerLeadsToTheSameDatabase(t *testing.T) {
	database := Postgres(t)
	check(t, execute(PgBouncer(t, database), "create table pooled ()"))
	check(t, execute(database, "select from pooled"))
	if execute(Postgres(t), "select from pooled") == nil {
		t.Error("a new database has another's table")
	}
}

func TestServersDieWithTheTestBinary(t *testing.T) {
	const childVariable = "SERVICES_TEST_CHILD"
	if os.Getenv(childVariable) != "" {
		server := PrivatePostgres(t)
		fmt.Println(server.URL, server.program.folder)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	if runtime.GOOS != "linux" {
		t.Skip("only Linux ties a child's life to its parent's")
	}
	_, err := PostgresProgram("initdb")
	check(t, err)
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), childVariable+"=1")
	_, err = child.StdinPipe()
	check(t, err)
	output, err := child.StdoutPipe()
	check(t, err)
	check(t, child.Start())
	line, err := bufio.NewReader(output).ReadString('\n')
	check(t, err)
	address, folder, _ := strings.Cut(strings.TrimSpace(line), " ")
	check(t, execute(address, "select"))

	check(t, child.Process.Kill())
	_ = child.Wait()
	testkit.Eventually(t, "the server to die with its test binary", func() bool { return execute(address, "select") != nil })
	testkit.Eventually(t, "its folder to be removed", func() bool {
		_, err := os.Stat(folder)
		return errors.Is(err, fs.ErrNotExist)
	})
}

// offer makes these the next ports that are tried.
func offer(t *testing.T, ports ...int) {
	random := candidatePort
	t.Cleanup(func() { candidatePort = random })
	candidatePort = func() (port int) {
		if len(ports) == 0 {
			return random()
		}
		port, ports = ports[0], ports[1:]
		return port
	}
}

func TestNoPortIsGivenTwice(t *testing.T) {
	given := freePort()
	offer(t, given, given+grpcOffset)
	if again := freePort(); (again-given)%grpcOffset == 0 {
		t.Errorf("port %d was given after %d", again, given)
	}
}

func TestAnotherProgramIsNotTakenForTheServer(t *testing.T) {
	server := PrivatePostgres(t)
	server.Kill()
	// This one has the same port and password, and would pass any check of readiness.
	other := PrivatePostgres(t)
	other.program.env, other.URL = server.program.env, server.URL
	other.Restart(t)

	attempts := 0
	check(t, onFreePorts(func() error {
		if attempts++; attempts == 2 {
			other.Kill()
		}
		return server.serve()
	}))
	testkit.Equal(t, "the attempts", attempts, 2)
}

func TestTestBinariesShareTheHostsServer(t *testing.T) {
	const childVariable = "SERVICES_TEST_GUEST"
	database := Postgres(t)
	if os.Getenv(childVariable) != "" {
		fmt.Println(database)
		return
	}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), childVariable+"=1", Host())
	other, _, _ := strings.Cut(string(testkit.Must(child.Output())), "\n")
	testkit.Equal(t, "the other's server", path.Dir(other), path.Dir(database))
	if err := execute(other, "select"); err == nil || !strings.Contains(err.Error(), "does not exist") {
		t.Errorf("the other's database is not gone: %v", err)
	}
	check(t, execute(database, "select"))
}
