package postgres

import "testing"

// FuzzName wants an accepted name to survive being printed, which is how the ledger keeps it.
func FuzzName(f *testing.F) {
	for _, text := range []string{"public.orders", `"a.b"."""c"`, `a"b.c d`, "a.b.c", `"".a`} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		name, err := parseName(text)
		if err != nil {
			return
		}
		if again, err := parseName(name.String()); err != nil || again != name {
			t.Fatalf("%q is %#v, which comes back as %#v, %v", text, name, again, err)
		}
	})
}
