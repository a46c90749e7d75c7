package disk

import (
	"os"
	"runtime"
	"testing"
)

func TestATemporaryFileLeavesNothingBehind(t *testing.T) {
	folder := t.TempDir()
	file, err := CreateTemp(folder, "temp-")
	if err != nil {
		t.Fatal(err)
	}
	if entries, err := os.ReadDir(folder); err != nil || len(entries) > 0 && runtime.GOOS != "windows" {
		t.Errorf("a crash would leave %v (%v)", entries, err)
	}
	if err := file.Close(); err != nil {
		t.Error(err)
	}
	if entries, err := os.ReadDir(folder); err != nil || len(entries) > 0 {
		t.Errorf("Close left %v (%v)", entries, err)
	}
}
