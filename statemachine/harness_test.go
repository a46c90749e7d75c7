package statemachine_test

import (
	"fmt"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
	"github.com/lakeload/lakeload/statemachine"
)

func TestMain(m *testing.M) { services.Main(m) }

const ttl = time.Hour

// eachDialect runs a test with the address of a store that does not exist yet.
func eachDialect(t *testing.T, test func(t *testing.T, address string)) {
	t.Run("sqlite", func(t *testing.T) { test(t, filepath.Join(t.TempDir(), "a #%", "state.db")) })
	t.Run("postgres", func(t *testing.T) { test(t, services.Postgres(t)) })
}

type harness struct {
	statemachine.Store
	t *testing.T
}

func open(t *testing.T, address string) harness {
	t.Helper()
	store, err := statemachine.Open(t.Context(), address, statemachine.Options{Create: true})
	h := harness{store, t}
	testkit.Check(h.t, err)
	t.Cleanup(func() { testkit.Check(h.t, store.Close()) })
	return h
}

func (h harness) equal(got, want any) {
	h.t.Helper()
	if !reflect.DeepEqual(got, want) {
		h.t.Fatalf("got %+v, want %+v", got, want)
	}
}

func failure[T any](_ T, err error) error { return err }

func (h harness) get(id string) statemachine.Stream {
	h.t.Helper()
	stream, err := h.Get(h.t.Context(), id)
	testkit.Check(h.t, err)
	return stream
}

// create returns the id of the label's holder.
func (h harness) create(id, tableUUID, label string) string {
	h.t.Helper()
	stream, created, err := h.Create(h.t.Context(), statemachine.Stream{ID: id, Target: "lake", Table: "a.b", TableUUID: tableUUID, Label: label, Definition: []byte("def")})
	testkit.Check(h.t, err)
	h.equal(created, stream.ID == id)
	return stream.ID
}

func (h harness) fill(id string, slot int, files ...string) {
	h.t.Helper()
	attempt, err := h.OpenSlot(h.t.Context(), id, slot, true)
	testkit.Check(h.t, err)
	var encoded [][]byte
	for _, file := range files {
		encoded = append(encoded, []byte(file))
	}
	testkit.Check(h.t, h.FinishSlot(h.t.Context(), id, slot, attempt, fmt.Append(nil, "summary ", slot), encoded))
}

func (h harness) files(id string) (files []string) {
	h.t.Helper()
	for file, err := range h.Files(h.t.Context(), id) {
		testkit.Check(h.t, err)
		files = append(files, string(file))
	}
	return files
}

// drive takes a CREATED stream to a state, and returns the term of its lease if it has had one.
func (h harness) drive(id string, state statemachine.State) int64 {
	h.t.Helper()
	ctx := h.t.Context()
	if state == statemachine.Cancelled {
		testkit.Check(h.t, failure(h.Cancel(ctx, id, "test")))
	}
	if state == statemachine.Created || state == statemachine.Cancelled {
		return 0
	}
	if testkit.Check(h.t, h.Seal(ctx, id, nil)); state == statemachine.Sealed {
		return 0
	}
	testkit.Check(h.t, h.Submit(ctx, id, []byte("options")))
	stream, _, err := h.AcquireLease(ctx, id, "first", ttl)
	testkit.Check(h.t, err)
	if state == statemachine.CommitSuccess {
		testkit.Check(h.t, h.Succeed(ctx, id, stream.Lease.Term, "uuid", []byte("result")))
	}
	if state == statemachine.CommitFailed {
		testkit.Check(h.t, h.Fail(ctx, id, stream.Lease.Term, fault.New(fault.Refused, "no\x00"), false))
	}
	return stream.Lease.Term
}
