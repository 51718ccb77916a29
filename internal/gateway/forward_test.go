package gateway

import "testing"

func TestAFailureIsSeenWhereverItIsStated(t *testing.T) {
	const content = `"content":[{"type":"text","text":"{\"isError\":true}"}]`
	for raw, want := range map[string]bool{
		`{` + content + `}`:                                                      false,
		`{` + content + `,"isError":false}`:                                      false,
		`{` + content + `,"structuredContent":{"isError":true}}`:                 false,
		`{` + content + `,"structuredContent":{"isError":false},"isError":true}`: true,
		`{` + content + `, "isError" : true}`:                                    true,
		`{"isError":true,` + content + `}`:                                       true,
	} {
		if got, err := new(mount).toolResult([]byte(raw)); err != nil || got.IsError != want || string(got.Raw) != raw {
			t.Errorf("%s gave %+v, %v", raw, got, err)
		}
	}
}
