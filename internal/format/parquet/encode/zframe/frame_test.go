package zframe

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func arrays(count int, value func(i int) string) Page {
	page := Page{Data: []byte("levels"), Arrays: count, ArraysAt: len("levels")}
	for i := range count {
		text := value(i)
		page.Data = append(binary.LittleEndian.AppendUint32(page.Data, uint32(len(text))), text...)
	}
	return page
}

// randomPage mixes noise of varying alphabets with repeats of any length and distance.
func randomPage(r *rand.Rand) Page {
	size := r.IntN(1 << r.IntN(20))
	if r.IntN(8) == 0 {
		size = maxBlock*(1+r.IntN(2)) - 20 + r.IntN(40)
	}
	data := make([]byte, 0, size)
	alphabet, noiseBits, repeatBits := 1+r.IntN(1<<r.IntN(9)), 1+r.IntN(18), 1+r.IntN(18)
	for len(data) < size {
		for range min(r.IntN(1<<r.IntN(noiseBits+1)), size-len(data)) {
			data = append(data, byte(r.IntN(1+r.IntN(alphabet))))
		}
		offset := 1 + r.IntN(1<<r.IntN(19))
		for n := min(r.IntN(2<<r.IntN(repeatBits)), size-len(data)); n > 0 && offset <= len(data); n-- {
			data = append(data, data[len(data)-offset])
		}
	}
	if r.IntN(2) == 0 {
		return Page{Data: data, Arrays: 1, ArraysAt: r.IntN(size + 1)}
	}
	longest := 1 + r.IntN(100)
	return arrays(size/longest, func(i int) string { return string(data[i*longest:][:longest-r.IntN(min(longest, 3))]) })
}

func checkFrames(t testing.TB, e *Encoder, decoder *zstd.Decoder, page Page) {
	t.Helper()
	// With no room behind the page, the race detector's pointer checks catch a read past its end.
	page.Data = append(make([]byte, 0, len(page.Data)), page.Data...)
	for method := Store; method <= Search; method++ {
		got, err := decoder.DecodeAll(e.Append(nil, page, method), nil)
		if err != nil || !bytes.Equal(got, page.Data) {
			t.Fatalf("method %d: %d bytes came back as %d others: %v", method, len(page.Data), len(got), err)
		}
	}
}

func newDecoder(t testing.TB) *zstd.Decoder {
	t.Helper()
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(decoder.Close)
	return decoder
}

func TestEveryMethodDecodesToItsPage(t *testing.T) {
	decoder, e := newDecoder(t), &Encoder{}
	for seed := range uint64(400) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { checkFrames(t, e, decoder, randomPage(rand.New(rand.NewPCG(seed, 0)))) })
	}
}

func TestLargestPageWithItsFarthestMatch(t *testing.T) {
	data := make([]byte, MaxPage)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data[:1000])
	copy(data[MaxPage-1000:], data[:1000])
	checkFrames(t, &Encoder{}, newDecoder(t), Page{Data: data})
}

func TestCompressPicksTheCheapestMethodThatPays(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	noise := func(alphabet int) Page {
		data := make([]byte, 200_000)
		for i := range data {
			data[i] = byte(r.IntN(alphabet))
		}
		return Page{Data: data}
	}
	words := []string{"harbour ", "lantern ", "granite ", "whisper ", "meadow ", "compass "}
	var cache MethodCache // one for all, so that it has to notice each change
	for _, c := range []struct {
		page Page
		want Method
	}{
		{noise(256), Store},
		{noise(32), Huffman},
		{arrays(5000, func(int) string { return fmt.Sprintf("https://example.com/%x/index.html", r.Uint64()) }), MatchEdges},
		{arrays(2000, func(int) (text string) {
			for range 20 {
				text += words[r.IntN(len(words))]
			}
			return text
		}), Search},
	} {
		if new(Encoder).Compress(nil, c.page, &cache); cache.method != c.want {
			t.Errorf("chose method %d, want %d", cache.method, c.want)
		}
	}
}

func FuzzFrames(f *testing.F) {
	f.Add(arrays(40, func(i int) string { return fmt.Sprint("user", i*i, "@example.com") }).Data, uint8(6))
	decoder, e := newDecoder(f), &Encoder{}
	f.Fuzz(func(t *testing.T, data []byte, at uint8) {
		checkFrames(t, e, decoder, Page{Data: data, Arrays: 1, ArraysAt: int(at)})
	})
}
