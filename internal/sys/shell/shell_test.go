package shell

import (
	"os/exec"
	"strings"
	"testing"
)

func TestAShellReadsBackTheWords(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("there is no sh")
	}
	words := []string{"shop.orders", "", "two words", "it's", "$HOME", "`echo x`", `back\slash`, "*", "~", "a;b", "line\nbreak", "größe"}
	printed, err := exec.CommandContext(t.Context(), "sh", "-c", `printf '%s|' `+Join(words...)).Output()
	if want := strings.Join(words, "|") + "|"; err != nil || string(printed) != want {
		t.Fatalf("the shell read %q (%v), want %q", printed, err, want)
	}
}
