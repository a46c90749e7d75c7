package engine

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/disk"
	"github.com/lakeload/lakeload/internal/sys/retry"
	"github.com/lakeload/lakeload/internal/sys/scheme"
	"github.com/lakeload/lakeload/staging"
)

// rejectsLocation makes a path mean the same to whichever process commits.
func rejectsLocation(given string) (string, error) {
	location, err := absolute(given)
	if err != nil || location == "" || isURL(location) {
		return location, err
	}
	if info, err := os.Stat(location); err == nil && !info.Mode().IsRegular() {
		return "", fault.New(fault.Usage, "--rejects must be an ordinary file, which %s is not", given)
	}
	return location, nil
}

// RejectsGoTo reports whether the stream delivers its bad rows to this place, or for an empty one nowhere.
func (s *Stream) RejectsGoTo(place string) bool {
	location, err := absolute(place)
	return err == nil && scheme.Canonical(location) == scheme.Canonical(s.def.Rejects)
}

// deliverRejects gathers the slots' bad rows where the creator asked for them, and keeps an earlier load's beside them.
// It runs before the job is submitted, so no commit drops a row that is not durably there. With no bad rows it leaves
// an empty file, never a stale one.
func (s *Stream) deliverRejects(ctx context.Context) error {
	location, storage := s.def.Rejects, s.client.ownStorage()
	if location == "" {
		return nil
	}
	staged, err := s.stagedRejects(ctx)
	if err != nil {
		return err
	}
	// If the file cannot be read, the steps below say why.
	earlier, _ := inspectRejects(ctx, storage, location)
	fsys, path := disk.OrOS(s.client.config.Disk), strings.TrimPrefix(location, "file://")
	switch delivered, err := s.isOrRetries(ctx, earlier.streamID); {
	case delivered && filepath.IsAbs(path):
		// The process that put the file there may have died before it synced the folder.
		return disk.SyncFolder(fsys, filepath.Dir(path))
	case delivered, err != nil:
		return err
	}
	write := func(location string) error {
		return writeObject(ctx, storage, location, func(to io.Writer) error { return s.writeRejects(ctx, to, staged) })
	}
	if filepath.IsAbs(path) {
		if err := swapRejects(ctx, fsys, storage, path, write); !errors.Is(err, errNoLinks) {
			return err
		}
	}
	// Here a rival may replace the file between any two steps, so each stream first makes its own rows safe.
	if len(staged) > 0 {
		if err := write(keptRejects(location, s.id)); err != nil {
			return err
		}
	}
	err = retry.Policy{Tries: keepAttempts}.Do(ctx, func() error { return copyRejectsAside(ctx, storage, location) }, func(error) bool { return true })
	if err == nil {
		return write(location)
	}
	if errors.Is(err, fault.Denied) {
		return fault.From(err).WithHint("--rejects needs the rights to list, read and write there, to keep the rows that an earlier load skipped")
	}
	return err
}

// keepAttempts allows for reads of an object that fail because a rival has just replaced it.
const keepAttempts = 10

func (s *Stream) stagedRejects(ctx context.Context) (locations []string, err error) {
	slots, err := s.store.Slots(ctx, s.id)
	if err != nil {
		return nil, err
	}
	for _, slot := range slots {
		summary, err := decode[slotSummary](s.id, slot.Summary)
		if err != nil {
			return nil, err
		}
		if summary.Rejects != "" {
			locations = append(locations, summary.Rejects)
		}
	}
	return locations, nil
}

// isOrRetries reports whether the stream with an id has this one's rows.
func (s *Stream) isOrRetries(ctx context.Context, id string) (bool, error) {
	for ours := s.id; id != "" && ours != ""; {
		if ours == id {
			return true, nil
		}
		record, err := s.store.Peek(ctx, ours)
		if errors.Is(err, fault.NotFound) {
			break
		}
		if err != nil {
			return false, err
		}
		ours = record.RetryOf
	}
	return false, nil
}

func (s *Stream) writeRejects(ctx context.Context, to io.Writer, staged []string) error {
	from, err := s.target.Storage(ctx, &s.def.Spec.Table)
	for i := 0; i < len(staged) && err == nil; i++ {
		err = copyRejects(ctx, to, from, staged[i], rejectEnd(s.id))
	}
	return err
}

// copyRejects gives each line, which is a JSON object, another end.
func copyRejects(ctx context.Context, to io.Writer, storage staging.Storage, location, end string) error {
	object, err := storage.Open(ctx, location)
	if err != nil {
		return err
	}
	defer object.Close()
	for lines := readObject(object); err == nil; {
		var line []byte
		if line, err = lines.ReadBytes('\n'); err == nil {
			_, err = to.Write(append(bytes.TrimSuffix(line, []byte("}\n")), end...))
		} else if err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection
			return nil
		}
	}
	return err
}

func readObject(object staging.Object) *bufio.Reader {
	return bufio.NewReaderSize(io.NewSectionReader(object, 0, object.Size()), int(min(object.Size(), 4<<20)))
}

func writeObject(ctx context.Context, storage staging.Storage, location string, write func(io.Writer) error) error {
	upload, err := storage.Create(ctx, location)
	if err != nil {
		return err
	}
	defer upload.Abort()
	buffered := bufio.NewWriterSize(upload, 64<<10)
	if err := cmp.Or(write(buffered), buffered.Flush()); err != nil {
		return err
	}
	return upload.Commit()
}
