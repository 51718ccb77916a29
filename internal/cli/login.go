package cli

import (
	"bufio"
	"context"
	"fmt"
	"os/exec"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"magpie/internal/app"
	"magpie/internal/gateway/oauth"
	"magpie/internal/text"
)

func (c *cli) loginCommands() []*cobra.Command {
	cmd := &cobra.Command{
		Use:   "login NAME",
		Short: "Sign in to an upstream server that uses OAuth",
		Long:  "Sign in to a server of mcpServers. The login is kept in magpie's database and refreshes itself.",
		Args:  cobra.ExactArgs(1),
	}
	forget := cmd.Flags().Bool("forget", false, "remove the kept login instead")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return c.withApp(cmd, app.OneShot, func(ctx context.Context, a *app.App) error {
			if !*forget {
				return c.login(ctx, a, args[0])
			}
			err := a.Store.SetLogin(ctx, args[0], "")
			if err == nil {
				fmt.Fprintf(c.stdout, "Removed the login of %s.\n", args[0])
			}
			return err
		})
	}
	return []*cobra.Command{cmd}
}

func (c *cli) login(ctx context.Context, a *app.App, name string) error {
	server, found := a.Config().MCPServers.Find(name)
	switch {
	case !found:
		return usagef("mcpServers has no entry named %q", name)
	case server.URL == "":
		return usagef("%s is a program on this machine; only a server with a url has a login", name)
	case server.Headers["Authorization"] != "":
		return usagef("%s has an Authorization header or an apiKey, which would be sent instead of a login; remove it first", name)
	}
	pasted := make(chan string, 1)
	go func() { // nothing can interrupt a read from stdin, so this is not waited for
		for lines := bufio.NewScanner(c.stdin); lines.Scan(); {
			if strings.TrimSpace(lines.Text()) != "" {
				pasted <- lines.Text()
				return
			}
		}
	}()
	err := oauth.Upstream{Name: name, URL: server.URL, Store: a.Store}.Login(ctx, oauth.Login{
		ClientID: server.OAuth.ClientID, ClientSecret: server.OAuth.ClientSecret, Scopes: server.OAuth.Scopes, Port: server.OAuth.CallbackPort,
		Pasted: pasted,
		Show: func(page string) {
			fmt.Fprintf(c.stdout, "Sign in at:\n\n  %s\n\nA browser on another machine ends at a page that cannot load: paste that page's address here.\n", text.Printable(page))
			if isTerminal(c.stdout) {
				openBrowser(page)
			}
		},
	})
	if err == nil {
		fmt.Fprintf(c.stdout, "Signed in to %s. A running magpie picks that up by itself.\n", name)
	}
	return err
}

// openBrowser may fail unnoticed, since the address has been printed.
func openBrowser(page string) {
	cmd := exec.Command("xdg-open", page)
	switch runtime.GOOS {
	case "darwin":
		cmd = exec.Command("open", page)
	case "windows":
		cmd = exec.Command("rundll32", "url.dll,FileProtocolHandler", page)
	}
	go func() { _ = cmd.Run() }()
}
