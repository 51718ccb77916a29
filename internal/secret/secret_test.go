package secret_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"magpie/internal/secret"
)

func TestSecretsDoNotPrint(t *testing.T) {
	holder := struct{ Key secret.String }{"hunter2"}
	encoded, _ := json.Marshal(holder)
	if out := fmt.Sprintf("%v %+v %#v %q %s", holder, holder, holder, holder.Key, encoded); strings.Contains(out, "hunter2") {
		t.Error(out)
	}
}

func TestRedact(t *testing.T) {
	var r secret.Redactor
	r.Add("hunter2", "hunter2-long", "a/b c+d", "ab", "")
	if got := r.Redact("hunter2-long, hunter2, ?k=a%2Fb+c%2Bd, about"); got != "***, ***, ?k=***, about" {
		t.Error(got)
	}
}
