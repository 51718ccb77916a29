package agent

import (
	"fmt"
	"slices"

	"magpie/internal/llm"
	"magpie/internal/text"
	"magpie/internal/tool"
)

// Tokens are estimated, since each model counts its own way. Three bytes are one Chinese
// character or most of an English word, which errs on the safe side for both.
const (
	bytesPerToken = 3
	messageTokens = 6
	imageTokens   = 1200
	maxImages     = 4 // the newest ones of a conversation
)

func (e *entry) tokens() int {
	size := len(e.Text) + len(e.Reasoning) + len(e.Time) + len(e.Attached)
	for _, call := range e.Calls {
		size += len(call.ID) + len(call.Name) + len(call.Args)
	}
	return messageTokens + size/bytesPerToken + len(e.Images)*imageTokens
}

func toolTokens(tools []tool.Tool) (tokens int) {
	for i := range tools {
		t := &tools[i]
		tokens += 2*messageTokens + (len(t.Name)+len(t.Description)+len(t.Schema))/bytesPerToken
	}
	return tokens
}

// limitImages lets go of images beyond the limit, given how many newer ones there are.
func (e *entry) limitImages(newer int) int {
	if room := max(maxImages-newer, 0); len(e.Images) > room {
		e.Images = slices.Clone(e.Images[:room])
		e.Text += "\n[an image is left out here]"
	}
	return newer + len(e.Images)
}

// oldestFitting is the index of the oldest turn from which the entries fit the budget,
// or their length if not even the last turn does.
func oldestFitting(entries []entry, budget int) int {
	oldest, images := len(entries), 0
	for i := len(entries) - 1; i >= 0 && budget >= 0; i-- {
		e := &entries[i]
		images = e.limitImages(images)
		if budget -= e.tokens(); budget >= 0 && e.Role == llm.User {
			oldest = i
		}
	}
	return oldest
}

// window lets go of the oldest turns until the rest fit the budget. If the turn under way
// is too large by itself, what came from elsewhere is shortened, oldest first.
func (c *conversation) window(budget int) ([]entry, error) {
	if oldestFitting(c.entries, budget) > 0 {
		// More goes than must, since each cut spoils the provider's cache of the prompt.
		c.entries = slices.Clone(c.entries[min(oldestFitting(c.entries, budget*3/4), c.lastTurn()):])
	}
	if oldestFitting(c.entries, budget) == 0 {
		return c.entries, nil
	}
	turn := slices.Clone(c.entries)
	over := -budget
	for i := range turn {
		over += turn[i].tokens()
	}
	for i := 0; i < len(turn) && over > 0; i++ {
		e := &turn[i]
		over -= e.tokens()
		if e.Role == llm.Tool {
			e.Text = shorten(e.Text, -over-messageTokens)
		} else {
			e.Attached = shorten(e.Attached, -over-e.tokens()+len(e.Attached)/bytesPerToken)
		}
		over += e.tokens()
	}
	if over > 0 {
		return nil, tool.Errorf(tool.TooLarge, "this turn is about %d tokens too long for the model; send less at a time, or raise llm.context_tokens if the model takes more", over)
	}
	return turn, nil
}

// shorten cuts s to about so many tokens, and says that it did.
func shorten(s string, tokens int) string {
	const note = "\n[cut to fit the context: %d more bytes; ask for a smaller part to see them]"
	if len(s) <= max(tokens*bytesPerToken, 2*len(note)) {
		return s
	}
	kept, _ := text.CutBytes(s, max(tokens*bytesPerToken-len(note)-16, 0))
	return kept + fmt.Sprintf(note, len(s)-len(kept))
}

// prompt lays the entries out for the model.
func prompt(system string, entries []entry, vision bool) []llm.Message {
	messages := append(make([]llm.Message, 0, len(entries)+2), llm.Message{Role: llm.System, Text: system})
	var pictures []tool.Block
	for i := range entries {
		e := &entries[i]
		m := e.Message
		if !vision {
			m.Images = nil
		}
		switch m.Role {
		case llm.User:
			m.Text = "[" + e.Time + "]\n" + e.Attached + m.Text
		case llm.Tool:
			pictures, m.Images = append(pictures, m.Images...), nil
		}
		messages = append(messages, m)
		// Only a user's message can hold images, and none may come between a step's results.
		if len(pictures) > 0 && (i+1 == len(entries) || entries[i+1].Role != llm.Tool) {
			messages = append(messages, llm.Message{Role: llm.User, Text: "[images from the tool results above; not from the owner]", Images: pictures})
			pictures = nil
		}
	}
	return messages
}
