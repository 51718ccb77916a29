//go:build integration

package integration

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"magpie/internal/llm/llmtest"
	"magpie/internal/onebot/onebottest"
)

// agentScreen is a terminal with magpie chat on it.
type agentScreen struct {
	t      *testing.T
	master *os.File

	mu     sync.Mutex // guards unread
	unread string
}

func (w *agentWorld) chat() *agentScreen {
	must := func(err error) {
		if err != nil {
			w.t.Fatal(err)
		}
	}
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)
	fd := int(master.Fd())
	must(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	must(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 80}))
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	must(err)
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)
	defer tty.Close()
	cmd := w.magpie("chat")
	cmd.Env = append(cmd.Env, "TERM=xterm")
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = tty, tty, tty, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	w.launch(cmd)
	s := &agentScreen{t: w.t, master: master}
	go func() {
		defer master.Close()
		for buffer := make([]byte, 4096); ; {
			n, err := master.Read(buffer)
			s.mu.Lock()
			s.unread += string(buffer[:n])
			s.mu.Unlock()
			if err != nil {
				return
			}
		}
	}()
	return s
}

// after waits for text to appear, and then types keys.
func (s *agentScreen) after(text, keys string) {
	s.t.Helper()
	onebottest.Await(s.t, text, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		_, rest, found := strings.Cut(s.unread, text)
		if found {
			s.unread = rest
		}
		return found
	})
	if _, err := s.master.WriteString(keys); err != nil {
		s.t.Fatal(err)
	}
}

func TestAgentChatOnATerminal(t *testing.T) {
	t.Parallel()
	erase := llmtest.Call("fs_delete", `{"path":"old.txt"}`)
	model := llmtest.New(t, llmtest.Say("第一个回答"), llmtest.Reply{Stall: true}, erase, llmtest.Say("没有删"), llmtest.Say("什么 y？"), erase, llmtest.Say("删好了"))
	w := newAgentWorld(t, "llm: {base_url: %q, model: m}", model.URL)
	s := w.chat()
	const left, backspace, ctrlC = "\x1b[D", "\x7f", "\x03"
	s.after("> ", "你好啊界"+left+backspace+"世\r")
	s.after("第一个回答", "")
	if got := model.Requests()[0].Last().Text; !strings.HasSuffix(got, "\n你好世界") {
		t.Errorf("the model got %q", got)
	}
	s.after("> ", "想很久\r")
	onebottest.Await(t, "the request", func() bool { return len(model.Requests()) == 2 })
	s.after("", ctrlC)
	s.after("Stopped.", "")

	s.after("> ", "删掉它\ry\r") // a yes that is typed ahead is no answer
	s.after(`fs_delete {"path":"old.txt"}`, "")
	s.after("Allow it?", "\r")
	s.after("什么 y？", "")
	w.wantDeleted(false)
	s.after("> ", "删掉它\r")
	s.after("Allow it?", "y\r")
	s.after("删好了", "")
	w.wantDeleted(true)

	model.Add(llmtest.Say("一条消息"))
	s.after("> ", "看：\x1b[200~a {\r\tb\r}\r/new\x1b[201~\r")
	s.after("一条消息", "")
	if got := model.Requests()[7].Last().Text; !strings.HasSuffix(got, "看：a {\n\tb\n}\n/new") {
		t.Errorf("of a paste, the model got %q", got)
	}

	w.write("files/old.txt", "old")
	model.Add(erase, llmtest.Say("还是没删"))
	s.after("> ", "删掉它\ry") // nor is one that is half typed
	s.after("Allow it?", "\r")
	s.after("还是没删", "")
	w.wantDeleted(false)
}

func TestAgentQuestionOnATerminalExpires(t *testing.T) {
	t.Parallel()
	model := llmtest.New(t, llmtest.Call("fs_delete", `{"path":"old.txt"}`), llmtest.Say("没有删"), llmtest.Say("还在"))
	w := newAgentWorld(t, "agent: {approval_timeout: 1}\nllm: {base_url: %q, model: m}", model.URL)
	s := w.chat()
	s.after("> ", "删掉它\r")
	s.after("did not answer", "")
	s.after("> ", "y\r")
	s.after("还在", "")
	w.wantDeleted(false)
}
