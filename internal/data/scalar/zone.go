package scalar

import "time"

// Zone is a time zone.
type Zone = time.Location

// ZoneOf returns nil for nil.
func ZoneOf(location *time.Location) *Zone { return location }
