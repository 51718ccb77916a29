package onebot

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"strconv"

	"magpie/internal/tool"
)

// decode reads what a server sent. Servers disagree on whether a time, a flag or a name is a
// number or a string, and one such field must not cost an event, or a whole page of history.
func decode[T any](data []byte) (T, error) {
	var strict, loose T
	if tool.Unmarshal(data, &strict) == nil {
		return strict, nil
	}
	err := json.Unmarshal(data, &loose, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.WithUnmarshalers(json.JoinUnmarshalers(
		json.UnmarshalFunc(func(value []byte, s *string) error {
			if kind := jsontext.Value(value).Kind(); kind == '"' || kind == '0' {
				*s = plain(value)
			}
			return nil
		}),
		json.UnmarshalFunc(func(value []byte, n *int64) error {
			number, _ := strconv.ParseFloat(plain(value), 64) // zero for what is no number
			*n = int64(number)
			return nil
		}),
	)))
	return loose, err
}
