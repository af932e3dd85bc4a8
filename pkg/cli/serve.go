package cli

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/stormless/stormless/internal/gateway"
)

// shutdownGrace is how long requests may take to end once serve is stopped.
const shutdownGrace = 3 * time.Second

func (p *program) serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the gateway's routes and the dashboard until stopped",
		Args:  cobra.NoArgs,
	}
	addr := cmd.Flags().String("addr", "127.0.0.1:3774", "listen on this `host:port`")
	hosts := cmd.Flags().StringSlice("host", nil, "also answer to this host `name`, beside localhost and IP addresses")
	return p.withTarget(cmd, runs, func(ctx context.Context, t *target, _ []string) error {
		host, _, err := net.SplitHostPort(*addr)
		if err != nil {
			return usageError("--addr: " + err.Error())
		}
		listener, err := net.Listen("tcp", *addr)
		if err != nil {
			return err
		}
		if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
			fmt.Fprintf(p.stderr, "warning: serve has no authentication, so all who can reach %s can use and operate the topology\n", *addr)
		}
		fmt.Fprintf(p.stderr, "%s is serving on http://%s\n", p.plan.Name, listener.Addr())
		routes := gateway.New(t.Session, p.logger()).Before(p.console(t))
		return p.serve(ctx, listener, gateway.Guard(routes, append(*hosts, host)...))
	})
}

// serve returns once ctx has ended, and the requests with it.
func (p *program) serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler:           handler,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(p.logger().Handler(), slog.LevelWarn),
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	_ = server.Shutdown(ctx) // Close ends what is left.
	return nil
}
