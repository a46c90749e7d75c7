package staging

import "golang.org/x/sys/unix"

// startWriteBack asks the kernel to write a range without waiting for it. Any failure shows again in fsync.
func startWriteBack(file uintptr, offset, length int64) {
	_ = unix.SyncFileRange(int(file), offset, length, unix.SYNC_FILE_RANGE_WRITE)
}
