package mirror

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source/postgres"
	"github.com/lakeload/lakeload/internal/source/postgres/capture"
)

var validSlot = regexp.MustCompile("^" + capture.SlotPrefix + `[a-z0-9_]{1,54}$`)

// earlierSlot returns the name of the slot that a checkpoint has for this database, or nothing.
func (r *run) earlierSlot() string {
	return r.stored.latest(func(s state) bool { return s.Database == r.database.ID && validSlot.MatchString(s.Slot) }).Slot
}

// slotName is the same for every run of the mirror, also for one that follows a crash before the first commit.
func (r *run) slotName() string {
	if r.slot != "" {
		return r.slot
	}
	into := regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(r.Into), "_")
	return fmt.Sprintf("%s%.30s_%.5x", capture.SlotPrefix, into, sha256.Sum256(fmt.Appendf(nil, "%q", []string{r.client.Home(), r.Into, r.database.ID})))
}

func (r *run) stop(ctx context.Context) error {
	log, err := capture.OpenLog(ctx, r.config, r.slotName())
	if err != nil {
		return err
	}
	defer log.Close()
	r.report.Status = Stopped
	if r.report.Removed, err = log.Remove(ctx, r.DryRun); err != nil || len(r.report.Removed) > 0 {
		return err
	}
	// To find nothing may mean the wrong address or the wrong lake, while a slot goes on filling a disk.
	if last := r.stored.last(); last.Slot != "" && last.Database != r.database.ID {
		return fault.New(fault.Refused, "the mirror has made its slot %s in another database than this one", last.Slot).WithHint("give the address of that database")
	}
	return log.NoteOthers(ctx, r.note)
}

// noteIdleSlot warns of a slot that earlier runs made, and that a scan does not move.
func (r *run) noteIdleSlot(ctx context.Context) {
	if r.slot == "" {
		return
	}
	if slot, err := r.readSlot(ctx); err == nil && slot != nil {
		r.report.Slot = slot
		r.note(fmt.Sprintf("replication slot %s keeps %s of log on the server, and more each day, since only --capture log moves it; remove it with --stop",
			slot.Name, humanize.IBytes(uint64(slot.Held))))
	}
}

func (r *run) readSlot(ctx context.Context) (*Slot, error) {
	log, err := capture.OpenLog(ctx, r.config, r.slotName())
	if err != nil {
		return nil, err
	}
	defer log.Close()
	return heldBy(ctx, log, r.slotName())
}

func heldBy(ctx context.Context, log *capture.Log, name string) (*Slot, error) {
	held, exists, err := log.Held(ctx)
	if !exists || err != nil {
		return nil, err
	}
	return &Slot{Name: name, Held: held}, nil
}

// ReadSlot asks the source what a mirror's slot keeps now. It returns nil if there is no slot. name is the one that the last run
// reported, or empty.
func ReadSlot(ctx context.Context, client *engine.Client, options Options, name string) (*Slot, error) {
	r := &run{client: client, slot: name}
	err := r.open(options)
	if err == nil && name == "" {
		if r.database, err = postgres.OpenDatabase(ctx, r.config, postgres.Options{}, 0); err == nil {
			r.database.Close()
		}
	}
	if err != nil {
		return nil, err
	}
	return r.readSlot(ctx)
}
