//go:build !linux

package services

import "os/exec"

// confine does nothing: only Linux can tie a child's life to its parent's.
func confine(*exec.Cmd, program) error { return nil }

func detach(*exec.Cmd) {}
