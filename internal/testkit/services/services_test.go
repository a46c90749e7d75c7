package services

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"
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
	defer os.RemoveAll(folder)

	check(t, child.Process.Kill())
	_ = child.Wait()
	for deadline := time.Now().Add(time.Minute); execute(address, "select") == nil; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the server outlived its test binary")
		}
	}
}
