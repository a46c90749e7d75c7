package fault_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"testing"

	"github.com/lakeload/lakeload/internal/fault"
)

func TestErrorNamesPlaceCauseAndWayOut(t *testing.T) {
	base := fault.New(fault.NotFound, "cannot open: %w", fs.ErrNotExist)
	err := base.At("a.csv").WithHint("check the %s", "path")
	if got := err.Error(); got != "a.csv: cannot open: file does not exist; check the path" {
		t.Error(got)
	}
	if base.Location != "" || base.Hint != "" {
		t.Error("the original was changed")
	}
	if !errors.Is(err, fs.ErrNotExist) || !errors.Is(err, fault.NotFound) || errors.Is(err, fault.Usage) {
		t.Error("the error does not match just its cause and its code")
	}
}

func TestErrorSurvivesBeingStored(t *testing.T) {
	original := fault.New(fault.BadRow, "no").At("here").WithHint("yes")
	var restored *fault.Error
	stored, err := json.Marshal(original)
	if err == nil {
		err = json.Unmarshal(stored, &restored)
	}
	if err != nil || !errors.Is(restored, fault.BadRow) || restored.Error() != original.Error() {
		t.Errorf("got %v, %v", restored, err)
	}
}

func TestFromKeepsLaterContext(t *testing.T) {
	got := fault.From(fmt.Errorf("slot 2: %w", fault.New(fault.BadRow, "no").At("here").WithHint("yes")))
	if got.Code != fault.BadRow || got.Error() != "here: slot 2: no; yes" {
		t.Errorf("got %+v", got)
	}
	if plain := fault.From(fs.ErrClosed); plain.Code != fault.Internal || !errors.Is(plain, fs.ErrClosed) {
		t.Errorf("got %+v", plain)
	}
}

func TestRedact(t *testing.T) {
	for address, want := range map[string]string{
		"data/a@b.csv":                             "data/a@b.csv",
		"s3://bucket/a b/%zz.csv":                  "s3://bucket/a b/%zz.csv",
		"s3://bucket/tokens/a b.csv":               "s3://bucket/tokens/a b.csv",
		"postgres://ann:hush@db/shop":              "postgres://ann@db/shop",
		"postgres://db/shop?Password=hush&a=1":     "postgres://db/shop?a=1",
		"postgres://db/shop?p%61ssword=hush":       "postgres://db/shop",
		"postgres://ann:hu/sh@db/shop":             "postgres://…",
		"postgres://ann:12/sh@db/shop":             "postgres://…",
		"postgres://ann:hu@s/h@db/shop":            "postgres://…",
		"postgres://ann:hu@s?h@db/shop":            "postgres://…",
		"postgres://db/shop?password=hu#sh":        "postgres://…",
		"postgres://ann:hush@db/shop?user=a@b.org": "postgres://ann@db/shop?user=a%40b.org",
		"https://host/v1?X-Amz-Signature=hush":     "https://host/v1",
	} {
		if got := fault.Redact(address); got != want {
			t.Errorf("%s: got %s, want %s", address, got, want)
		}
	}
}
