package commit

import (
	"errors"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/sys/stall"
)

func TestSilenceUsesTheTimeLimitUp(t *testing.T) {
	for _, c := range []struct {
		limit, took time.Duration
		err         error
		again       bool
	}{
		{20 * time.Second, time.Hour, errors.New("a conflict"), true},
		{20 * time.Second, 10 * time.Second, &stall.Error{}, true},
		{20 * time.Second, 15 * time.Second, &stall.Error{}, false},
		{DefaultTimeLimit, time.Hour, &stall.Error{}, true},
	} {
		pace := backoff{limit: c.limit, spare: 3, began: time.Now().Add(-c.took)}
		if pace.after(c.err).wait(t.Context()) != c.again {
			t.Errorf("%+v: got the opposite", c)
		}
	}
}
