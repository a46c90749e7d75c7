package postgres

import "time"

// UseSmallRanges must be called before any test runs.
func UseSmallRanges() { minRangePages = 2 }

// WaitBrieflyForStatistics is for tests that flush their sessions' counts themselves.
func WaitBrieflyForStatistics() { statisticsDelay = 200 * time.Millisecond }

// KeepSnapshot comes after Bind, and lets the source be bound and read again.
func (s *Source) KeepSnapshot() { s.unread.Add(1) }
