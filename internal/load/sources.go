package load

import (
	"os"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/source/files"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
)

// kind is a sort of source.
type kind struct {
	// check refuses the options that do not suit it, without I/O.
	check func(o *Options, operation commit.Operation) error
	// open does no I/O that Plan could do.
	open func(o *Options, env source.Env) (source.Source, error)
}

func kindOf(addresses []string) (kind, error) {
	if len(addresses) == 0 {
		return kind{}, fault.New(fault.Usage, "no source is named").WithHint("name a file, a folder, a pattern, an address, or - for standard input")
	}
	if slices.ContainsFunc(addresses, pgclient.IsAddress) {
		return kind{check: checkPostgres, open: openPostgres}, nil
	}
	for _, address := range addresses {
		switch scheme, _, isURL := strings.Cut(address, "://"); {
		case isURL && scheme == "kafka":
			return kind{check: checkKafka, open: openKafka}, nil
		case isURL && scheme == "datahub":
			return kind{check: checkDataHub, open: openDataHub}, nil
		}
	}
	return kind{check: checkFiles, open: openFiles}, nil
}

func checkSources(o *Options, operation commit.Operation) error {
	if err := o.checkAddresses(); err != nil {
		return err
	}
	sort, err := kindOf(o.Sources)
	if err != nil {
		return err
	}
	if err := refusePostgresFlags(o); err != nil {
		return err
	}
	return sort.check(o, operation)
}

func openSource(o *Options, operation commit.Operation, env source.Env) (source.Source, error) {
	if err := checkSources(o, operation); err != nil {
		return nil, err
	}
	sort, err := kindOf(o.Sources)
	if err != nil {
		return nil, err
	}
	return sort.open(o, env)
}

func checkFiles(o *Options, _ commit.Operation) error {
	if err := refuseTopicFlags(o); err != nil {
		return err
	}
	if o.Stream.Checkpoint != "" && !o.Read.Files.Incremental {
		return fault.New(fault.Usage, "for files, --checkpoint goes with --incremental")
	}
	rejects, err := os.Stat(o.Stream.Rejects)
	for _, address := range o.Sources {
		if input, inputErr := os.Stat(address); err == nil && inputErr == nil && os.SameFile(rejects, input) {
			return fault.New(fault.Usage, "--rejects would overwrite the input %s", address)
		}
		if o.Stream.Rejects != "" && files.Covers(address, o.Stream.Rejects) {
			return fault.New(fault.Usage, "--rejects names a file that the source %s takes as input", address).WithHint("put it in another folder")
		}
	}
	return nil
}

func openFiles(o *Options, env source.Env) (source.Source, error) {
	options := o.Read.Files
	options.Stdin, options.Upload = o.Stdin, o.Upload
	return files.Open(o.Sources, options, env)
}
