package statemachine

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"

	"github.com/lakeload/lakeload/internal/fault"
)

// MaxSlots is how many slots a stream may have. They are numbered from 0.
const MaxSlots = 100_000

// Slot is the latest attempt at a writer slot.
type Slot struct {
	Number int
	// Attempt counts from 1.
	Attempt  int
	Finished bool
	// Files counts the files that the attempt finished with, and Summary is what it said of them.
	Files   int
	Summary []byte
}

const selectSlots = `SELECT slot, attempt, files, summary, finished_at IS NOT NULL FROM lakeload_slots WHERE stream_id = $1`

func scanSlot(row *sql.Rows) (slot Slot, err error) {
	err = row.Scan(&slot.Number, &slot.Attempt, &slot.Files, &slot.Summary, &slot.Finished)
	return slot, err
}

func (t *tx) slots(id string) ([]Slot, error) {
	return all(t, scanSlot, selectSlots+` ORDER BY slot`, id)
}

// slot returns a zero Slot for one that was never opened.
func (t *tx) slot(stream *Stream, number int) (Slot, error) {
	switch {
	case number < 0:
		return Slot{}, fault.New(fault.Usage, "slot %d is negative", number).WithHint("slots are numbered from 0")
	case stream.Writers > 0 && number >= stream.Writers:
		return Slot{}, fault.New(fault.Usage, "stream %s has no slot %d", stream.ID, number).
			WithHint("it was created with the slots 0 to %d", stream.Writers-1)
	case number >= MaxSlots:
		return Slot{}, fault.New(fault.Limit, "slot %d is past the limit of %d slots", number, MaxSlots)
	}
	slot, _, err := first(t, scanSlot, selectSlots+` AND slot = $2`, stream.ID, number)
	return slot, err
}

func (s *sqlStore) Slots(ctx context.Context, id string) ([]Slot, error) {
	return fetch(ctx, s, func(t *tx) ([]Slot, error) {
		if _, err := t.peek(id); err != nil {
			return nil, err
		}
		return t.slots(id)
	})
}

func (s *sqlStore) OpenSlot(ctx context.Context, id string, slot int, replace bool) (attempt int, err error) {
	err = s.change(ctx, durable, id, func(t *tx, stream *Stream) error {
		previous, err := t.slot(stream, slot)
		switch {
		case err != nil:
			return err
		case previous.Finished && !replace && stream.State != Cancelled:
			return fault.New(fault.SlotFinished, "slot %d of stream %s is finished", slot, id).
				WithHint("there is nothing to do, unless you mean to replace its rows")
		case stream.State != Created:
			return forbidden(stream, "open a writer")
		case previous.Files > 0:
			err = t.exec(`DELETE FROM lakeload_files WHERE stream_id = $1 AND slot = $2`, id, slot)
		}
		attempt = previous.Attempt + 1
		if err == nil {
			err = t.exec(`INSERT INTO lakeload_slots (stream_id, slot, attempt, opened_at) VALUES ($1, $2, $3, $4)
				ON CONFLICT (stream_id, slot) DO UPDATE SET attempt = $3, opened_at = $4, finished_at = NULL, files = 0, summary = NULL`,
				id, slot, attempt, readAt(stream))
		}
		if err != nil {
			return err
		}
		return t.touch(stream)
	})
	return attempt, err
}

// current returns the slot if the attempt is still its latest and the stream is not cancelled.
func (t *tx) current(stream *Stream, number, attempt int) (Slot, error) {
	slot, err := t.slot(stream, number)
	switch {
	case err != nil:
	case stream.State == Cancelled:
		err = forbidden(stream, "take rows")
	case slot.Attempt == 0:
		err = fault.New(fault.WrongState, "slot %d of stream %s was never opened", number, stream.ID)
	case slot.Attempt != attempt:
		err = fault.New(fault.Fenced, "attempt %d took over slot %d of stream %s from attempt %d", slot.Attempt, number, stream.ID, attempt).
			WithHint("this writer's rows are discarded; the newer one supplies the slot")
	}
	return slot, err
}

func (s *sqlStore) FinishSlot(ctx context.Context, id string, slot, attempt int, summary []byte, files [][]byte) error {
	return s.change(ctx, durable, id, func(t *tx, stream *Stream) error {
		// A stream is sealed only with every slot finished, so an unfinished one means that it is CREATED.
		if current, err := t.current(stream, slot, attempt); err != nil || current.Finished {
			return err
		}
		if err := t.insertFiles(id, slot, files); err != nil {
			return err
		}
		err := t.exec(`UPDATE lakeload_slots SET finished_at = $3, files = $4, summary = $5 WHERE stream_id = $1 AND slot = $2`,
			id, slot, readAt(stream), len(files), summary)
		if err != nil {
			return err
		}
		return t.touch(stream)
	})
}

func (s *sqlStore) Touch(ctx context.Context, id string, slot, attempt int) error {
	return s.change(ctx, volatile, id, func(t *tx, stream *Stream) error {
		if current, err := t.current(stream, slot, attempt); err != nil || current.Finished {
			return err
		}
		return t.touch(stream)
	})
}

func checkFinished(stream *Stream, slots []Slot) error {
	var unfinished, missing []int
	opened := make([]bool, stream.Writers)
	for _, slot := range slots {
		if !slot.Finished {
			unfinished = append(unfinished, slot.Number)
		}
		if slot.Number < len(opened) {
			opened[slot.Number] = true
		}
	}
	for number, wasOpened := range opened {
		if !wasOpened {
			missing = append(missing, number)
		}
	}
	var reasons []string
	if len(unfinished) > 0 {
		reasons = append(reasons, nameSlots(unfinished)+" opened but not finished")
	}
	if len(missing) > 0 {
		reasons = append(reasons, nameSlots(missing)+" never written")
	}
	if len(reasons) == 0 {
		return nil
	}
	return fault.New(fault.SlotUnfinished, "stream %s cannot be sealed: %s", stream.ID, strings.Join(reasons, ", and ")).
		WithHint("finish every slot, even with no rows, or cancel the stream")
}

func nameSlots(numbers []int) string {
	const shown = 10
	if len(numbers) == 1 {
		return fmt.Sprintf("slot %d was", numbers[0])
	}
	names := make([]string, min(len(numbers), shown))
	for i := range names {
		names[i] = strconv.Itoa(numbers[i])
	}
	text := "slots " + strings.Join(names, ", ")
	if len(numbers) > shown {
		text += fmt.Sprintf(" and %d more", len(numbers)-shown)
	}
	return text + " were"
}
