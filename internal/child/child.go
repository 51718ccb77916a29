// Package child runs another program over its standard input and output. The program sees a
// basic environment and none of magpie's secrets, and nothing that it started outlives it.
package child

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"time"
)

// grace is how long a program gets at each step of being stopped. AstrBot allows magpie itself
// two seconds after closing its input and two more after a signal.
const grace = time.Second

// Command says what to run.
type Command struct {
	// Name is a path, relative to Dir, or a name to find on the program's own PATH.
	Name string
	Args []string
	// Env is added to the basic environment.
	Env map[string]string
	Dir string
	// OnStderr, if set, gets each line of standard error.
	OnStderr func(line string)
}

// Process is a running program. Whoever starts one must call [Process.Stop].
type Process struct {
	Stdin io.WriteCloser
	// Stdout ends once the program has, and can be read to its end until Stop.
	Stdout io.ReadCloser

	cmd    *exec.Cmd
	tree   *tree
	stderr tail
	stop   sync.Once
	done   chan struct{}
	err    error // set before done is closed
}

// Start runs the command.
func Start(c Command) (*Process, error) {
	if c.Dir != "" {
		if info, err := os.Stat(c.Dir); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("the working directory %s does not exist; correct cwd", c.Dir)
		}
	}
	env := environment(os.Environ(), c.Env)
	path, err := find(c.Name, c.Dir, env[envKey("PATH")])
	if err != nil {
		return nil, err
	}
	cmd, err := command(path, c.Args, env)
	if err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, stderr: tail{onLine: c.OnStderr}, done: make(chan struct{})}
	cmd.Dir, cmd.Env, cmd.Stderr = c.Dir, pairs(env), &p.stderr
	// Descendants may hold standard error open; they must not delay the news that it ended.
	cmd.WaitDelay = grace / 4

	// Unlike cmd.StdoutPipe, this pipe keeps the program's last words after it has ended.
	stdout, childEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childEnd.Close()
	p.Stdout, cmd.Stdout = stdout, childEnd

	started := make(chan error)
	go p.run(started)
	if err := <-started; err != nil {
		stdout.Close()
		return nil, fmt.Errorf("start %s: %w", c.Name, err)
	}
	return p, nil
}

func (p *Process) run(started chan<- error) {
	// Linux sends the parent-death signal when the starting thread ends, so keep that thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var err error
	if p.Stdin, err = p.cmd.StdinPipe(); err == nil {
		p.tree, err = startTree(p.cmd)
	}
	started <- err
	if err != nil {
		return
	}
	err = p.cmd.Wait()
	p.tree.release()
	p.stderr.flush()
	if p.err = err; p.cmd.ProcessState != nil {
		p.err = errors.New("the program ended: " + p.cmd.ProcessState.String())
	}
	close(p.done)
}

// PID is the program's process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed once the program and all that it started have ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Err says how the program ended, and is nil while it runs.
func (p *Process) Err() error {
	select {
	case <-p.done:
		return p.err
	default:
		return nil
	}
}

// Stderr returns the last lines of standard error. They may quote the program's own secrets.
func (p *Process) Stderr() []string { return p.stderr.last() }

// Stop closes the program's input, then asks its tree to end, then kills it, and returns when
// it is gone. It may be called again, and from several goroutines.
func (p *Process) Stop() {
	p.stop.Do(func() {
		p.tree.survey()
		p.Stdin.Close()
		for _, insist := range []func(){p.tree.terminate, p.tree.kill} {
			select {
			case <-p.done:
			case <-time.After(grace):
				insist()
			}
		}
		<-p.done
		p.Stdout.Close()
	})
}
