package postgres

// UseSmallRanges must be called before any test runs.
func UseSmallRanges() { minRangePages = 2 }
