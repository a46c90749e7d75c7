package engine

import (
	"context"
	"io"
	"os"

	"github.com/lakeload/lakeload/internal/blob"
	"github.com/lakeload/lakeload/internal/fault"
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
	return err == nil && location == s.def.Rejects
}

// deliverRejects gathers the slots' bad rows where the creator asked for them. It runs before the job is submitted,
// so no commit drops a row that is not durably there. With no bad rows it leaves an empty file, never a stale one.
func (s *Stream) deliverRejects(ctx context.Context) error {
	if s.def.Rejects == "" {
		return nil
	}
	slots, err := s.store.Slots(ctx, s.id)
	if err != nil {
		return err
	}
	from, err := s.target.Storage(ctx, &s.def.Spec.Table)
	if err != nil {
		return err
	}
	upload, err := s.client.ownStorage().Create(ctx, s.def.Rejects)
	if err != nil {
		return err
	}
	defer upload.Abort()
	for _, slot := range slots {
		summary, err := decode[slotSummary](s.id, slot.Summary)
		if err == nil && summary.Rejects != "" {
			err = copyObject(ctx, upload, from, summary.Rejects)
		}
		if err != nil {
			return err
		}
	}
	return upload.Commit()
}

func copyObject(ctx context.Context, to io.Writer, storage blob.Storage, location string) error {
	object, err := storage.Open(ctx, location)
	if err != nil {
		return err
	}
	defer object.Close()
	_, err = io.CopyBuffer(to, io.NewSectionReader(object, 0, object.Size()), make([]byte, min(object.Size()+1, 4<<20)))
	return err
}
