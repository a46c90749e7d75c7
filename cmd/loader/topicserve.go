package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakeload/lakeload/datahub/datahubtest"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source/datahub"
)

func newTopicServe(a *app) *cobra.Command {
	config := datahubtest.Config{Throttle: true}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a DataHub server in memory, for trying things out",
		Long: `Run a DataHub server in memory, for trying things out.

It accepts the credentials in its environment, and forgets everything when it stops.`,
		Example: "  DATAHUB_ACCESS_ID=me DATAHUB_ACCESS_KEY=secret loader topic serve --listen 127.0.0.1:8421",
		Args:    takes(),
		RunE: a.action(func(cmd *cobra.Command, _ []string) (err error) {
			if config.Credentials, err = datahub.Credentials(); err != nil {
				return err
			}
			server, err := datahubtest.Start(config)
			if err != nil {
				return fault.New(fault.Unavailable, "%w", err).WithHint("choose another address with --listen")
			}
			defer server.Close()
			endpoint := strings.TrimPrefix(server.URL(), "http://")
			if err := a.print(map[string]string{"endpoint": endpoint}, func(out io.Writer) {
				fmt.Fprintf(out, "serving datahub://%s/PROJECT/TOPIC?tls=false until interrupted\n", endpoint)
			}); err != nil {
				return err
			}
			<-cmd.Context().Done()
			return nil
		}),
	}
	cmd.Flags().StringVar(&config.Address, "listen", "127.0.0.1:8421", "the `ADDR` to listen on")
	return cmd
}
