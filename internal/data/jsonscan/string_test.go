package jsonscan

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

// FuzzString holds both ways of reading a string, and the way of writing one, to encoding/json.
func FuzzString(f *testing.F) {
	for _, seed := range []string{
		`"`, `plain"`, `more than two words long",1`, `\"\\\/\b\f\n\r\t"`, `Größe \u00e9\ud83d\ude00"`, `\ud83d"`, `\ude00\ud83d"`,
		`\x"`, `\u12`, `seven..\`, "tab\t\"", strings.Repeat(`\u20ac`, 9) + `"`,
	} {
		for _, spare := range []uint8{0, 13, 200} {
			f.Add(seed, spare)
		}
	}
	f.Fuzz(func(t *testing.T, rest string, spare uint8) {
		text := []byte(`:"` + rest)
		end, _ := String(text, 1)
		var want string
		library := json.NewDecoder(bytes.NewReader(text[1:]))
		if err := library.Decode(&want); (err == nil) != (end >= 0) || err == nil && int(library.InputOffset()) != end-1 {
			t.Fatalf("it ends at %d, but the library says %d, %v", end, library.InputOffset()+1, err)
		}
		content, whole := []byte("kept"), false
		if end >= 0 {
			content, whole = Unescape(content, text[2:end-1])
		}
		quick, quickEnd := AppendContent(append(make([]byte, 0, 4+int(spare)), "kept"...), text, 1)
		if whole != (quickEnd >= 0) || whole && (quickEnd != end || !bytes.Equal(quick, content)) {
			t.Fatalf("one pass gives %q up to %d, and two give %q up to %d", quick, quickEnd, content, end)
		}
		// The library turns what is no character into U+FFFD.
		if end >= 0 && utf8.ValidString(rest) && (whole && string(content) != "kept"+want || !whole && !strings.ContainsRune(want, utf8.RuneError)) {
			t.Fatalf("got %q, %v; want %q", content, whole, want)
		}
		if written := AppendString(nil, []byte(rest)); json.Unmarshal(written, &want) != nil || utf8.ValidString(rest) && want != rest {
			t.Fatalf("it is written as %s", written)
		}
	})
}

func FuzzValue(f *testing.F) {
	for _, seed := range []string{`{"a": [1, -0.5e+3, true, null], "b": {}}`, `[1,]`, `{"a" 1}`, `01`, `1.e1`, `[[[]]}`, ` -`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		// The library lacks NaN and Infinity, and has another limit on depth.
		end := Value(text, Space(text, 0), 0)
		if end == TooDeep || bytes.Contains(text, []byte("NaN")) || bytes.Contains(text, []byte("Infinity")) {
			return
		}
		if accepted := end >= 0 && Space(text, end) == len(text); accepted != json.Valid(text) {
			t.Fatalf("accepted is %v, but the library disagrees", accepted)
		}
	})
}
