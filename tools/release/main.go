// Command release builds the archives of a release and their checksums. `make release` runs it, in the repository's root.
//
// The same source, version, time and Go toolchain give the same bytes, on any machine.
package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

func main() {
	log.SetFlags(0)
	version := flag.String("version", "", "the version, such as v1.0.0")
	seconds := flag.Int64("time", 0, "the time of every file, in seconds since 1970")
	out := flag.String("out", "dist", "the folder for the archives")
	flag.Parse()
	if err := release(*version, time.Unix(*seconds, 0).UTC(), *out, flag.Args()); err != nil {
		log.Fatal("release: ", err)
	}
}

func release(version string, modified time.Time, out string, platforms []string) error {
	switch {
	case !regexp.MustCompile(`^\w[\w.+-]*$`).MatchString(version):
		return fmt.Errorf("%q is no version; give one like VERSION=v1.0.0", version)
	case modified.Year() < 1980:
		return errors.New("a zip file cannot hold a time before 1980; set SOURCE_DATE_EPOCH")
	case len(platforms) == 0:
		return errors.New("name a platform, like PLATFORMS=linux/amd64")
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	var sums bytes.Buffer
	for _, name := range platforms {
		goos, goarch, _ := strings.Cut(name, "/")
		if goos == "" || goarch == "" {
			return fmt.Errorf("%q is no platform; write it like linux/amd64", name)
		}
		p := platform{goos, goarch}
		files, err := p.contents(version)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		archiveName, archive, err := p.pack(version, modified, files)
		if err == nil {
			err = os.WriteFile(filepath.Join(out, archiveName), archive, 0o644)
		}
		if err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(archive), archiveName)
		fmt.Println(filepath.Join(out, archiveName))
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums.Bytes(), 0o644)
}
