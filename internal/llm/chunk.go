package llm

import (
	"cmp"
	"encoding/json/jsontext"

	"magpie/internal/tool"
)

type chunk struct {
	Choices []struct {
		Delta   delta  `json:"delta"`
		Message delta  `json:"message"` // from a server that ignores "stream"
		Finish  string `json:"finish_reason"`
		Usage   usage  `json:"usage"` // Moonshot
	} `json:"choices"`
	Usage usage          `json:"usage"`
	Error jsontext.Value `json:"error"`
	// Several Chinese providers report a failure with status 200, in one of these.
	Msg     jsontext.Value `json:"msg"`
	Message jsontext.Value `json:"message"`
	Base    struct {
		Msg jsontext.Value `json:"status_msg"`
	} `json:"base_resp"`
}

// remark is what the chunk says in place of an answer.
func (c *chunk) remark() string {
	return cmp.Or(errorText(c.Msg), errorText(c.Message), errorText(c.Base.Msg))
}

type usage struct {
	Total float64 `json:"total_tokens"`
}

type delta struct {
	Content   content     `json:"content"`
	Refusal   string      `json:"refusal"`
	Reasoning string      `json:"reasoning_content"`
	Calls     []callDelta `json:"tool_calls"`
	// Thoughts is OpenRouter's and Ollama's reasoning, which they do not need back.
	Thoughts string           `json:"reasoning"`
	Extra    jsontext.Value   `json:"extra_content"`
	Details  []jsontext.Value `json:"reasoning_details"`
}

type callDelta struct {
	Index    *int   `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name      string         `json:"name"`
		Arguments jsontext.Value `json:"arguments"`
	} `json:"function"`
	Extra jsontext.Value `json:"extra_content"`
}

// content is a string or, from Mistral and some gateways, a list of parts.
type content struct {
	text string
	// thoughts is the size of the parts that are no text.
	thoughts int
}

func (c *content) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() != '[' {
		return tool.Unmarshal(data, &c.text)
	}
	var parts []struct {
		Type string `json:"type"`
		Text string `json:"text"`
	}
	err := tool.Unmarshal(data, &parts)
	for _, part := range parts {
		if part.Type == "text" {
			c.text += part.Text
		} else {
			c.thoughts = len(data)
		}
	}
	return err
}
