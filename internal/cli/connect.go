package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"magpie/internal/app"
	"magpie/internal/edit"
	"magpie/internal/hosts"
	"magpie/internal/text"
)

func (c *cli) hostCommands() []*cobra.Command {
	return []*cobra.Command{c.connectCommand(), c.serviceCommand(), c.pluginCommand()}
}

type connectFlags struct {
	write, owner, http, stdio bool
	file, url, as             string
	json                      *bool
}

func (c *cli) connectCommand() *cobra.Command {
	var flags connectFlags
	names := append(hosts.Names(), "xiaozhi")
	cmd := &cobra.Command{
		Use:   "connect HOST",
		Short: "Print, or write, magpie's entry for AstrBot, Claude, Cursor or another host",
		Long:  "Print, or write, magpie's entry for a host:\n  " + strings.Join(names, ", "),
		Example: `  magpie connect claude-desktop --write
  magpie connect astrbot --url http://magpie:8765/mcp
  magpie connect xiaozhi --url 'wss://api.xiaozhi.me/mcp/?token=...' --write`,
		ValidArgs: names,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("name one host: %s", strings.Join(names, ", "))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.withApp(cmd, app.OneShot, func(ctx context.Context, a *app.App) error {
				if strings.EqualFold(args[0], "xiaozhi") || args[0] == "小智" {
					return c.connectXiaozhi(ctx, a, flags)
				}
				return c.connect(ctx, a, args[0], flags)
			})
		},
	}
	cmd.Flags().BoolVar(&flags.write, "write", false, "merge the entry into the host's file, keeping a backup")
	cmd.Flags().StringVar(&flags.file, "file", "", "the host's file, if it is not in the usual place")
	cmd.Flags().BoolVar(&flags.http, "http", false, "connect to 'magpie serve' (the default for AstrBot)")
	cmd.Flags().BoolVar(&flags.stdio, "stdio", false, "have the host start magpie (the default for the others)")
	cmd.Flags().StringVar(&flags.url, "url", "", "magpie's address as the host sees it; for xiaozhi, its MCP endpoint")
	cmd.Flags().StringVar(&flags.as, "as", "", "use this named token, made with guest rights if it is new")
	cmd.Flags().BoolVar(&flags.owner, "owner", false, "give everyone who talks to AstrBot or xiaozhi the owner's rights")
	flags.json = jsonFlag(cmd)
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case flags.stdio && (flags.http || flags.url != ""), flags.owner && flags.as != "":
			return usagef("choose one of --stdio and --http or --url, and one of --owner and --as")
		case flags.as == "" && cmd.Flags().Changed("as"):
			return usagef("--as needs a name")
		}
		return nil
	}
	return cmd
}

func (c *cli) connect(ctx context.Context, a *app.App, name string, flags connectFlags) error {
	host, err := hosts.Find(name)
	if err != nil {
		return usagef("%w or xiaozhi", err)
	}
	how := app.Linking{HTTP: flags.http || flags.url != "" || host.Shared && !flags.stdio, URL: flags.url, As: flags.as}
	if host.Shared && !flags.owner {
		how.As = cmp.Or(how.As, host.Name)
	}
	file := cmp.Or(flags.file, host.File())
	switch {
	case flags.write && file == "":
		return usagef("%s's file was not found; name it with --file, or leave out --write and paste the entry", host.Title)
	case how.URL != "" && !strings.HasPrefix(how.URL, "http://") && !strings.HasPrefix(how.URL, "https://"):
		return usagef("--url must be a whole address, such as http://192.168.1.5:8765/mcp")
	}
	if address, err := url.Parse(how.URL); err == nil && address.Host != "" && strings.Trim(address.Path, "/") == "" {
		address.Path = a.Config().Server.StreamableHTTPPath // the bare address is the console's
		how.URL = address.String()
	}
	link, added, err := a.Link(ctx, host, how)
	if err != nil {
		return err
	}
	if added {
		fmt.Fprintf(c.stderr, "Added the token %q to %s. It has the guest tools; server.tokens.%[1]s.tools changes that.\n", how.As, a.Config().File)
	}
	if err := c.deliver(ctx, host, link, file, flags); err != nil {
		return err
	}
	switch {
	case how.HTTP:
		fmt.Fprintln(c.stderr, "Keep 'magpie serve' running. Inside Docker 127.0.0.1 is the container itself: give --url an address that the host can reach.")
	case link.Command == "python":
		fmt.Fprintln(c.stderr, "AstrBot starts only Python and Node programs: install magpie's wheel into the Python on its PATH.")
	}
	fmt.Fprintln(c.stderr, host.Next)
	return nil
}

