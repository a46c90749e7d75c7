package lease_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/lease"
)

func TestRenewalOutlastsAnOutageAndEndsWhenFenced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answers, renewals := []error{nil, fault.Unavailable, nil, fault.Fenced}, 0
		var losses []error
		stop := lease.Keep(t.Context(), time.Second, func(context.Context) error {
			renewals++
			return answers[min(renewals, len(answers))-1]
		}, func(err error) { losses = append(losses, err) })
		time.Sleep(time.Minute)
		if stop(); renewals != len(answers) || len(losses) != 1 || !errors.Is(losses[0], fault.Fenced) {
			t.Errorf("%d renewals, and the losses %v", renewals, losses)
		}
	})
}

func TestStopEndsARenewalUnderWayAndWaitsForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ended := false
		stop := lease.Keep(t.Context(), time.Second, func(ctx context.Context) error {
			<-ctx.Done()
			time.Sleep(time.Second)
			ended = true
			return ctx.Err()
		}, func(err error) { t.Errorf("lost: %v", err) })
		time.Sleep(time.Minute)
		if stop(); !ended {
			t.Error("stop returned before the renewal")
		}
	})
}
