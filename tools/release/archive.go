package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"time"
)

// pack returns the archive that the platform's users expect, with the files in a folder of the archive's name.
func (p platform) pack(version string, modified time.Time, files []file) (name string, archive []byte, err error) {
	folder := fmt.Sprintf("lakeload_%s_%s_%s", version, p.goos, p.goarch)
	extension, write := ".tar.gz", writeTar
	if p.goos == "windows" {
		extension, write = ".zip", writeZip
	}
	var packed bytes.Buffer
	err = write(&packed, folder, modified, files)
	return folder + extension, packed.Bytes(), err
}

func writeTar(out io.Writer, folder string, modified time.Time, files []file) error {
	compressed := gzip.NewWriter(out)
	archive := tar.NewWriter(compressed)
	for _, f := range files {
		header := &tar.Header{Name: folder + "/" + f.name, Mode: int64(f.mode), Size: int64(len(f.content)), ModTime: modified}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(f.content); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), compressed.Close())
}

func writeZip(out io.Writer, folder string, modified time.Time, files []file) error {
	archive := zip.NewWriter(out)
	for _, f := range files {
		header := &zip.FileHeader{Name: folder + "/" + f.name, Method: zip.Deflate, Modified: modified}
		header.SetMode(f.mode)
		entry, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		if _, err := entry.Write(f.content); err != nil {
			return err
		}
	}
	return archive.Close()
}
