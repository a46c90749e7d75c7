package shell

import "testing"

func TestOfferedCommandsGetTheSettings(t *testing.T) {
	for hint, want := range map[string]string{
		"see: loader table history 'a.b; c'":                    "see: loader table history 'a.b; c' --lake '/my lake'",
		"run `loader stream commit 1`, or `loader gc`; go":      "run `loader stream commit 1 --lake '/my lake'`, or `loader gc --lake '/my lake'`; go",
		"then: loader sync run n --lake /other":                 "then: loader sync run n --lake /other",
		"see: loader load --help":                               "see: loader load --help",
		"if loader table show finds it, there is no more to do": "if loader table show finds it, there is no more to do",
	} {
		if got := ExtendAll(hint, []string{"--lake", "/my lake"}); got != want {
			t.Errorf("%s became %s", hint, got)
		}
	}
}
