package staging

import (
	"testing"

	"github.com/lakeload/lakeload/internal/sys/scheme"
)

func TestEverySchemeHasAStorage(t *testing.T) {
	r := New(Options{}).(*router)
	for _, name := range scheme.Storage() {
		if _, err := r.storageFor(name + "://bucket/key"); err != nil {
			t.Error(err)
		}
	}
	if _, err := r.storageFor("ftp://host/file"); err == nil {
		t.Error("ftp:// has a storage")
	}
}
