package main

import (
	"strings"
	"syscall"
	"testing"
)

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestLostOutputDoesNotSayThatNothingChanged(t *testing.T) {
	lake := t.TempDir()
	for _, command := range []string{
		"table create shop.orders --schema", "load - --table shop.orders --label night-7",
		"table rollback shop.orders --before night-7", "table maintain shop.orders",
	} {
		args := strings.Fields(command)
		if strings.HasSuffix(command, "--schema") {
			args = append(args, "id long")
		}
		var stderr strings.Builder
		if status := execute(t.Context(), append(args, "--json", "--lake", lake), strings.NewReader("id\n1\n"), fullDisk{}, &stderr); status != exitDone {
			t.Errorf("%s exited %d: %s", command, status, &stderr)
		}
	}
}
