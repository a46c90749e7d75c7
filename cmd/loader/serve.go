package main

import (
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option/settings"
	"github.com/lakeload/lakeload/internal/server"
	"github.com/lakeload/lakeload/internal/syncs"
	"github.com/lakeload/lakeload/internal/sys/units"
)

type serveFlags struct {
	config                             server.Config
	maxUploadSize, logFormat, logLevel string
}

func newServe(a *app) *cobra.Command {
	var given serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Keep the schedules, finish commits, and serve the HTTP API and the status page",
		Long: `Keep the schedules of lakeload.yaml, run submitted commits, resume abandoned ones and collect
garbage. Serve the HTTP API (see /openapi.json), the status page and metrics. Several may run.

Requests need the bearer token in LAKELOAD_TOKEN, or to read the one in LAKELOAD_READ_TOKEN.
Without a token the server listens only on loopback.`,
		Example: `  loader serve
  LAKELOAD_TOKEN=$(cat /etc/lakeload/token) loader serve --listen :8420 --config /etc/lakeload/lakeload.yaml`,
		Args: takes(),
		RunE: a.withClient(func(cmd *cobra.Command, client *engine.Client, _ []string) error {
			config, err := a.serverConfig(given)
			if err != nil {
				return err
			}
			config.Client = client
			listening, err := server.Listen(cmd.Context(), config)
			if err != nil {
				return err
			}
			// A server goes on even if nobody reads its output.
			_ = a.print(map[string]string{"status": "listening", "url": listening.URL()}, func(out io.Writer) {
				fmt.Fprintln(out, "listening on", listening.URL())
			})
			return listening.Run(cmd.Context())
		}),
	}
	flags, config := cmd.Flags(), &given.config
	flags.SortFlags = false
	flags.StringVar(&config.Listen, "listen", "", "`HOST:PORT` to listen on, or LAKELOAD_LISTEN (default "+server.DefaultListen+")")
	flags.StringVar(&config.TLSCert, "tls-cert", "", "serve HTTPS with the certificate in this PEM `FILE`")
	flags.StringVar(&config.TLSKey, "tls-key", "", "PEM `FILE` of the certificate's key")
	flags.StringVar(&given.maxUploadSize, "max-upload-size", "", "refuse a body above this `SIZE` (default 16GiB)")
	flags.DurationVar(&config.StallTimeout, "stall-timeout", server.DefaultStallTimeout, "drop a client that sends less than 1 KiB in this `DURATION`")
	flags.DurationVar(&config.Grace, "grace", server.DefaultGrace, "`DURATION` for which work under way may go on after SIGTERM")
	flags.DurationVar(&config.GCInterval, "gc-interval", server.DefaultGCInterval, "`DURATION` between rounds of gc")
	flags.StringVar(&given.logFormat, "log-format", "json", "`FORMAT` of the log on standard error: json or text")
	flags.StringVar(&given.logLevel, "log-level", "info", "`LEVEL` from which to log: debug, info, warn or error")
	return cmd
}

func (a *app) serverConfig(given serveFlags) (config server.Config, err error) {
	config = given.config
	config.Version = version()
	for name, value := range map[string]*string{"LAKELOAD_LISTEN": &config.Listen, "LAKELOAD_TOKEN": &config.Token, "LAKELOAD_READ_TOKEN": &config.ReadToken} {
		if *value != "" {
			continue
		}
		if *value, err = settings.Getenv(name); err != nil {
			return config, err
		}
	}
	if min(config.StallTimeout, config.Grace, config.GCInterval) < time.Millisecond {
		return config, fault.New(fault.Usage, "--stall-timeout, --grace and --gc-interval must be at least 1ms")
	}
	if given.maxUploadSize != "" {
		if config.MaxUploadSize, err = units.ParseSize(given.maxUploadSize); err != nil {
			return config, fault.From(err).At("--max-upload-size")
		}
	}
	if config.Log, err = newLogger(a.stderr, given.logFormat, given.logLevel); err != nil {
		return config, err
	}
	config.Settings = a.lakeArguments()
	config.Syncs, err = syncs.Parse(a.file)
	return config, err
}

func newLogger(out io.Writer, format, levelName string) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(levelName)) != nil {
		return nil, fault.New(fault.Usage, "--log-level must be debug, info, warn or error")
	}
	switch options := (&slog.HandlerOptions{Level: level}); format {
	case "json":
		return slog.New(slog.NewJSONHandler(out, options)), nil
	case "text":
		return slog.New(slog.NewTextHandler(out, options)), nil
	default:
		return nil, fault.New(fault.Usage, "--log-format must be json or text")
	}
}
