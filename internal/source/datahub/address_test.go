package datahub

import (
	"errors"
	"net/url"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/fault"
)

// FuzzAddress checks that an error repeats nothing of the address, and that an address means the same when written out.
func FuzzAddress(f *testing.F) {
	for _, seed := range []string{"H:1/Shop/orders?tls=false&encoding=batch", "[::1]/shop/", "h", "u:hunter2@h/p/t", "h:hunter2/p", "h/p/t?hunter2", "h/p/t/u", "h/p#t"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		address, err := ParseAddress("datahub://" + text)
		if err != nil {
			if !errors.Is(err, fault.Usage) || strings.Contains(err.Error(), "hunter2") {
				t.Fatal(err)
			}
			return
		}
		if !address.TLS && !strings.Contains(text, "=") {
			t.Fatal("TLS is off though nothing says so")
		}
		written := (&url.URL{Scheme: "datahub", Host: address.Host}).String() + "/" + strings.ReplaceAll(url.PathEscape(address.Name()), "@", "%40")
		if again, err := ParseAddress(written); err != nil || again.Host != address.Host || again.Project != address.Project || again.Topic != address.Topic {
			t.Fatalf("%+v is read again as %+v, %v", address, again, err)
		}
	})
}
