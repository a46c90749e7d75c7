package simulation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing/synctest"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
)

// The scheduler orders requests by moments of its own, of which a call takes a few. The processes' clock stands still
// between ticks. A tick outlasts any pause before a retry, so the random length of those never changes the order.
const (
	tickEvery = 50
	tick      = 2 * time.Second
	// never is a moment after every stream has ended.
	never = 1 << 40
	// mostSteps is far more than any schedule needs.
	mostSteps = 20_000
)

var (
	errNoAnswer = fault.New(fault.Unavailable, "no answer")
	errDenied   = fault.New(fault.Denied, "the credentials ran out")
	errKilled   = fault.New(fault.Interrupted, "the process was killed")
)

// kind says what can happen to a request.
type kind int

const (
	// event always takes effect.
	event kind = iota
	// call may be lost, or its reply. It is never overtaken by its sender's next: the store's lock on a stream sees to that.
	call
	// catalogCommit may also be refused, repeated, or arrive after its sender gave up.
	catalogCommit
)

type request struct {
	// from is nil for an event that is no process's.
	from *process
	what string
	kind kind
	// effect runs on the scheduler's goroutine. beforeLate, if set, runs just before it in a late delivery.
	effect     func() error
	beforeLate func()

	due int
	// served is closed once reply is set.
	served chan struct{}
	reply  error
}

// step is one line of a trace. It holds nothing that differs between runs, such as a random id.
type step struct{ who, what, outcome string }

func (s step) String() string { return fmt.Sprintf("%-14s %-36s %s", s.who, s.what, s.outcome) }

type scheduler struct {
	random *rand.Rand
	// trouble is the percentage of calls that go wrong.
	trouble int
	// onCommit is called when a commit sets out for the catalog, and onDoubt when its sender gets no answer.
	onCommit, onDoubt func(from *process)

	now, nextTick int
	queue         []*request
	processes     []*process
	running       int
	trace         []step

	// mu guards what processes touch: arrivals, and their own dead and burst.
	mu       sync.Mutex
	arrivals []*request
}

func (s *scheduler) oneIn(n int) bool { return s.random.IntN(n) == 0 }

func pick[T any](s *scheduler, choices ...T) T { return choices[s.random.IntN(len(choices))] }

func (s *scheduler) note(who, what, outcome string) {
	s.trace = append(s.trace, step{who, what, outcome})
}

func (s *scheduler) at(moment int, happen func()) {
	s.queue = append(s.queue, &request{due: moment, effect: func() error { happen(); return nil }})
}

// within makes something happen in the next so many moments.
func (s *scheduler) within(moments int, happen func()) { s.at(s.now+s.random.IntN(moments), happen) }

// run serves requests until no process runs and nothing is due before a moment. It reports whether that came about.
func (s *scheduler) run(until int) bool {
	for range mostSteps {
		s.admit()
		var next *request
		if len(s.queue) > 0 {
			next = slices.MinFunc(s.queue, func(a, b *request) int { return cmp.Compare(a.due, b.due) })
		}
		switch {
		case s.running == 0 && (next == nil || next.due >= until):
			return true
		case s.running > 0 && (next == nil || next.due > s.nextTick):
			s.now, s.nextTick = s.nextTick, s.nextTick+tickEvery
			time.Sleep(tick)
		case next.from != nil && next.from.stalledUntil > next.due:
			next.due = next.from.stalledUntil
		default:
			s.queue = slices.DeleteFunc(s.queue, func(r *request) bool { return r == next })
			if s.now = next.due; s.now > s.nextTick {
				s.nextTick = s.now + tickEvery
			}
			s.serve(next)
		}
	}
	return false
}

