package option_test

import (
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/testkit"
)

func TestASecondValueUndoesNoGuard(t *testing.T) {
	t.Parallel()
	set := func(pairs ...string) (s option.Set) {
		for i := 0; i < len(pairs); i += 2 {
			testkit.Check(t, s.Add(option.Named(pairs[i]), pairs[i+1]))
		}
		return s
	}
	defaults := set("exclude", "pw,a", "check", "n=1", "add", "a=1", "add", "b=2", "where", "n>0")
	both := set("exclude", "a,b", "check", "n=2", "add", "a=9").Over(defaults)
	for name, want := range map[string]string{"exclude": "pw a b", "check": "n=1 n=2", "add": "b=2 a=9"} {
		testkit.Equal(t, name, strings.Join(both.List(name), " "), want)
	}
	if err := defaults.Add(option.Named("where"), "n<9"); err == nil {
		t.Error("a second --where replaced the first")
	}
}
