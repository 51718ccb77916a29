package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"magpie/internal/app"
)

func (c *cli) serveCommands() []*cobra.Command {
	serve := &cobra.Command{
		Use:   "serve",
		Short: "Serve MCP over HTTP, SSE and WebSocket on one port",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return c.serve(cmd) },
	}
	serve.Flags().String("host", "", "the address to listen on (default 127.0.0.1)")
	serve.Flags().Int("port", 0, "the port to listen on (default 8765)")

	var as string
	stdio := &cobra.Command{
		Use:   "stdio",
		Short: "Serve MCP to the host that starts this command",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if as == "" && cmd.Flags().Changed("as") {
				return usagef("--as needs a name from server.tokens") // an unset variable must not mean the owner
			}
			return c.stdio(cmd, as)
		},
	}
	stdio.Flags().StringVar(&as, "as", "", "have the rights of this name in server.tokens, not the owner's")

	token := &cobra.Command{Use: "token", Short: "Print the owner's token", Args: cobra.NoArgs}
	asJSON := jsonFlag(token)
	token.RunE = func(cmd *cobra.Command, _ []string) error {
		return c.withApp(cmd, app.OneShot, func(ctx context.Context, a *app.App) error {
			token, _, err := a.OwnerToken(ctx)
			if err != nil {
				return err
			}
			return c.report(*asJSON, map[string]string{"token": token.Reveal()}, token.Reveal())
		})
	}
	return []*cobra.Command{serve, stdio, token}
}

func (c *cli) serve(cmd *cobra.Command) error {
	return c.withApp(cmd, app.Serve, func(ctx context.Context, a *app.App) error {
		cfg := a.Config().Server
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(cfg.Host, strconv.Itoa(cfg.Port)))
		if err != nil {
			return fmt.Errorf("%w; if magpie is not running already, choose another --port or --host", err)
		}
		defer listener.Close()
		if err := c.printHowToConnect(ctx, a, listener.Addr().(*net.TCPAddr)); err != nil {
			return err
		}
		return a.ServePort(ctx, listener)
	})
}

func (c *cli) printHowToConnect(ctx context.Context, a *app.App, bound *net.TCPAddr) error {
	token, made, err := a.AwaitOwnerToken(ctx)
	if err != nil {
		return err
	}
	// Output that no person is watching may be kept as a log, so it gets a token only once.
	cfg, shown := a.Config().Server, "TOKEN  ('magpie token' prints it)"
	if made || cfg.AuthToken == "" && isTerminal(c.stdout) {
		shown = token.Reveal()
	}
	address, reach := bound.String(), ""
	if bound.IP.IsUnspecified() {
		address, reach = net.JoinHostPort("127.0.0.1", strconv.Itoa(bound.Port)), " on every address of this machine"
	}
	_, err = fmt.Fprintf(c.stdout, `magpie %s is serving%s.

  Console          http://%[3]s%[7]s
  Streamable HTTP  http://%[3]s%[4]s
  SSE              http://%[3]s%[5]s
  WebSocket        ws://%[3]s/ws
  Header           Authorization: Bearer %[6]s

The console's link signs you in once, within 30 minutes; after that, use the token.
'magpie connect HOST' sets up AstrBot, Claude, Cursor and others. Ctrl-C stops.
`, app.Version(), reach, address, cfg.StreamableHTTPPath, cfg.SSEPath, shown, a.ConsolePath(ctx))
	return err
}

// stdio serves as the named token, or as the owner if as is empty.
func (c *cli) stdio(cmd *cobra.Command, as string) error {
	// Otherwise a host that dies would end magpie at its next write, with upstreams still running.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return c.withApp(cmd, app.Stdio, func(ctx context.Context, a *app.App) error {
		if isTerminal(c.stdin) {
			fmt.Fprintln(c.stderr, "Waiting for an MCP host on standard input. To serve a port instead, run 'magpie serve'.")
		}
		err := a.ServeStdio(ctx, c.stdin, c.stdout, as)
		if errors.Is(err, app.ErrNoSuchToken) {
			return usagef("--as %s: %w", as, err)
		}
		return err
	})
}
