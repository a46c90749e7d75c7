package units

import (
	"math"
	"math/big"
	"regexp"
	"strings"
	"testing"
	"time"
)

var sizes = map[string]int64{
	"65536": 65536, "512MiB": 512 << 20, "512mb": 512 << 20, "512Mi": 512 << 20, "1.5 G": 3 << 29, "2k": 2048, "10B": 10,
	"": 0, "MiB": 0, "-1G": 0, "0": 0, "1KM": 0, "1GiBB": 0, "NaN": 0, "1e30": 0, "5i": 0, "0x1p4": 0, "9999999T": 0,
}

func TestParseSize(t *testing.T) {
	for text, want := range sizes {
		if got, err := ParseSize(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("ParseSize(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
}

// FuzzSize compares an accepted size with exact arithmetic.
func FuzzSize(f *testing.F) {
	for text := range sizes {
		f.Add(text)
	}
	grammar := regexp.MustCompile(`^([0-9.]+)[\pZ\s\v\x85]*(?:([kmgt])i?)?b?$`)
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseSize(text)
		if err != nil {
			return
		}
		parts := grammar.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
		if parts == nil {
			t.Fatalf("%q was taken for %d", text, got)
		}
		number, _ := new(big.Rat).SetString(parts[1])
		want, _ := number.Mul(number, big.NewRat(1<<(10*strings.Index(" kmgt", parts[2])), 1)).Float64()
		if math.Abs(float64(got)-want) > 1 || got < 1 {
			t.Fatalf("%q is %d, want %f", text, got, want)
		}
	})
}

// FuzzDuration compares with the standard library, to which a day is 24 times an hour.
func FuzzDuration(f *testing.F) {
	for _, text := range []string{"90s", "1h30m", "30d", "65535d", "65536d", "1.5d", "-1s", "0", "d", ""} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, ok := ParseDuration(text)
		want, err := time.ParseDuration(text)
		if days, inDays := strings.CutSuffix(text, "d"); inDays && ok {
			want, err = time.ParseDuration(days + "h")
			want *= 24
		}
		if ok != (err == nil && want >= 0) || ok && got != want {
			t.Fatalf("%q is %s, %v; want %s, %v", text, got, ok, want, err)
		}
	})
}
