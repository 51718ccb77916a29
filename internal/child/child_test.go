package child

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// TestMain lets the test binary play the programs that the tests start.
func TestMain(m *testing.M) {
	switch os.Getenv("ROLE") {
	case "":
		os.Exit(m.Run())
	case "report":
		_ = json.NewEncoder(os.Stdout).Encode(map[string][]string{"args": os.Args[1:], "env": os.Environ()})
	case "complain":
		for i := range 100 {
			fmt.Fprintln(os.Stderr, "line", i)
		}
		fmt.Fprint(os.Stderr, strings.Repeat("长", 1<<20), "\n\xd5\xd2\xb2\xbb\xb5\xbd\r\nAPI_KEY is missing")
		os.Exit(3)
	case "stubborn":
		playStubborn(os.Args[1:])
	}
}

// playStubborn ignores its input and SIGTERM, starts the rest of chain below itself, and holds a
// connection to the test for as long as it lives.
func playStubborn(chain []string) {
	signal.Ignore(syscall.SIGTERM)
	if chain[0] == "detached" {
		detach()
	}
	conn, err := net.Dial("tcp", os.Getenv("WATCHER"))
	if err != nil {
		panic(err)
	}
	if len(chain) > 1 {
		next := exec.Command(os.Args[0], chain[1:]...)
		next.Stdout, next.Stderr = os.Stdout, os.Stderr
		if err := next.Start(); err != nil {
			panic(err)
		}
	}
	if chain[0] == "quitter" {
		_, _ = bufio.NewReader(os.Stdin).ReadString('\n')
		os.Exit(1)
	}
	_, _ = io.Copy(io.Discard, conn)
}

func self(t *testing.T) string {
	path, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func start(t *testing.T, c Command) *Process {
	t.Helper()
	p, err := Start(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Stop)
	return p
}

func report(t *testing.T, c Command) (got struct{ Args, Env []string }) {
	t.Helper()
	p := start(t, c)
	<-p.Done() // its output must outlast it
	if err := json.NewDecoder(p.Stdout).Decode(&got); err != nil {
		t.Fatal(err, p.Stderr())
	}
	return got
}

func TestWholeTreeEnds(t *testing.T) {
	for name, test := range map[string]struct {
		chain []string
		crash bool
	}{
		"wrapper, shell and server":     {chain: []string{"plain", "plain", "plain"}},
		"only the wrapper obeys":        {chain: []string{"quitter", "plain", "plain"}},
		"a browser in its own session":  {chain: []string{"quitter", "detached", "plain"}},
		"the wrapper crashes by itself": {chain: []string{"quitter", "plain", "detached"}, crash: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			watcher, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			defer watcher.Close()
			p := start(t, Command{Name: self(t), Args: test.chain, Env: map[string]string{"ROLE": "stubborn", "WATCHER": watcher.Addr().String()}})
			var alive []net.Conn
			for range test.chain {
				conn, err := watcher.Accept()
				if err != nil {
					t.Fatal(err)
				}
				defer conn.Close()
				alive = append(alive, conn)
			}
			if test.crash {
				fmt.Fprintln(p.Stdin)
				<-p.Done()
			} else {
				p.Stop()
			}
			for i, conn := range alive {
				_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
				if _, err := conn.Read(make([]byte, 1)); os.IsTimeout(err) {
					t.Errorf("process %d of the chain still runs", i)
				}
			}
		})
	}
}

func TestSecretsAreNotInherited(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "sk-secret")
	t.Setenv("MAGPIE_TOKEN", "secret")
	t.Setenv("LANG", "zh_CN.UTF-8")
	t.Setenv("TZ", "UTC")
	env := report(t, Command{Name: self(t), Env: map[string]string{"ROLE": "report", "TZ": "Asia/Shanghai"}}).Env
	if strings.Contains(strings.Join(env, "\n"), "secret") || !slices.Contains(env, "LANG=zh_CN.UTF-8") || !slices.Contains(env, "TZ=Asia/Shanghai") {
		t.Errorf("environment: %q", env)
	}
}

// On Windows the launcher is a batch file, as npx is.
func TestLauncherOnOwnPathGetsArgumentsIntact(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "Program Files")
	name, script := "npx", "#!/bin/sh\nexec '"+self(t)+"' \"$@\"\n"
	if runtime.GOOS == "windows" {
		name, script = "npx.cmd", `@"`+self(t)+`" %*`+"\r\n"
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, name), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	args := []string{"-y", "@scope/server", `C:\我的 文件\`, "", "a|b>c^d!e & f", "%PATH%"}
	if runtime.GOOS != "windows" { // there Go, unlike Node and Python, reads a doubled quote as closing too
		args = append(args, `{"a":"b & c"}`)
	}
	for _, c := range []Command{
		{Name: "npx", Args: args, Env: map[string]string{"ROLE": "report", "PATH": dir}},
		{Name: "./npx", Args: args, Env: map[string]string{"ROLE": "report"}, Dir: dir},
	} {
		if got := report(t, c).Args; !slices.Equal(got, args) {
			t.Errorf("%s got %q, want %q", c.Name, got, args)
		}
	}
}

func TestBatchLine(t *testing.T) {
	env := map[string]string{"PATH": `C:\bin`}
	got, err := batchLine(`C:\Program Files\nodejs\npx.cmd`, []string{"-y", "@a/b", `D:\x y\`, "", `a\"&b`, "%E4%B8"}, env)
	want := `cmd.exe /e:on /v:off /d /s /c ""C:\Program Files\nodejs\npx.cmd" -y @a/b "D:\x y\\" "" "a\\""&b" "%%cd:~,%E4%%cd:~,%B8""`
	if err != nil || got != want {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
	if _, err := batchLine("npx.cmd", []string{"a\nb"}, env); err == nil {
		t.Error("a line break, which would end the command, was accepted")
	}
	for _, arg := range []string{"%PATH%", `100% of %Path%\x`, "%path:~0,2%"} {
		if _, err := batchLine("npx.cmd", []string{arg}, env); err == nil || !strings.Contains(strings.ToUpper(err.Error()), "${PATH}") {
			t.Errorf("%s: %v", arg, err)
		}
	}
}

func TestCauseOfEnd(t *testing.T) {
	p := start(t, Command{Name: self(t), Env: map[string]string{"ROLE": "complain"}})
	<-p.Done()
	lines := p.Stderr()
	if len(lines) != tailLines || !slices.Equal(lines[tailLines-2:], []string{"找不到", "API_KEY is missing"}) {
		t.Fatalf("stderr: %q", lines)
	}
	if long := lines[tailLines-3]; len(long) > lineBytes+3 || !strings.HasSuffix(long, "长…") {
		t.Errorf("the long line became %q", long)
	}
	if !strings.Contains(p.Err().Error(), "exit status 3") {
		t.Errorf("cause: %v", p.Err())
	}
}

func TestWhatCannotStart(t *testing.T) {
	nowhere := map[string]string{"PATH": t.TempDir()}
	for want, c := range map[string]Command{
		"install Node.js": {Name: "npx", Env: nowhere},
		"go in args":      {Name: "npx -y server", Env: nowhere},
		"correct cwd":     {Name: self(t), Dir: filepath.Join(t.TempDir(), "gone")},
	} {
		if _, err := Start(c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
