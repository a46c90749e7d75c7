package disk

import (
	"errors"
	"os"
)

// Temp is a temporary file. It has no name where the system allows that, so that not even a crash leaves it behind.
type Temp struct {
	*os.File
	// linked says that the system would not remove the file while it was open, as Windows will not.
	linked bool
}

// CreateTemp takes the arguments of os.CreateTemp.
func CreateTemp(folder, pattern string) (*Temp, error) {
	file, err := os.CreateTemp(folder, pattern)
	if err != nil {
		return nil, err
	}
	return &Temp{File: file, linked: os.Remove(file.Name()) != nil}, nil
}

// Close also deletes the file.
func (t *Temp) Close() error {
	err := t.File.Close()
	if t.linked {
		err = errors.Join(err, os.Remove(t.Name()))
	}
	return err
}
