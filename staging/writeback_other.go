//go:build !linux

package staging

// startWriteBack does nothing where the kernel has no call for it.
func startWriteBack(uintptr, int64, int64) {}
