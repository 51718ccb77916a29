// Package cli is the command line: flags and printing, and nothing else.
package cli

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"magpie/internal/app"
	"magpie/internal/config"
	"magpie/internal/tool"
)

// The exit statuses besides 0.
const (
	exitFailed = 1
	exitUsage  = 2
)

// errReported fails a command that has already said why.
var errReported = errors.New("failed")

// usageError is a mistake on the command line that only the command itself can find.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// cli is what all commands share.
type cli struct {
	stdin          io.Reader
	stdout, stderr io.Writer

	configFile, envFile string
	// running is set once the arguments have been accepted.
	running bool
	redact  func(string) string
}

// Main runs a command line and returns its exit status.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	c := &cli{stdin: stdin, stdout: stdout, stderr: stderr, redact: func(s string) string { return s }}
	root := c.rootCommand()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.InitDefaultCompletionCmd()
	refuseUnknownSubcommands(root)
	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintln(stderr, "magpie:", c.redact(err.Error()))
	}
	if _, usage := errors.AsType[usageError](err); usage || !c.running {
		fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
		return exitUsage
	}
	if _, bad := errors.AsType[*config.Error](err); bad {
		return exitUsage
	}
	return exitFailed
}

// refuseUnknownSubcommands makes a mistyped one bad usage. Cobra would print help and report success.
func refuseUnknownSubcommands(root *cobra.Command) {
	for _, group := range root.Commands() {
		if !group.Runnable() {
			group.Args = cobra.NoArgs
			group.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
	}
}

// settingFlags maps the flags that stand for a setting to its key.
func settingFlags() map[string]string {
	return map[string]string{"transport": "server.transport", "host": "server.host", "port": "server.port", "log-level": "server.log_level"}
}

// source says where a command finds its settings.
func (c *cli) source(cmd *cobra.Command, mode app.Mode) config.Source {
	source := config.Source{File: c.configFile, EnvFile: c.envFile, WorkDir: mode != app.Stdio, Flags: map[string]string{}}
	for name, key := range settingFlags() {
		if flag := cmd.Flags().Lookup(name); flag != nil && flag.Changed {
			source.Flags[key] = flag.Value.String()
		}
	}
	return source
}

// withApp runs job inside a started magpie. Its context ends at the first signal, and a
// second signal ends the process. In Chat mode Ctrl-C is left to the job.
func (c *cli) withApp(cmd *cobra.Command, mode app.Mode, job func(context.Context, *app.App) error) error {
	signals := []os.Signal{syscall.SIGTERM, syscall.SIGHUP, os.Interrupt}
	if mode == app.Chat {
		signals = signals[:2]
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), signals...)
	defer stop()
	context.AfterFunc(ctx, stop)
	a, err := app.New(c.source(cmd, mode), mode, c.stderr)
	if err != nil {
		return err
	}
	c.redact = a.Redact
	return a.Run(ctx, func(ctx context.Context) error { return job(ctx, a) })
}

// jsonFlag adds --json to a command that prints data.
func jsonFlag(cmd *cobra.Command) *bool { return cmd.Flags().Bool("json", false, "print JSON") }

// printJSON prints v, indented if a person is reading.
func (c *cli) printJSON(v any) error {
	encoded, err := tool.Marshal(v)
	if err != nil {
		return err
	}
	if isTerminal(c.stdout) {
		if err := encoded.Indent(jsontext.WithIndent("  ")); err != nil {
			return err
		}
	}
	_, err = fmt.Fprintf(c.stdout, "%s\n", []byte(encoded))
	return err
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
