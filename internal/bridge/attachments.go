package bridge

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"magpie/internal/extract"
	"magpie/internal/inbox"
	"magpie/internal/onebot"
	"magpie/internal/text"
)

const (
	// lookupTimeout is short because NapCat hangs when asked for a recalled message.
	lookupTimeout = 3 * time.Second
	// attachTimeout bounds all the work on one message, for which later ones wait.
	attachTimeout  = 30 * time.Second
	maxAttachments = 10
	// maxAttached is in characters.
	maxAttached = 1_000_000
)

func needsLookups(m onebot.Message) bool {
	return slices.ContainsFunc(m, func(s onebot.Segment) bool {
		return slices.Contains([]string{"reply", "forward", "image", "file"}, s.Type)
	})
}

// attachments gives what a message quotes, forwards and carries. What cannot be had gets a note.
func (l *link) attachments(ctx context.Context, e *onebot.Event) []inbox.Attachment {
	ctx, cancel := context.WithTimeout(ctx, attachTimeout)
	defer cancel()
	var all []inbox.Attachment
	segments := e.Message
	if id := e.Message.Quoted(); id != 0 {
		quote, quoted := l.quote(ctx, onebot.PrivateChat(e.UserID), id)
		all, segments = append(all, quote), slices.Concat(quoted, segments)
	}
	for _, s := range segments {
		if !slices.Contains([]string{"forward", "image", "file", "record", "video"}, s.Type) || s.Sticker() {
			continue
		}
		if len(all) == maxAttachments {
			return append(all, inbox.Attachment{Kind: s.Type, Note: fmt.Sprintf("only %d attachments of a message are read; ask for the rest again", maxAttachments)})
		}
		a := inbox.Attachment{Kind: s.Type}
		if err := l.open(ctx, s, &a); err != nil {
			a.Note = "not available, as " + l.redact(err.Error())
		}
		if short, cut := text.Cut(a.Text, maxAttached); cut {
			a.Text, a.Note = short, fmt.Sprintf("only its first %d characters were kept", maxAttached)
		}
		all = append(all, a)
	}
	return all
}

func (l *link) quote(ctx context.Context, chat onebot.Chat, id onebot.ID) (inbox.Attachment, onebot.Message) {
	lookup, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	if e, err := onebot.Ask[onebot.Event](lookup, l.client, "get_msg", onebot.Params{"message_id": id}); err == nil && e.Message.String() != "" {
		return inbox.Attachment{Kind: "quote", Name: e.Sender.Name(), Text: e.Message.String()}, e.Message
	}
	if m, found := l.archived(ctx, chat, id); found { // NapCat forgets its ids when it restarts
		return inbox.Attachment{Kind: "quote", Name: m.Name, Text: m.Text}, nil
	}
	return inbox.Attachment{Kind: "quote", Note: "not available; it may have been recalled"}, nil
}

func (l *link) open(ctx context.Context, s onebot.Segment, a *inbox.Attachment) (err error) {
	// History would bring the same file back after each crash.
	defer func() {
		if cause := recover(); cause != nil {
			l.log.Error("reading a QQ attachment panicked", "cause", cause)
			err = errors.New("it could not be read")
		}
	}()
	switch s.Type {
	case "record", "video":
		return errors.New("magpie cannot transcribe it; ask for it as text")
	case "forward":
		ctx, cancel := context.WithTimeout(ctx, pageTimeout)
		defer cancel()
		a.Text, err = onebot.Transcript(ctx, l.client, s)
		return err
	case "file":
		a.Name = s.FileName()
	}
	data, err := l.download(ctx, s)
	if err != nil {
		return err
	}
	if mime := http.DetectContentType(data); slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mime) {
		a.Image, err = fitImage(mime, data)
		return err
	}
	if s.Type == "image" {
		return errors.New("it is no PNG, JPEG, GIF or WebP")
	}
	document, err := extract.Read(ctx, l.Options().Decoder, extract.Source{Name: a.Name, Data: data})
	a.Text, a.Note = document.Text, document.Warning
	if err == nil && a.Text == "" && a.Note == "" {
		a.Note = "it holds no text"
	}
	return err
}

// download gets a segment's bytes. A path in it is one on NapCat's machine, and is never read.
func (l *link) download(ctx context.Context, s onebot.Segment) ([]byte, error) {
	if size, _ := strconv.ParseInt(s.Data["file_size"], 10, 64); size > onebot.MaxUpload {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", onebot.MaxUpload>>20)
	}
	fault := errors.New("NapCat gave no address for it; enableLocalFile2Url in NapCat may help")
	for _, action := range []string{"", "get_private_file_url", "get_file"} {
		source := s.Data
		switch id := s.FileID(); {
		case action == "get_private_file_url" && s.Type != "file":
			continue
		case action != "":
			source, _ = onebot.Ask[onebot.Data](ctx, l.client, action, onebot.Params{"file_id": id}) // the next way may work
		}
		if data, err := base64.StdEncoding.DecodeString(source["base64"]); err == nil && len(data) > 0 {
			return data, nil
		}
		if url := source["url"]; strings.HasPrefix(url, "http://") || strings.HasPrefix(url, "https://") {
			response, err := l.Options().Fetch.Get(ctx, url)
			if fault = err; err == nil {
				return response.Body, nil
			}
		}
	}
	return nil, fault
}
