package datahubtest

import (
	"testing"
	"time"

	"github.com/lakeload/lakeload/datahub/internal/wire"
)

func TestThrottleAdmitsAShardsQuotaEachSecond(t *testing.T) {
	for size, want := range map[int]int{1: 2000, 1 << 20: 5} {
		throttled, s, record := &topic{throttle: true}, &shard{}, wire.Record{Batch: make([]byte, size)}
		for second := range int64(2) {
			c, admitted := &call{now: time.Unix(1+second, 0)}, 0
			for ; admitted <= want && throttled.admit(c, s) == nil; admitted++ {
				s.store(c, record)
			}
			if admitted != want {
				t.Errorf("second %d admits %d writes of %d bytes, want %d", second, admitted, size, want)
			}
		}
	}
}
