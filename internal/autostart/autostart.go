// Package autostart keeps magpie running under systemd, launchd or Windows' service manager.
package autostart

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/kardianos/service"
)

// The states of a service.
const (
	Running      = "running"
	Stopped      = "stopped"
	NotInstalled = "not installed"
)

// Service is magpie's entry in the system's service manager. Only [Service.Install] needs more than User.
type Service struct {
	// User makes it the current user's own, not the system's.
	User    bool
	Command string
	Args    []string
	Env     map[string]string
	// Dir is where it runs, and LogDir where launchd writes its output.
	Dir, LogDir string
}

// systemdUnit replaces the library's, which waits two minutes to restart and never starts a
// user's service at login. Its strings arrive already quoted.
const systemdUnit = `[Unit]
Description={{Description}}
After=network-online.target

[Service]
{{range Dependencies}}{{.}}
{{end}}Restart=always
RestartSec=5
# A mistake in the config is not mended by trying again.
RestartPreventExitStatus=2
# magpie stops its upstreams itself, once running calls have finished.
KillMode=mixed

[Install]
WantedBy=default.target
`

func (s Service) open(program service.Interface) (service.Service, error) {
	config := &service.Config{
		Name: "magpie", DisplayName: "magpie", Description: "magpie: tools, memory and QQ over MCP",
		Executable: s.Command, Arguments: s.Args, EnvVars: s.Env, WorkingDirectory: s.Dir,
		Option: service.KeyValue{"UserService": s.User, "RunAtLoad": true, "LogDirectory": s.LogDir, "OnFailure": "restart", "OnFailureDelayDuration": "5s"},
	}
	if runtime.GOOS == "windows" {
		config.UserName = windowsAccount
	}
	if runtime.GOOS != "linux" {
		return service.New(program, config)
	}
	systems := service.AvailableSystems()
	i := slices.IndexFunc(systems, func(system service.System) bool { return system.String() == "linux-systemd" })
	if _, err := exec.LookPath("systemctl"); err != nil || i < 0 {
		return nil, errors.New("this machine has no systemd; run 'magpie serve' under Docker or your own supervisor")
	}
	config.Option["SystemdScript"], config.Dependencies = systemdUnit, s.systemdLines()
	return systems[i].New(program, config)
}

func (s Service) systemdLines() []string {
	quote := func(word string) string {
		return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%", "\n", `\n`).Replace(word) + `"`
	}
	words := []string{quote(s.Command)}
	for _, arg := range s.Args {
		words = append(words, quote(strings.ReplaceAll(arg, "$", "$$")))
	}
	lines := []string{"ExecStart=" + strings.Join(words, " "), "WorkingDirectory=" + strings.ReplaceAll(s.Dir, "%", "%%")}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		lines = append(lines, "Environment="+quote(name+"="+s.Env[name]))
	}
	return lines
}

// Install registers the service, in place of an earlier one, and starts it.
func (s Service) Install() error {
	return s.with(func(entry service.Service, state string) error {
		if state != NotInstalled {
			if err := s.Uninstall(); err != nil {
				return err
			}
		}
		if err := os.MkdirAll(s.LogDir, 0o700); err != nil {
			return err
		}
		if err := entry.Install(); err != nil {
			return err
		}
		if runtime.GOOS == "windows" {
			if err := s.confine(); err != nil {
				return errors.Join(err, entry.Uninstall())
			}
		}
		return entry.Start()
	})
}

// Uninstall stops the service and removes it. The config and the data stay.
func (s Service) Uninstall() error {
	return errors.Join(s.Stop(), s.with(func(entry service.Service, state string) error {
		if state == NotInstalled {
			return nil
		}
		return entry.Uninstall()
	}))
}

// Start starts the service unless it runs.
func (s Service) Start() error {
	return s.with(func(entry service.Service, state string) error {
		switch state {
		case NotInstalled:
			return errors.New("the service is not installed; run: magpie service install")
		case Running:
			return nil
		}
		return entry.Start()
	})
}

// Stop stops the service if it runs.
func (s Service) Stop() error {
	return s.with(func(entry service.Service, state string) error {
		if state != Running {
			return nil
		}
		return entry.Stop()
	})
}

// Status is one of the states.
func (s Service) Status() (current string, err error) {
	err = s.with(func(_ service.Service, state string) error {
		current = state
		return nil
	})
	return current, err
}

func (s Service) with(action func(entry service.Service, state string) error) error {
	entry, err := s.open(nil)
	if err != nil {
		return err
	}
	state := Stopped // also one that has failed
	switch status, err := entry.Status(); {
	case errors.Is(err, service.ErrNotInstalled):
		state = NotInstalled
	case status == service.StatusRunning:
		state = Running
	}
	if err = action(entry, state); errors.Is(err, os.ErrPermission) {
		return fmt.Errorf("%w; run this as an administrator", err)
	}
	return err
}

// Run runs job as a Windows service, which must report to the service manager. A job that ends
// unasked is handed to fail, which must end the process so that the manager restarts it.
func Run(ctx context.Context, job func(context.Context) error, fail func(error)) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	entry, err := Service{}.open(&program{done: make(chan error, 1), stop: stop, job: func() error {
		err := job(ctx)
		if ctx.Err() == nil {
			fail(err)
		}
		return err
	}})
	if err != nil {
		return err
	}
	return entry.Run()
}

type program struct {
	job  func() error
	stop func()
	done chan error
}

func (p *program) Start(service.Service) error {
	go func() { p.done <- p.job() }()
	return nil
}

func (p *program) Stop(service.Service) error {
	p.stop()
	return <-p.done
}
