package server

import (
	"context"
	"net/http"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source/files"
	"github.com/lakeload/lakeload/internal/sys/resource"
)

const (
	// memoryPerPlace is the part of --memory that admits one more upload, and memoryPerTurn one more of each kind of
	// parse. Both are many times what that takes, since writers, commits and syncs need the rest.
	memoryPerPlace = 4 << 20
	memoryPerTurn  = 256 << 20
)

// admission keeps any number of uploads within the memory limit.
//
// An upload that has a place is received to disk, which takes one small buffer. Only a few at a time have a turn to be
// parsed. Half of the turns go to bodies that are still arriving, so that receiving overlaps with parsing. The other
// half are kept for bodies that are whole, so that slow clients never hold up fast ones.
type admission struct {
	places, arriving, whole chan struct{}
	// The first upload reads ahead as far as a local load does, and the others share as much again.
	first       chan struct{}
	full, share *resource.Limits
}

func newAdmission(limits *resource.Limits) *admission {
	turns := max(1, min(int(limits.Memory/memoryPerTurn), limits.Workers))
	return &admission{
		places:   make(chan struct{}, min(limits.Memory/memoryPerPlace, maxConnections/2)),
		arriving: make(chan struct{}, turns), whole: make(chan struct{}, turns), first: make(chan struct{}, 1),
		full: limits, share: limits.Share(2 * turns),
	}
}

func tryAcquire(places chan<- struct{}) bool {
	select {
	case places <- struct{}{}:
		return true
	default:
		return false
	}
}

func (a *admission) enter() (leave func(), err error) {
	if !tryAcquire(a.places) {
		return nil, refuse(http.StatusTooManyRequests, fault.New(fault.Unavailable, "the server has its limit of %d uploads under way", cap(a.places)).
			WithHint("send this one again in a moment"))
	}
	return func() { <-a.places }, nil
}

// awaitTurn returns when the upload may be parsed, with the limits for reading it.
func (a *admission) awaitTurn(ctx context.Context, upload *files.Upload) (limits *resource.Limits, done func(), err error) {
	turn := a.arriving
	if !tryAcquire(turn) {
		if _, err := upload.Wait(ctx); err != nil {
			return nil, nil, err
		}
		select {
		case a.arriving <- struct{}{}:
		case a.whole <- struct{}{}:
			turn = a.whole
		case <-ctx.Done():
			return nil, nil, context.Cause(ctx)
		}
	}
	if tryAcquire(a.first) {
		return a.full, func() { <-a.first; <-turn }, nil
	}
	return a.share, func() { <-turn }, nil
}
