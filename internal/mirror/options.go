package mirror

import (
	"cmp"
	"strings"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/source/postgres"
)

// Options describe a mirror: its source's address, and what the user gave.
type Options struct {
	Address string
	Given   option.Set
}

// settings are the options that concern the run as a whole.
type settings struct {
	Into          string        `option:"into"`
	Capture       string        `option:"capture"`
	Verify        bool          `option:"verify"`
	FullRefresh   bool          `option:"full-refresh"`
	Stop          bool          `option:"stop"`
	DryRun        bool          `option:"dry-run"`
	SoftDelete    string        `option:"soft-delete"`
	Wait          time.Duration `option:"commit-timeout"`
	MaxRecordSize int64         `option:"max-record-size"`
	RowSecurity   bool          `option:"allow-row-security"`

	choice
}

// The ways of capture.
const (
	ByScan = "scan"
	ByLog  = "log"
)

// Validate reports the mistakes that show without a connection.
func (o Options) Validate() error {
	_, err := o.settings()
	return err
}

func (o Options) settings() (s settings, err error) {
	s = settings{Capture: ByScan}
	o.Given.Fill(&s)
	if _, err := postgres.Config(o.Address); err != nil {
		return s, err
	}
	switch {
	case s.Into == "":
		return s, fault.New(fault.Usage, "a mirror needs --into, the namespace of its tables")
	case engine.CheckTableName(s.Into+".table") != nil, strings.Contains(s.Into, "://"), strings.ContainsAny(s.Into, `*"`):
		return s, fault.New(fault.Usage, "--into takes a namespace, like shop")
	case s.Stop && (s.FullRefresh || s.Verify):
		return s, fault.New(fault.Usage, "--stop loads nothing, so it goes with neither --full-refresh nor --verify")
	case strings.Contains(s.SoftDelete, "="):
		return s, fault.New(fault.Usage, "--soft-delete takes a column's name")
	}
	s.Wait = cmp.Or(s.Wait, commit.DefaultTimeLimit)
	s.choice, err = choiceOf(o.Given)
	return s, err
}
