package main

import (
	"bytes"
	"testing"

	"github.com/lakeload/lakeload/internal/testkit"
)

func TestTheGeneratedFileIsCurrent(t *testing.T) {
	if !bytes.Equal(testkit.Must(generate()), testkit.ReadFile(t, "../../bulkload/lake/options.go")) {
		t.Error("the table of options has changed; run: go generate ./bulkload/lake")
	}
}
