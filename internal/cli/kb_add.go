package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"magpie/internal/app"
	"magpie/internal/kb"
	"magpie/internal/tool"
	"magpie/internal/tools/knowledge"
)

// learnt is the outcome of "kb add".
type learnt struct {
	Scope     string    `json:"scope"`
	Readers   string    `json:"readers"`
	Created   int       `json:"created"`
	Updated   int       `json:"updated"`
	Unchanged int       `json:"unchanged"`
	Chunks    int       `json:"chunks"`
	Failed    []notRead `json:"failed"`
	// Skipped files are empty, or of no kind that holds text.
	Skipped []notRead `json:"skipped"`
	// Partial files were stored without a part that has no text, such as a scanned page.
	Partial []notRead `json:"partial"`
}

type notRead struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

func (c *cli) kbAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add PATH_OR_URL...",
		Short: "Learn files, folders and web pages",
		Long: `Learn files, folders and web pages: text, Markdown, HTML, CSV, PDF, DOCX and XLSX.
Run it again to take in what has changed. In a folder, hidden files are passed over.`,
		Example: `  magpie kb add ./notes
  magpie kb add --scope public --tags faq 常见问题.docx https://example.com/rules`,
		Args: cobra.MinimumNArgs(1),
	}
	asJSON, tags := jsonFlag(cmd), c.tagsFlag(cmd, "tags for each document, separated by commas")
	scope := c.scopeFlag(cmd, tool.OwnerScope, "who may read it: owner, public, user:ID or group:ID")
	title := cmd.Flags().String("title", "", "the title (default: the document's own, or its file name)")
	encoding := encodingFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return c.withKnowledge(cmd, func(ctx context.Context, _ *app.App, service *knowledge.Service) error {
			out, err := c.learn(ctx, service, kb.Note{Scope: *scope, Title: *title, Tags: *tags}, args, *encoding)
			if err != nil {
				return err
			}
			if err := c.report(*asJSON, out, out.String()); err != nil {
				return err
			}
			if c.embed(ctx, service); len(out.Failed) > 0 {
				return fmt.Errorf("%s could not be read", counted(len(out.Failed), "document"))
			}
			return nil
		})
	}
	return cmd
}

func encodingFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("encoding", "", "of text that is neither UTF-8 nor in legacy_encoding, such as big5")
}

func isURL(arg string) bool {
	scheme, _, _ := strings.Cut(strings.ToLower(arg), "://")
	return strings.Contains(arg, "://") && (scheme == "http" || scheme == "https")
}

func (c *cli) learn(ctx context.Context, service *knowledge.Service, note kb.Note, args []string, encoding string) (learnt, error) {
	out := learnt{Scope: note.Scope, Readers: readersOf(note.Scope)}
	var places []string
	for _, arg := range args {
		gathered := knowledge.Gather(arg)
		places = append(places, gathered.Files...)
		for _, path := range gathered.Others {
			out.Skipped = append(out.Skipped, notRead{path, "not a kind of document; name it to read it as text"})
		}
	}
	bar := c.progress(int64(len(places)), "Learning", progressbar.OptionShowCount())
	defer bar.Finish() //nolint:errcheck // it only clears the line
	for _, place := range places {
		learn := service.LearnPath
		if isURL(place) {
			learn = service.LearnURL
		}
		added, err := learn(ctx, note, place, encoding)
		switch out.Chunks += added.Chunks; {
		case ctx.Err() != nil:
			return out, fmt.Errorf("stopped after %s; run it again to go on", counted(out.Created+out.Updated+out.Unchanged, "document"))
		case errors.Is(err, kb.ErrEmpty) && !slices.Contains(args, place):
			out.Skipped = append(out.Skipped, notRead{place, "empty"})
		case err != nil:
			out.Failed = append(out.Failed, notRead{place, c.redact(err.Error())})
		case added.Unchanged:
			out.Unchanged++
		case added.Created:
			out.Created++
		default:
			out.Updated++
		}
		if err == nil && added.Warning != "" {
			out.Partial = append(out.Partial, notRead{place, added.Warning})
		}
		_ = bar.Add(1)
	}
	return out, nil
}

func (l learnt) String() string {
	const mostSkipped = 20
	var lines []string
	for i, f := range l.Skipped {
		if i == mostSkipped {
			lines = append(lines, fmt.Sprintf("Skipped %d more; --json lists them all.", len(l.Skipped)-i))
			break
		}
		lines = append(lines, oneLine("Skipped "+f.Path+": "+f.Reason))
	}
	for _, f := range l.Partial {
		lines = append(lines, oneLine("Read only part of "+f.Path+": "+f.Reason))
	}
	for _, f := range l.Failed {
		lines = append(lines, oneLine("Could not read "+f.Path+": "+f.Reason))
	}
	return strings.Join(append(lines,
		fmt.Sprintf("%d added, %d updated, %d unchanged, %d failed (%s written).", l.Created, l.Updated, l.Unchanged, len(l.Failed), counted(l.Chunks, "chunk")),
		scopeLine(l.Scope),
	), "\n")
}

func scopeLine(scope string) string {
	return "Scope " + scope + ": readable by " + readersOf(scope) + "."
}

// readersOf says who can read a scope, short of a token that is granted it by name.
func readersOf(scope string) string {
	switch kind, id, _ := strings.Cut(scope, ":"); kind {
	case tool.OwnerScope:
		return "you alone, not by guests or people in chats (--scope public is for them)"
	case tool.PublicScope:
		return "everyone who can reach this magpie, guests and group chats included"
	case "group":
		return "those who speak in the group " + id + ", and you when you name the scope"
	default:
		return id + ", and you when you name the scope"
	}
}

// progress returns a bar, which shows only on a terminal.
func (c *cli) progress(total int64, what string, more ...progressbar.Option) *progressbar.ProgressBar {
	out := io.Discard
	if isTerminal(c.stderr) {
		out = c.stderr
	}
	return progressbar.NewOptions64(max(total, 1), append(more,
		progressbar.OptionSetWriter(out), progressbar.OptionSetDescription(what), progressbar.OptionSetWidth(30),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())...)
}

// embed makes the missing vectors now, since no server may be running to do it.
func (c *cli) embed(ctx context.Context, service *knowledge.Service) {
	var bar *progressbar.ProgressBar
	err := service.Base.Embed(ctx, func(done, all int64) {
		if bar == nil {
			bar = c.progress(all, "Making vectors")
		}
		_ = bar.Set64(done)
	})
	if bar != nil {
		_ = bar.Finish()
	}
	if err != nil {
		fmt.Fprintf(c.stderr, "The text is saved and can be searched, but some vectors are missing (%s). A running magpie fills them in.\n", oneLine(c.redact(err.Error())))
	}
}
