package wake

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"magpie/internal/inbox"
	"magpie/internal/onebot/onebottest"
	"magpie/internal/sandbox"
	"magpie/internal/text"
	"magpie/internal/tool"
)

func (r *rig) folder() *Folder {
	return &Folder{Root: sandbox.New(r.t.TempDir(), sandbox.Protected{}), Store: r.Store, Outbox: r.Outbox, Owners: r.Owners, Redact: r.Redact, Log: r.Log}
}

func (r *rig) awaitFile(path ...string) (content string) {
	r.t.Helper()
	onebottest.Await(r.t, filepath.Join(path...), func() bool {
		data, err := os.ReadFile(filepath.Join(path...))
		content = string(data)
		return err == nil
	})
	return content
}

func TestFolder(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	f := r.folder()
	write := func(name, content string, age time.Duration) {
		if err := f.Root.WriteFile(t.Context(), "draft", []byte(content)); err != nil ||
			os.Chtimes(filepath.Join(f.Root.Dir(), "draft"), time.Time{}, time.Now().Add(-age)) != nil || f.Root.Move(t.Context(), "draft", name, true) != nil {
			t.Fatal("cannot write", name, err)
		}
	}
	r.Handler = f
	stopped := make(chan struct{}, 2)
	r.run(func(ctx context.Context) {
		f.Watch(ctx, func(ctx context.Context) {
			r.inbox.Hold(ctx, r.Run)
			stopped <- struct{}{}
		})
	})
	r.say(bob, "看图", inbox.Attachment{Kind: "image", Image: tool.Image("image/png", []byte("png"))})
	if got := r.awaitFile(f.Root.Dir(), "inbox/0000000001.json"); !strings.Contains(got, `"message":"看图"`) || r.awaitFile(f.Root.Dir(), "inbox/0000000001-1.png") != "png" {
		t.Error(got)
	}

	const letter = `{"type":"send","message":"你好"}`
	gbk, _ := simplifiedchinese.GBK.NewEncoder().String(letter)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(letter + "\r\n")
	write("outbox/bad.json", `{"type":"send"`, time.Hour)
	write("outbox/stranger.json", `{"type":"send","message":"x","user_id":5}`, time.Hour)
	for _, content := range []string{letter, "\ufeff" + letter, gbk, utf16} {
		write("outbox/reply.json", content, 0)
		r.hear(bob, "你好")
		onebottest.Await(t, "its removal", func() bool { _, err := f.Root.Stat("outbox/reply.json"); return err != nil })
	}
	if got := r.awaitFile(f.Root.Dir(), "outbox/bad.json.error.txt") + r.awaitFile(f.Root.Dir(), "outbox/stranger.json.error.txt"); !strings.Contains(got, "must hold") || !strings.Contains(got, "not an allowed sender") {
		t.Error(got)
	}

	write("stop.flag", "", 0)
	<-stopped
	r.say(ann, "kept for later")
	if err := f.Root.Remove(t.Context(), "stop.flag", false); err != nil {
		t.Fatal(err)
	}
	r.awaitFile(f.Root.Dir(), "inbox/0000000002.json")
	r.settled()
}

func TestALettersRecipientIsNeverGuessed(t *testing.T) {
	for id, want := range map[string]string{`10001`: "10001 false", `10001.0`: "10001 false", `"10001"`: "10001 false", `null`: "0 false", `"Ann"`: "0 true", `1.5`: "0 true", `[1]`: "0 true"} {
		to, _, err := parseLetter(text.Decoder{}, []byte(`{"type":" Send","message":"hi","user_id":`+id+`}`))
		if got := fmt.Sprint(to, err != nil); got != want {
			t.Errorf("%s: got %s (%v)", id, got, err)
		}
	}
}

func FuzzParseLetter(f *testing.F) {
	f.Add([]byte(`{"type":"send","message":"hi","user_id":"1"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, message, err := parseLetter(text.Decoder{}, data); err == nil && message == "" || tool.CodeOf(err) == tool.Internal {
			t.Errorf("got %q, %v", message, err)
		}
	})
}
