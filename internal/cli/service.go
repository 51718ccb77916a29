package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"

	"magpie/internal/app"
	"magpie/internal/autostart"
	"magpie/internal/config"
)

func (c *cli) serviceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "service",
		Short: "Keep 'magpie serve' running under systemd, launchd or Windows",
	}
	user := cmd.PersistentFlags().Bool("user", os.Geteuid() > 0, "the current user's service, not the system's")
	for _, action := range []struct {
		name, short string
		run         func(*cobra.Command, autostart.Service) error
	}{
		{"install", "Start magpie now and at every boot, with the current config", c.installService},
		{"start", "Start the service", func(_ *cobra.Command, s autostart.Service) error { return s.Start() }},
		{"stop", "Stop the service", func(_ *cobra.Command, s autostart.Service) error { return s.Stop() }},
		{"status", "Say whether the service runs; the exit status is 1 if not", func(*cobra.Command, autostart.Service) error { return nil }},
		{"uninstall", "Stop and remove the service, keeping the config and data", func(_ *cobra.Command, s autostart.Service) error { return s.Uninstall() }},
	} {
		sub := &cobra.Command{Use: action.name, Short: action.short, Args: cobra.NoArgs}
		asJSON := jsonFlag(sub)
		sub.RunE = func(cmd *cobra.Command, _ []string) error {
			service := autostart.Service{User: *user}
			if err := action.run(cmd, service); err != nil {
				return err
			}
			state, err := service.Status()
			switch {
			case err != nil:
			case *asJSON:
				err = c.printJSON(map[string]string{"state": state})
			default:
				_, err = fmt.Fprintf(c.stdout, "The magpie service is %s.\n", state)
			}
			if err == nil && action.name == "status" && state != autostart.Running {
				return errReported
			}
			return err
		}
		cmd.AddCommand(sub)
	}
	cmd.AddCommand(&cobra.Command{Use: "run", Short: "Serve as a Windows service", Hidden: true, Args: cobra.NoArgs, RunE: c.runService})
	return cmd
}

func (c *cli) installService(cmd *cobra.Command, service autostart.Service) error {
	return c.withApp(cmd, app.OneShot, func(ctx context.Context, a *app.App) error {
		cfg := a.Config()
		subcommand, log := []string{"serve"}, filepath.Join(cfg.DataDir(), "magpie.err.log")
		switch {
		case runtime.GOOS == "windows":
			subcommand = []string{"service", "run"}
		case runtime.GOOS == "linux" && service.User:
			log = "journalctl --user -u magpie\nTo keep it running while you are logged out: loginctl enable-linger"
		case runtime.GOOS == "linux":
			log = "journalctl -u magpie"
		}
		launch, err := a.Launch(subcommand...)
		if err != nil {
			return err
		}
		// Made now, the token is not printed into the service's log at its first start.
		if _, _, err := a.OwnerToken(ctx); err != nil {
			return err
		}
		service.Command, service.Args, service.Dir, service.LogDir = launch.Command, launch.Args, cfg.Dir, cfg.DataDir()
		// A service manager's own PATH has no npx or uvx.
		service.Env = map[string]string{"PATH": os.Getenv("PATH"), "MAGPIE_HOME": cfg.Dir}
		if home, err := os.UserHomeDir(); err == nil && runtime.GOOS != "windows" { // there the account has its own
			service.Env["HOME"] = home
		}
		if err := service.Install(); err != nil {
			return err
		}
		fmt.Fprintf(c.stderr, "It does not see this shell's variables: put those in %s.\nIts log: %s\n", filepath.Join(cfg.Dir, ".env"), log)
		return nil
	})
}

func (c *cli) runService(cmd *cobra.Command, _ []string) error {
	_, dir, err := config.Locate(c.source(cmd, app.Serve))
	if err != nil {
		return err
	}
	log, err := os.OpenFile(filepath.Join(dir, "data", "magpie.err.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	c.stdout, c.stderr = log, log
	return autostart.Run(cmd.Context(), func(ctx context.Context) error {
		cmd.SetContext(ctx)
		return c.serve(cmd)
	}, func(err error) {
		fmt.Fprintln(log, "magpie:", c.redact(fmt.Sprint(err)))
		os.Exit(exitFailed)
	})
}
