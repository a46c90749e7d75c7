//go:build linux

package crash

import (
	"context"
	"errors"
	"strings"
	"sync"
)

var errDead = errors.New("the process is dead")

// weight says how much a crash at a point can differ from one at the point before.
type weight int

const (
	// idle is a point at which nothing has changed, such as the one before a call, or after a read or a sync.
	idle weight = iota
	changed
	// unsynced is the point before a file's sync. A power loss takes the most there, but a kill no more than before.
	unsynced
	// durable is the point before SQLite syncs what it has just written, or one at which a server has changed for good.
	durable
)

// process is the life of one client. Each of its calls has two points, before and after it takes effect, and it may
// die at one of them. Every later call then fails, and the disk is imaged there and then, so that nothing counts
// which the client does on its way out.
type process struct {
	drive *drive
	stop  context.CancelFunc

	mu sync.Mutex
	// dies is asked at each point, unless it is nil.
	dies func(point string, w weight) bool
	// diedAt names the point, and is empty while the process lives.
	diedAt   string
	image    *node
	imageErr error
}

// pass reports whether the process gets past a point.
func (p *process) pass(when, call string, w weight) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.diedAt == "" && p.dies != nil {
		if point := when + " " + strings.ReplaceAll(call, p.drive.root, ""); p.dies(point, w) {
			p.diedAt = point
			p.image, p.imageErr = p.drive.image()
			p.stop()
		}
	}
	return p.diedAt == ""
}

func (p *process) isDead() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.diedAt != ""
}

func (p *process) call(name string, after weight, effect func() error) error {
	if !p.pass("before", name, idle) {
		return errDead
	}
	err := effect()
	if err != nil {
		after = idle
	}
	if !p.pass("after", name, after) {
		return errDead
	}
	return err
}

// sync is one call, which syncs one path or several.
func (p *process) sync(before weight, paths ...string) (err error) {
	if !p.pass("before", "sync "+paths[0], before) {
		return errDead
	}
	for _, path := range paths {
		err = errors.Join(err, p.drive.sync(path))
	}
	if !p.pass("after", "sync "+paths[0], idle) {
		return errDead
	}
	return err
}