// admit waits until every goroutine is blocked, and queues their new requests in an order that no race can change.
func (s *scheduler) admit() {
	synctest.Wait()
	s.mu.Lock()
	arrivals := s.arrivals
	s.arrivals = nil
	for _, p := range s.processes {
		if p.burst != nil && isClosed(p.burst.served) {
			p.burst = nil
		}
	}
	s.mu.Unlock()
	slices.SortFunc(arrivals, func(a, b *request) int {
		return cmp.Or(cmp.Compare(a.from.name, b.from.name), cmp.Compare(a.what, b.what))
	})
	for _, r := range arrivals {
		if r.due = s.now + 1 + s.random.IntN(8); s.oneIn(20) {
			r.due += s.random.IntN(3 * tickEvery)
		}
		if s.queue = append(s.queue, r); r.kind == catalogCommit {
			s.onCommit(r.from)
		}
	}
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (s *scheduler) serve(r *request) {
	if r.from == nil {
		_ = r.effect() // It makes its own notes.
		return
	}
	// The effect's notes follow this one.
	line := len(s.trace)
	s.note(r.from.name, r.what, "")
	outcome, reply := s.deliver(r)
	s.trace[line].outcome, r.reply = outcome, reply
	if r.kind == catalogCommit && errors.Is(reply, errNoAnswer) {
		s.onDoubt(r.from)
	}
	close(r.served)
}

func (s *scheduler) deliver(r *request) (outcome string, reply error) {
	// Commits are what matters most, so they go wrong more often.
	odds := map[kind]int{event: 0, call: s.trouble / 4, catalogCommit: 2 * s.trouble}[r.kind]
	if s.random.IntN(100) >= odds {
		reply = r.effect()
		return codeOf(reply), reply
	}
	mishaps := map[kind]int{call: 2, catalogCommit: 7}[r.kind]
	switch s.random.IntN(mishaps) {
	case 0:
		return "lost", errNoAnswer
	case 1:
		return codeOf(r.effect()) + ", reply lost", errNoAnswer
	case 2:
		s.deliverLate(r)
		reply = r.effect()
		return codeOf(reply) + ", to be repeated", reply
	case 3:
		s.deliverLate(r)
		return "refused by a gateway, but on its way", errDenied
	default:
		s.deliverLate(r)
		return "timed out, but on its way", errNoAnswer
	}
}

func (s *scheduler) deliverLate(r *request) {
	due := pick(s, s.now+s.random.IntN(2*tickEvery), s.now+s.random.IntN(10*tickEvery), never)
	s.at(due, func() {
		r.beforeLate()
		line := len(s.trace)
		s.note(r.from.name, "late "+r.what, "")
		outcome := codeOf(r.effect())
		s.trace[line].outcome = outcome
	})
}

func codeOf(err error) string {
	if err == nil {
		return "ok"
	}
	return string(fault.From(err).Code)
}

// process is a running command. A nil one makes its calls directly, to set a schedule up or to judge it.
type process struct {
	*scheduler
	name      string
	interrupt context.CancelFunc
	// stalledUntil holds its requests back, as a frozen machine would.
	stalledUntil int
	dead         bool
	burst        *request
}

func (s *scheduler) start(name string, work func(context.Context, *process) error) *process {
	ctx, cancel := context.WithCancel(context.Background())
	p := &process{scheduler: s, name: fmt.Sprint(name, " #", len(s.processes)+1), interrupt: cancel}
	s.processes, s.running = append(s.processes, p), s.running+1
	go func() {
		defer cancel()
		err := work(ctx, p)
		s.mu.Lock()
		defer s.mu.Unlock()
		p.post(&request{what: "exit", effect: func() error {
			if s.running--; p.dead {
				return errKilled
			}
			return err
		}})
	}()
	return p
}

// kill lets the requests that are on their way arrive, and no others.
func (p *process) kill() {
	p.mu.Lock()
	p.dead = true
	p.mu.Unlock()
	p.interrupt()
}

// post needs mu.
func (p *process) post(r *request) *request {
	r.from, r.served = p, make(chan struct{})
	p.arrivals = append(p.arrivals, r)
	return r
}

func (p *process) send(ctx context.Context, r *request) error {
	if p == nil {
		return r.effect()
	}
	if err := p.unless(ctx, func() { p.post(r) }); err != nil {
		return err
	}
	var givenUp <-chan struct{}
	if r.kind == catalogCommit {
		givenUp = ctx.Done()
	}
	select {
	case <-r.served:
		return r.reply
	case <-givenUp:
		return context.Cause(ctx)
	}
}

// unless does something under mu, unless the process is dead or ctx has ended.
func (p *process) unless(ctx context.Context, do func()) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.dead:
		return errKilled
	case ctx.Err() != nil:
		return fault.New(fault.Interrupted, "stopped: %w", context.Cause(ctx))
	}
	do()
	return nil
}

func (p *process) call(ctx context.Context, what string, effect func() error) error {
	return p.send(ctx, &request{what: what, kind: call, effect: effect})
}

// ask is call with a result.
func ask[T any](ctx context.Context, p *process, what string, effect func() (T, error)) (result T, err error) {
	var answer T
	if err := p.call(ctx, what, func() (err error) { answer, err = effect(); return err }); err != nil {
		return result, err
	}
	return answer, nil
}

// awaitFiles waits for the turn to read and write files. The target does that from several goroutines, in no set
// order, so all that it does before its next call of another kind is one step.
func (p *process) awaitFiles(ctx context.Context) error {
	if p == nil {
		return nil
	}
	var burst *request
	err := p.unless(ctx, func() {
		if p.burst == nil {
			p.burst = p.post(&request{what: "read and write files", kind: call, effect: func() error { return nil }})
		}
		burst = p.burst
	})
	if err != nil {
		return err
	}
	<-burst.served
	return burst.reply
}
