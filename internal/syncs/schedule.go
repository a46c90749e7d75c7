package syncs

import (
	"errors"
	"strings"
	"time"
	_ "time/tzdata" // Schedulers must agree on a zone, whatever their machines have installed.

	"github.com/robfig/cron/v3"
)

// Clock is the time that schedules, retries and timeouts go by. Leases go by the state store's own.
type Clock interface {
	Now() time.Time
	// At returns a channel that gets a value once the moment has come.
	At(moment time.Time) <-chan time.Time
}

type realClock struct{}

func (realClock) Now() time.Time                       { return time.Now() }
func (realClock) At(moment time.Time) <-chan time.Time { return time.After(time.Until(moment)) }

// timetable is a sync's scheduled times. With neither pattern nor interval there are none.
type timetable struct {
	// pattern works on wall-clock times, written as times in UTC. Given the real zone, it would drop a time that daylight saving
	// skips, and give a repeated time twice.
	pattern  *cron.SpecSchedule
	zone     *time.Location
	interval time.Duration
}

func (t *timetable) parse(text string) error {
	if strings.Contains(text, "TZ=") {
		return errors.New("takes its zone from the key timezone")
	}
	parsed, _ := cron.ParseStandard(text)
	switch schedule := parsed.(type) {
	case cron.ConstantDelaySchedule:
		if every, _ := time.ParseDuration(strings.TrimPrefix(text, "@every ")); every != schedule.Delay {
			return errors.New("must have an interval of whole seconds")
		}
		t.interval = schedule.Delay
	case *cron.SpecSchedule:
		schedule.Location, t.pattern = time.UTC, schedule
		if schedule.Next(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
			return errors.New("names a day that never comes")
		}
	default:
		return errors.New(`must be minute, hour, day, month and weekday (0 to 6), like "30 2 * * *", or @hourly, @daily or "@every 15m"`)
	}
	return nil
}

func (t timetable) next(after time.Time) time.Time {
	if t.interval > 0 {
		// Multiples of the interval are the same in every process, whenever it started.
		return after.Truncate(t.interval).Add(t.interval).UTC()
	}
	if t.pattern == nil {
		return time.Time{}
	}
	for wallClock := t.pattern.Next(t.wallClockAt(after)); !wallClock.IsZero(); wallClock = t.pattern.Next(wallClock) {
		if moment := t.firstReaches(wallClock); moment.After(after) {
			return moment
		}
	}
	return time.Time{}
}

// wallClockAt returns what the zone's clocks show at a moment.
func (t timetable) wallClockAt(moment time.Time) time.Time {
	_, offset := moment.In(t.zone).Zone()
	return moment.UTC().Add(time.Duration(offset) * time.Second)
}

// firstReaches returns the moment at which the zone's clocks first show a time, or jump past it.
func (t timetable) firstReaches(wallClock time.Time) time.Time {
	const beyondAnyOffset = 24 * time.Hour
	for from := wallClock.Add(-beyondAnyOffset); ; {
		moment := from.Add(max(wallClock.Sub(t.wallClockAt(from)), 0))
		_, change := from.In(t.zone).ZoneBounds()
		if !change.After(from) || moment.Before(change) {
			return moment.UTC()
		}
		from = change
	}
}

// latest returns the last scheduled time after one moment and up to now, or the zero time.
func (t timetable) latest(after, now time.Time) (last time.Time) {
	// Looking back in growing steps spares a walk through every minute of a long outage.
	for back := time.Minute; ; back *= 4 {
		from := now.Add(-back)
		whole := !from.After(after) || back > 10*365*24*time.Hour
		if whole {
			from = after
		}
		for next := t.next(from); !next.IsZero() && !next.After(now); next = t.next(next) {
			last = next
		}
		if whole || !last.IsZero() {
			return last
		}
	}
}
