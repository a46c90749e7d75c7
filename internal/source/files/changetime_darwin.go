package files

import (
	"io/fs"
	"syscall"
)

// changeTime shows a rewrite that kept the time of modification, as cp -p does.
func changeTime(info fs.FileInfo) int64 {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return stat.Ctimespec.Nano()
	}
	return 0
}
