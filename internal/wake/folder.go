package wake

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"magpie/internal/inbox"
	"magpie/internal/onebot"
	"magpie/internal/sandbox"
	"magpie/internal/store"
	"magpie/internal/text"
	"magpie/internal/tool"
)

const (
	folderEvery = 250 * time.Millisecond
	// A file that cannot be read is taken to be half written until it is this old.
	settleFor    = 5 * time.Second
	maxFileBytes = 1 << 20
)

// Folder talks to any program through files, as qq-onebot-mcp's listener does:
// messages appear in inbox/, outbox/*.json is sent, and stop.flag stops both.
type Folder struct {
	Root    *sandbox.Root
	Store   *store.Store
	Outbox  *inbox.Outbox
	Owners  func() []int64
	Decoder text.Decoder
	Redact  func(string) string
	Log     *slog.Logger
}

func (f *Folder) outbox() string { return filepath.Join(f.Root.Dir(), "outbox") }

type inboxFile struct {
	Type    string    `json:"type"`
	ID      int64     `json:"id,omitzero"`
	UserID  onebot.ID `json:"user_id,omitzero"`
	Name    string    `json:"name,omitzero"`
	Time    time.Time `json:"time"`
	Message string    `json:"message,omitzero"`
	Images  []string  `json:"images,omitempty"`
	// Redelivered says that this message may have been written, and acted on, before.
	Redelivered bool `json:"redelivered,omitzero"`
}

// Answer implements [Handler].
func (f *Folder) Answer(ctx context.Context, m inbox.Message) (string, error) {
	name := fmt.Sprintf("%010d", m.ID)
	file := inboxFile{Type: "message", ID: m.ID, UserID: m.Sender, Name: m.Name, Time: m.Time, Message: m.Content(), Redelivered: m.Redelivered}
	for i, image := range m.Images() {
		file.Images = append(file.Images, fmt.Sprintf("%s-%d.%s", name, i+1, path.Base(image.MIMEType)))
		if err := f.write(ctx, file.Images[i], image.Data); err != nil {
			return "", err
		}
	}
	return "", f.drop(ctx, name, file)
}

// Reset implements [Handler].
func (f *Folder) Reset(ctx context.Context, sender onebot.ID) error {
	return f.drop(ctx, "new", inboxFile{Type: "new", UserID: sender, Time: time.Now()})
}

// Stop implements [Handler].
func (f *Folder) Stop(ctx context.Context) error {
	return f.drop(ctx, "stop", inboxFile{Type: "stop", Time: time.Now()})
}

func (f *Folder) drop(ctx context.Context, name string, file inboxFile) error {
	encoded, err := tool.Marshal(file)
	if err != nil {
		return err
	}
	return f.write(ctx, name+".json", append(encoded, '\n'))
}

func (f *Folder) write(ctx context.Context, name string, data []byte) error {
	_, err := f.Root.Mkdir("inbox")
	if err == nil {
		err = f.Root.WriteFile(ctx, path.Join("inbox", name), data)
	}
	if err != nil {
		return notTaken{tool.Errorf(tool.Unavailable, "cannot write to the agent's folder: %w; check agent.folder", err)}
	}
	return nil
}

// Watch runs job and sends what appears in outbox/, for as long as there is no stop.flag.
// It looks rather than listens, since shared and mounted folders give no notice of changes.
func (f *Folder) Watch(ctx context.Context, job func(context.Context)) {
	if _, err := f.Root.Mkdir("outbox"); err != nil {
		f.Log.Warn("cannot make the agent's outbox", "error", err)
	}
	for ctx.Err() == nil {
		if f.flagged() {
			f.Log.Warn("QQ messages wait until stop.flag is removed", "folder", f.Root.Dir())
			poll(ctx, f.flagged)
			continue
		}
		jobCtx, stop := context.WithCancel(ctx)
		var running sync.WaitGroup
		running.Go(func() { job(jobCtx) })
		poll(ctx, func() bool {
			defer f.sendAll(ctx) // even a goodbye that was written just before the flag
			return !f.flagged()
		})
		stop()
		running.Wait()
	}
}

func (f *Folder) flagged() bool {
	_, err := os.Lstat(filepath.Join(f.Root.Dir(), "stop.flag"))
	return err == nil
}

func poll(ctx context.Context, again func() bool) {
	for ctx.Err() == nil && again() {
		select {
		case <-time.After(folderEvery):
		case <-ctx.Done():
		}
	}
}

// sendAll sends the files of the outbox, oldest first.
func (f *Folder) sendAll(ctx context.Context) {
	entries, _ := f.Root.ReadDir("outbox") // a folder that is gone holds nothing
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && strings.EqualFold(path.Ext(info.Name()), ".json") && info.Name()[0] != '.' {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int {
		return cmp.Or(a.ModTime().Compare(b.ModTime()), strings.Compare(a.Name(), b.Name()))
	})
	for _, info := range files {
		name := path.Join("outbox", info.Name())
		err := f.send(ctx, name, info)
		if err == nil {
			_ = f.Root.Remove(ctx, name, false) // if it stays, its key keeps it from being sent again
			continue
		}
		if code := tool.CodeOf(err); code == tool.Unavailable || code == tool.Internal || time.Since(info.ModTime()).Abs() < settleFor {
			return // later ones wait, to keep the order
		}
		f.Log.Warn("a file in the outbox is not sent", "file", name, "error", err)
		if f.Root.Move(ctx, name, name+".failed", true) == nil {
			_ = f.Root.WriteFile(ctx, name+".error.txt", []byte(err.Error()+"\n")) // the log has it too
		}
	}
}

func (f *Folder) send(ctx context.Context, name string, info fs.FileInfo) error {
	data, err := f.Root.ReadFile(name, maxFileBytes)
	if err != nil {
		return err
	}
	to, message, err := parseLetter(f.Decoder, data)
	if err == nil && to == 0 {
		to, err = lastSender(ctx, f.Store, f.Owners())
	}
	if err != nil {
		return err
	}
	key := fmt.Sprintf("file:%x", sha256.Sum256(fmt.Append(data, name, info.ModTime().UnixNano())))
	_, err = f.Outbox.Tell(ctx, key, to, f.Redact(message))
	return err
}

func parseLetter(decoder text.Decoder, data []byte) (to onebot.ID, message string, err error) {
	decoded, err := decoder.Decode(data, "")
	if err != nil {
		return 0, "", err
	}
	var letter struct {
		Type    string `json:"type"`
		Message string `json:"message"`
		UserID  any    `json:"user_id"`
	}
	err = tool.Unmarshal([]byte(decoded), &letter)
	if number, ok := letter.UserID.(float64); ok {
		letter.UserID = strconv.FormatFloat(number, 'f', -1, 64)
	}
	if err == nil && letter.UserID != nil && letter.UserID != "" {
		to, err = onebot.ParseID(fmt.Sprint(letter.UserID))
	}
	switch {
	case err != nil:
	case !strings.EqualFold(strings.TrimSpace(letter.Type), "send"):
		err = fmt.Errorf("its type is %.40q", letter.Type)
	case strings.TrimSpace(letter.Message) == "":
		err = errors.New("it has no message")
	default:
		return to, letter.Message, nil
	}
	return 0, "", tool.Errorf(tool.Invalid, `the file must hold {"type":"send","message":"text"}, and may hold a QQ number as user_id: %w`, err)
}
