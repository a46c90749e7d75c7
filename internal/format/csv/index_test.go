package csv

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func randomText(random *rand.Rand, alphabet string) []byte {
	text := make([]byte, random.IntN(400))
	for i := range text {
		text[i] = alphabet[random.IntN(len(alphabet))]
	}
	return text
}

func TestMarksAreFoundWithAndWithoutVectors(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		text := randomText(random, ",\"\r\n\xac\xa2\x8a-#\x0b\x00abcdefghijklmnop"[:1+random.IntN(27)])
		var want []int32
		for i, b := range text {
			if b == ',' || b == '"' || b == '\r' || b == '\n' {
				want = append(want, int32(7+i))
			}
		}
		for _, find := range []func([]byte, int32, [4]byte, []int32) int{findMarks, findMarksByWords} {
			marks := make([]int32, len(text)+chunk)
			if got := marks[:find(text, 7, [4]byte{',', '"', '\r', '\n'}, marks)]; !slices.Equal(got, want) {
				t.Fatalf("%q has marks at %v, want %v", text, got, want)
			}
		}
	}
}

func TestShortCutsAgreeWithTheScanner(t *testing.T) {
	random, x, taken := rand.New(rand.NewPCG(5, 6)), new(index), 0
	for range 2000 {
		d, text := dialect{delimiter: ',', quote: '"', spaced: random.IntN(4) == 0}, randomText(random, "aa ,,\"\"\n\n\r")
		x.reset(d)
		wantCut := 0
		for at := 0; at < len(text); {
			want, got := make([]cell, 2), make([]cell, 2)
			r := d.scan(text, at, want)
			if end, ok := x.record(text, at, got, 1, 2); ok && !d.spaced {
				if taken++; end != r.end || r.fields != 2 || r.flaw != wellFormed || !slices.Equal(got, want) {
					t.Fatalf("%q: the index gives %v, the scanner %+v %v", text[at:], got, r, want)
				}
			}
			if at = r.end + 1; at < len(text) || at == len(text) && text[r.end] == '\n' {
				wantCut = at
			}
		}
		if got := d.cut(text); got != wantCut {
			t.Fatalf("%q is cut at %d, want %d", text, got, wantCut)
		}
	}
	if taken < 1000 {
		t.Errorf("the index took only %d records", taken)
	}
}
