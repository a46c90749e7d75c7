package main

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"strings"
	"testing"
	"time"
)

var christmas = time.Date(2026, 12, 25, 12, 0, 0, 0, time.UTC)

func TestWindowsGetsAZipFile(t *testing.T) {
	files := []file{{"loader.exe", 0o755, []byte("MZ")}, {"examples/orders.csv", 0o644, []byte("id\r\n1\n")}}
	name, archive, err := platform{"windows", "arm64"}.pack("v1.2.3", christmas, files)
	if err != nil || name != "lakeload_v1.2.3_windows_arm64.zip" {
		t.Fatal(name, err)
	}
	reader, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil || len(reader.File) != len(files) {
		t.Fatal(reader, err)
	}
	for i, want := range files {
		content, err := fs.ReadFile(reader, "lakeload_v1.2.3_windows_arm64/"+want.name)
		if entry := reader.File[i]; err != nil || !bytes.Equal(content, want.content) || entry.Mode() != want.mode || !entry.Modified.Equal(christmas) {
			t.Errorf("%s has %q, mode %v and time %v: %v", want.name, content, entry.Mode(), entry.Modified, err)
		}
	}
}

func TestMistakesAreRefusedBeforeAnyBuild(t *testing.T) {
	for want, err := range map[string]error{
		"no version":  release("v1 -X other=1", christmas, t.TempDir(), []string{"linux/amd64"}),
		"before 1980": release("v1", time.Unix(0, 0), t.TempDir(), []string{"linux/amd64"}),
		"a platform":  release("v1", christmas, t.TempDir(), nil),
		"no platform": release("v1", christmas, t.TempDir(), []string{"linux"}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
