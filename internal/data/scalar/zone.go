package scalar

import "time"

// Zone is a time zone, and how to read the times that its clocks showed twice.
type Zone struct {
	Location *time.Location
	// Repeated is Earlier or Later. Without it such a time is refused.
	Repeated string
}

// The values of --repeated-hour.
const (
	Earlier = "earlier"
	Later   = "later"
)

// ZoneOf returns nil for nil.
func ZoneOf(location *time.Location) *Zone {
	if location == nil {
		return nil
	}
	return &Zone{Location: location}
}

func (z *Zone) offsetAt(instant int64) int32 {
	_, offset := time.Unix(instant, 0).In(z.Location).Zone()
	return int32(offset)
}

// offsetOfClock returns the offset under which the zone's clocks showed a time.
func (z *Zone) offsetOfClock(clock int64) (int32, error) {
	before, after := z.offsetAt(clock-secondsPerDay), z.offsetAt(clock+secondsPerDay)
	early, late := z.offsetAt(clock-int64(before)) == before, z.offsetAt(clock-int64(after)) == after
	switch {
	case early && late && before != after && z.Repeated == "":
		return 0, errRepeated
	case early && (!late || z.Repeated != Later):
		return before, nil
	case late:
		return after, nil
	default:
		return 0, errSkipped
	}
}
