package syncs

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestAWebhookIsNotTriedPastItsTimeout(t *testing.T) {
	for timeout, want := range map[time.Duration]time.Duration{time.Millisecond: time.Millisecond, time.Hour: 3 * webhookPause} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			defer cancel()
			began := time.Now()
			// A call without a host fails at once, and opens no connection.
			if err := deliver(ctx, "http:///hook", nil); err == nil || time.Since(began) != want {
				t.Errorf("got %v after %s, want an error after %s", err, time.Since(began), want)
			}
		})
	}
}
