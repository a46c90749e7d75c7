//go:build !linux && !darwin

package files

import "io/fs"

// changeTime is not known on this system, so the size and the time of modification must do.
func changeTime(fs.FileInfo) int64 { return 0 }