func (c *cli) deliver(ctx context.Context, host hosts.Host, link hosts.Link, file string, flags connectFlags) (err error) {
	var backup string
	if flags.write {
		if backup, err = host.Write(ctx, file, link); err != nil {
			return err
		}
	}
	switch {
	case *flags.json:
		return c.printJSON(map[string]any{"host": host.Name, "file": file, "entry": host.Snippet(link), "written": flags.write, "backup": backup})
	case backup != "":
		fmt.Fprintf(c.stdout, "magpie is in %s. The old file is kept as %s.\n", file, backup)
	case flags.write:
		fmt.Fprintf(c.stdout, "magpie is in %s.\n", file)
	default:
		if file != "" {
			fmt.Fprintf(c.stderr, "Merge this into %s, or have --write do it:\n", file)
		}
		fmt.Fprint(c.stdout, host.Snippet(link))
	}
	return nil
}

// connectXiaozhi differs in that magpie dials out, so the entry belongs in its own config.
func (c *cli) connectXiaozhi(ctx context.Context, a *app.App, flags connectFlags) error {
	as := cmp.Or(flags.as, "xiaozhi")
	if flags.owner {
		as = "owner"
	}
	if flags.url == "" && flags.write && a.Config().Gateway.Xiaozhi.Endpoint == "" {
		return usagef("give --url the MCP endpoint (MCP 接入点) that xiaozhi's console shows")
	}
	link := edit.Map("as", as)
	if flags.url != "" || !flags.write {
		link = edit.Map("endpoint", cmp.Or(flags.url, "${MCP_ENDPOINT}"), "as", as)
	}
	settings, editor := edit.Map("gateway", edit.Map("xiaozhi", link)), edit.ConfigOf(a.Config())
	entry, err := edit.YAML(settings)
	if err == nil && flags.write {
		err = editor.Merge(ctx, settings)
	}
	switch {
	case err != nil:
		return err
	case *flags.json:
		return c.printJSON(map[string]any{"host": "xiaozhi", "file": editor.Path, "entry": entry, "written": flags.write})
	case flags.write:
		fmt.Fprintf(c.stdout, "xiaozhi is in %s.\n", editor.Path)
	default:
		fmt.Fprintf(c.stderr, "Merge this into %s, or have --write do it:\n", editor.Path)
		fmt.Fprint(c.stdout, entry)
	}
	fmt.Fprintln(c.stderr, "Keep 'magpie serve' running: it dials xiaozhi.")
	return nil
}

// importServers copies the MCP servers of another host into the config file at path.
// From is HOST, or HOST=FILE for a file that is not in the usual place.
func (c *cli) importServers(from, path string) error {
	name, file, _ := strings.Cut(from, "=")
	host, err := hosts.Find(name)
	if err != nil {
		return usageError{err}
	}
	file = cmp.Or(file, host.File())
	imported, err := host.Import(context.Background(), file, edit.Config{Path: path})
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("found no file of %s's servers%s; name it with --from %s=FILE", host.Title, strings.TrimSuffix(" at "+file, " at "), host.Name)
	}
	if err != nil {
		return err
	}
	brought := 0
	for _, server := range imported {
		if server.Skipped != nil {
			fmt.Fprintln(c.stdout, text.Printable(fmt.Sprintf("  skipped  %s: %v", server.Name, server.Skipped)))
			continue
		}
		brought++
		fmt.Fprintln(c.stdout, text.Printable("  added    "+server.Name))
	}
	fmt.Fprintf(c.stdout, "Brought over %d of the %d servers in %s.\n", brought, len(imported), file)
	if brought > 0 {
		fmt.Fprintf(c.stdout, "Next: magpie connect %s --write, and switch them off in %s so that their tools do not appear twice.\n", host.Name, host.Title)
	}
	return nil
}
