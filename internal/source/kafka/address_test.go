package kafka

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/fault"
)

// FuzzAddress checks that an error repeats nothing of the address, and that a checkpoint's source names the same topic.
func FuzzAddress(f *testing.F) {
	for _, seed := range []string{"b:1,A/t?tls=true&sasl=plain", "[::1]/t.x", "u:hunter2@h/t", "h:hunter2/t", "h/t?hunter2", "h/t?tls=%zz", ",/t", "h/"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		address, err := ParseAddress("kafka://" + text)
		if err != nil {
			if !errors.Is(err, fault.Usage) || strings.Contains(err.Error(), "hunter2") {
				t.Fatal(err)
			}
			return
		}
		again, err := ParseAddress(address.String())
		if err != nil || again.topic != address.topic || !slices.Equal(again.brokers, address.brokers) || strings.ContainsAny(address.String(), "@?") {
			t.Fatalf("%s is read as %s, %v", address, again, err)
		}
	})
}
