package terminal

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/peterh/liner"
)

// Keyboard edits lines on the process's terminal, giving wide characters their two columns.
type Keyboard struct {
	editor *liner.State
	done   <-chan struct{}
	// ahead holds lines that were typed or pasted before a question was shown.
	ahead []string
}

// OpenKeyboard takes over the terminal until [Keyboard.Close]. Reading ends with ctx.
func OpenKeyboard(ctx context.Context, library Library) *Keyboard {
	editor := liner.NewLiner()
	editor.SetCtrlCAborts(true)
	editor.SetMultiLineMode(true)
	editor.SetWordCompleter(func(line string, pos int) (head string, words []string, tail string) {
		runes := []rune(line)
		head, tail = string(runes[:pos]), string(runes[pos:])
		start := strings.LastIndex(head, " ") + 1
		return head[:start], library.complete(ctx, head[start:]), tail
	})
	return &Keyboard{editor: editor, done: ctx.Done()}
}

// Close gives the terminal back as it was.
func (k *Keyboard) Close() error { return k.editor.Close() }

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
	return message, err
}

func (k *Keyboard) line(prompt string) (string, error) {
	if len(k.ahead) > 0 {
		line := k.ahead[0]
		k.ahead = k.ahead[1:]
		return line, nil
	}
	return k.await(k.start(prompt))
}

// answer calls show once the keyboard is quiet, and reads the reply. So a "y" that was typed
// or pasted earlier cannot approve what the owner has not seen.
func (k *Keyboard) answer(show func()) (string, error) {
	for {
		reading := k.start("")
		select {
		case early := <-reading:
			if early.err != nil {
				return "", early.err
			}
			k.ahead = append(k.ahead, early.line)
		case <-time.After(150 * time.Millisecond):
			show()
			return k.await(reading)
		}
	}
}

type typed struct {
	line string
	err  error
}

// start reads in the background, since the editor cannot be interrupted. A read that is
// abandoned ends with the process.
func (k *Keyboard) start(prompt string) <-chan typed {
	reading := make(chan typed, 1)
	go func() {
		line, err := k.editor.Prompt(prompt)
		reading <- typed{line, err}
	}()
	return reading
}

func (k *Keyboard) await(reading <-chan typed) (string, error) {
	select {
	case got := <-reading:
		return got.line, got.err
	case <-k.done:
		return "", context.Canceled
	}
}
