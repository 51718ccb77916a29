package app

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"magpie/internal/config"
	"magpie/internal/edit"
	"magpie/internal/hosts"
	"magpie/internal/secret"
)

// Linking says how a host is to reach magpie.
type Linking struct {
	// HTTP is to a running magpie, at URL if that is set. Otherwise the host starts its own.
	HTTP bool
	URL  string
	// As is the named token whose rights the host gets. Empty is the owner.
	As string
}

// Link returns what a host needs to know. A named token that is missing is added to the config,
// with guest rights, and added reports that.
func (a *App) Link(ctx context.Context, host hosts.Host, how Linking) (link hosts.Link, added bool, err error) {
	if how.HTTP && host.StdioOnly {
		return link, false, fmt.Errorf("%s can only start a program; it takes no URL", host.Title)
	}
	var token secret.String
	if how.As != "" {
		named, exists := a.Config().Server.Tokens[how.As]
		if token, added = named.Token, !exists || how.HTTP && named.Token == ""; added {
			if token, err = a.addToken(ctx, how.As); err != nil {
				return link, false, err
			}
		}
	} else if how.HTTP {
		token, _, err = a.OwnerToken(ctx)
	}
	if how.HTTP {
		return hosts.Link{URL: cmp.Or(how.URL, a.localURL()), Token: token.Reveal()}, added, err
	}
	subcommand := "stdio"
	if host.Name == "dsh" && how.As == "" && a.Config().Agent.Kind == config.AgentDSH {
		subcommand = "agent-tools" // woken from QQ, it must ask there before a risky call
	}
	if link, err = a.Launch(subcommand); how.As != "" {
		link.Args = append(link.Args, "--as", how.As)
	}
	if host.Name == "astrbot" {
		link.Command, link.Args = wheelPython(), append([]string{"-m", "magpie_mcp"}, link.Args...)
	}
	return link, added, err
}

func (a *App) addToken(ctx context.Context, name string) (secret.String, error) {
	token, err := edit.ConfigOf(a.Config()).AddToken(ctx, name, nil, nil)
	if err != nil {
		return "", err
	}
	return token, a.Reload()
}

// Launch is the command that runs a subcommand on this magpie's settings and data from any folder.
func (a *App) Launch(subcommand ...string) (hosts.Link, error) {
	cfg := a.Config()
	self, err := os.Executable()
	link := hosts.Link{Command: self, Args: subcommand}
	if cfg.File != "" {
		link.Args = append(link.Args, "--config", cfg.File)
	} else {
		link.Env = map[string]string{"MAGPIE_HOME": cfg.Dir}
	}
	if cfg.EnvFile != "" && cfg.EnvFile != filepath.Join(cfg.Dir, ".env") {
		link.Args = append(link.Args, "--env-file", cfg.EnvFile)
	}
	return link, err
}

// wheelPython is the Python that has magpie's wheel, under a name that AstrBot agrees to start:
// python and python3 pass its check, and python3.12 does not.
func wheelPython() string {
	if running := os.Getenv("MAGPIE_PYTHON"); running != "" {
		for _, name := range []string{"python.exe", "python", "python3"} {
			path := filepath.Join(filepath.Dir(running), name)
			named, err := os.Stat(path)
			if actual, _ := os.Stat(running); err == nil && os.SameFile(named, actual) {
				return path
			}
		}
	}
	return "python"
}

func (a *App) localURL() string {
	server := a.Config().Server
	if ip := net.ParseIP(server.Host); server.Host == "" || ip != nil && ip.IsUnspecified() {
		server.Host = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(server.Host, strconv.Itoa(server.Port)) + server.StreamableHTTPPath
}
