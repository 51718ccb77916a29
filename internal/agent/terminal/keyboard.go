package terminal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/peterh/liner"
)

// Keyboard edits lines on the process's terminal, giving wide characters their two columns.
type Keyboard struct {
	editor *liner.State
	done   <-chan struct{}
	// ahead holds lines that were typed or pasted before a question was shown.
	ahead []string
	// reading is set while the editor waits for a line.
	reading <-chan typed

	pastes pastes
	// keys leads to the editor, and relay starts feeding it. It is nil if the editor reads by itself.
	keys    *os.File
	relay   func()
	marking bool // the terminal marks pastes
}

// OpenKeyboard takes over the terminal until [Keyboard.Close]. Reading ends with ctx.
func OpenKeyboard(ctx context.Context, library Library) *Keyboard {
	k := &Keyboard{done: ctx.Done(), relay: func() {}}
	// On Windows the editor takes the console's key events. Elsewhere it keeps what os.Stdin is now.
	if runtime.GOOS != "windows" && liner.TerminalSupported() {
		if out, in, err := os.Pipe(); err == nil {
			terminal := os.Stdin
			os.Stdin, k.keys = out, in
			defer func() { os.Stdin = terminal }()
			// Not before a line is wanted: keys typed during 'chat -p' are the shell's.
			k.relay = sync.OnceFunc(func() {
				fmt.Print(markPastes)
				k.marking = true
				go func() {
					defer in.Close()
					k.pastes.relay(in, terminal)
				}()
			})
		}
	}
	editor := liner.NewLiner()
	editor.SetCtrlCAborts(true)
	editor.SetMultiLineMode(true)
	editor.SetWordCompleter(func(line string, pos int) (head string, words []string, tail string) {
		runes := []rune(line)
		head, tail = string(runes[:pos]), string(runes[pos:])
		start := strings.LastIndex(head, " ") + 1
		return head[:start], library.complete(ctx, head[start:]), tail
	})
	k.editor = editor
	return k
}

// Close gives the terminal back as it was.
func (k *Keyboard) Close() error {
	if k.marking {
		fmt.Print(unmarkPastes)
	}
	return k.editor.Close()
}

// Message reads the next message: a line, or the lines between two marks.
func (k *Keyboard) Message() (string, error) {
	const mark = `"""`
	message, err := k.line("> ")
	if first, open := strings.CutPrefix(message, mark); open {
		for message = first; err == nil && !strings.HasSuffix(message, mark); {
			var more string
			more, err = k.line("… ")
			message += "\n" + more
		}
		message = strings.TrimSuffix(message, mark)
	} else if strings.TrimSpace(message) != "" {
		k.editor.AppendHistory(message)
	}
	if errors.Is(err, liner.ErrPromptAborted) {
		return "", nil // Ctrl-C drops what was being typed
	}
	return k.pastes.expand(message), err
}

func (k *Keyboard) line(prompt string) (string, error) {
	if len(k.ahead) > 0 {
		line := k.ahead[0]
		k.ahead = k.ahead[1:]
		return line, nil
	}
	return k.read(k.done, prompt)
}

// answer calls show once the keyboard is quiet, and reads the reply until ctx ends. So a "y"
// that was typed or pasted earlier cannot approve what the owner has not seen.
func (k *Keyboard) answer(ctx context.Context, show func()) (string, error) {
	early, err := k.soon()
	for ; err == nil; early, err = k.soon() {
		k.ahead = append(k.ahead, early)
	}
	if !errors.Is(err, context.Canceled) {
		return "", err
	}
	k.abandon()
	show()
	defer k.abandon()
	return k.read(ctx.Done(), "")
}

// soon reads a line if one comes at once.
func (k *Keyboard) soon() (string, error) {
	quiet, cancel := context.WithTimeout(context.Background(), 150*time.Millisecond)
	defer cancel()
	return k.read(quiet.Done(), "")
}

// abandon ends the read that is under way, and drops what is half typed. Where it cannot
// press Enter for the owner, that read gives the next line.
func (k *Keyboard) abandon() {
	if k.reading != nil && k.keys != nil {
		_, _ = k.keys.WriteString("\n")
		_, _ = k.read(k.done, "")
	}
}

type typed struct {
	line string
	err  error
}

// read waits for a line until stop is closed. The editor cannot be interrupted, so it works
// in the background, and a read that is never finished ends with the process.
func (k *Keyboard) read(stop <-chan struct{}, prompt string) (string, error) {
	k.relay()
	if k.reading == nil {
		reading := make(chan typed, 1)
		k.reading = reading
		go func() {
			line, err := k.editor.Prompt(prompt)
			reading <- typed{line, err}
		}()
	} else {
		fmt.Print(prompt)
	}
	select {
	case got := <-k.reading:
		k.reading = nil
		return got.line, got.err
	case <-stop:
		return "", context.Canceled
	}
}
