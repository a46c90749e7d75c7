//go:build unix

// Package compat holds each release to what earlier ones promised: the lists in promised, and the lakes in fixtures.
// The list of commands and flags is checked in cmd/loader, which alone can see them.
package compat

import (
	"testing"

	"github.com/lakeload/lakeload/internal/testkit/services"
)

func TestMain(m *testing.M) { services.Main(m) }
