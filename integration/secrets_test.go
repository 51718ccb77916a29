//go:build integration

package integration

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"magpie/internal/onebot/onebottest"
	"magpie/internal/testenv"
)

// planted is the value for a secret setting. It names the setting, so that a leak does.
func planted(key string) string { return "PLANTED7" + strings.ReplaceAll(key, ".", "-") }

// anySecret matches every key, token and password that this suite gives to magpie.
var anySecret = regexp.MustCompile(`(PLANTED7|` + base64.StdEncoding.EncodeToString([]byte("user:PLANTED")) + `|` + onebottest.Token +
	`|(owner|guest|integration|their|login)-token|(secret|wrong)-(code|word)|postgres://\w+:\w+@).{0,80}`)

// noSecret fails the test if a log, a result or a chat shows a secret.
func noSecret[Text string | []byte](t *testing.T, place string, text Text) {
	t.Helper()
	if found := anySecret.FindAllString(string(text), 3); found != nil {
		t.Errorf("%s shows a secret: %q", place, found)
	}
}

var searchedHomes sync.Map

// plantedEnviron is the environment of a magpie under test, with a key for every service.
// When the test ends, no secret may be in its data, which holds the audit trail and the chats.
func plantedEnviron(t *testing.T, home string, extra ...string) []string {
	if _, searched := searchedHomes.LoadOrStore(home, true); !searched {
		t.Cleanup(func() { noSecret(t, "the data folder", storedIn(home)) })
	}
	var keys []string
	for variable, key := range map[string]string{
		"TAVILY_API_KEY": "services.web_search.tavily.api_key", "BRAVE_API_KEY": "services.web_search.brave.api_key",
		"BOCHA_API_KEY": "services.web_search.bocha.api_key", "QIANFAN_API_KEY": "services.web_search.baidu.api_key",
		"GITHUB_TOKEN": "services.github.token", "EMBEDDING_API_KEY": "services.knowledge.embedding.api_key", "LLM_API_KEY": "llm.api_key",
	} {
		keys = append(keys, variable+"="+planted(key))
	}
	return testenv.Environ(home, append(keys, extra...)...)
}

// storedIn joins all the files in a home's data folder.
func storedIn(home string) (stored []byte) {
	_ = filepath.WalkDir(filepath.Join(home, "data"), func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path) // a folder has none
		stored = append(stored, content...)
		return nil
	})
	return stored
}

// watchedNapCat is a fake NapCat through which no secret may be sent.
func watchedNapCat(t *testing.T) *onebottest.NapCat {
	napcat := onebottest.New(t)
	t.Cleanup(func() { noSecret(t, "QQ", fmt.Sprint(napcat.Sent())) })
	return napcat
}

// watchedLog passes a program's output to the test's log, and fails the test at a secret.
type watchedLog struct{ t *testing.T }

func (w watchedLog) Write(p []byte) (int, error) {
	noSecret(w.t, "the log", p)
	return w.t.Output().Write(p)
}
