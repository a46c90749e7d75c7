//go:build unix

package files

import (
	"syscall"
	"testing"

	"github.com/lakeload/lakeload/internal/fault"
)

func TestNamedPipe(t *testing.T) {
	inFolder(t)
	check(syscall.Mkfifo("pipe", 0o600))
	go write("pipe", gz("n\n1\n"))
	l := &loader{t: t}
	l.expect("1", "pipe")
	l.refuse(fault.BadInput, "pipe or a device", ".")
}
