//go:build integration

package integration

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"magpie/internal/testenv"
)

// proofRepeat is an endless run of one byte.
type proofRepeat byte

func (r proofRepeat) Read(p []byte) (int, error) {
	return copy(p, bytes.Repeat([]byte{byte(r)}, len(p))), nil
}

func proofZipBomb(h proofHome) string {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	part, err := archive.Create("word/document.xml")
	h.check(err)
	_, err = io.CopyN(part, proofRepeat(' '), 64<<20)
	h.check(err)
	h.check(archive.Close())
	return packed.String()
}

// The caps are on processor time and on memory that can be written, which a busy machine does not change.
func TestProofInputPastALimitIsRefusedCheaply(t *testing.T) {
	t.Parallel()
	const caps = `ulimit -t 10 && ulimit -d 786432 && exec "$0" "$@"`
	h := proofNewHome(t, testenv.Magpie(t), proofWritable)
	aliases := []byte("llm:\n  extra:\n    a0: &a0 [x]\n")
	for n := range 40 {
		aliases = fmt.Appendf(aliases, "    a%d: &a%[1]d [*a%d, *a%[2]d]\n", n+1, n)
	}
	for name, content := range map[string]string{
		"aliases.yaml": string(aliases),
		"deep.yaml":    "llm: " + strings.Repeat("[", 2<<20),
		"deep.json":    `{"llm":` + strings.Repeat("[", 2<<20) + strings.Repeat("]", 1<<20) + "}",
		"doubling.env": "A=0123456789\n" + strings.Repeat("A=${A}${A}\n", 60),
		"deep.html":    strings.Repeat("<div>", 500_000) + "text",
		"bomb.docx":    proofZipBomb(h),
		"deep.jsonl":   `{"text":"a","more":` + strings.Repeat("[", 4<<20),
		"huge.txt":     "text",
	} {
		h.check(os.WriteFile(filepath.Join(h.dir, name), []byte(content), 0o600))
	}
	h.check(os.Truncate(filepath.Join(h.dir, "huge.txt"), 4<<30))
	h.run("call", "sqlite_execute", "database=d", "sql=CREATE TABLE t (a)")

	ping := `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	call := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_time","arguments":{"timezone":`
	for _, c := range []struct {
		args  string
		input io.Reader
		want  string
	}{
		{"--check-config|--config|huge.txt", nil, "4 MiB"},
		{"--check-config|--config|aliases.yaml", nil, "200000 values"},
		{"--check-config|--config|deep.yaml", nil, "max depth"},
		{"--check-config|--config|deep.json", nil, "nested more than 100 deep"},
		{"--check-config|--env-file|doubling.env", nil, "4 MiB"},
		{"kb|add|huge.txt", nil, "larger than the limit"},
		{"kb|add|deep.html", nil, "512"},
		{"kb|add|bomb.docx", nil, "unpack"},
		{"kb|import|deep.jsonl", nil, "max depth"},
		{"init|--from|cursor=huge.txt", nil, "larger than the limit"},
		{"init|--from|cursor=deep.json", nil, "nested more than 100 deep"},
		{"connect|cursor|--write|--file|deep.json", nil, "nested more than 100 deep"},
		{"call|sqlite_query|database=d|sql=SELECT zeroblob(900000000)", nil, "32 MiB"},
		{"stdio", io.MultiReader(strings.NewReader(call+`"`), io.LimitReader(proofRepeat('a'), 1<<30), strings.NewReader("\"}}}\n")), "longer than the limit"},
		{"stdio", strings.NewReader(call + strings.Repeat("[", 8<<20) + "\n"), "max depth"},
		{"stdio", strings.NewReader("[" + strings.Repeat(ping+",", 500_000) + ping + "]\n"), "at most 100"},
	} {
		cmd := h.command(strings.Split(c.args, "|")...)
		cmd.Path, cmd.Args, cmd.Stdin = "/bin/sh", append([]string{"sh", "-c", caps}, cmd.Args...), c.input
		out, _ := cmd.CombinedOutput()
		if state := cmd.ProcessState; !state.Exited() || bytes.Contains(out, []byte("goroutine ")) || !bytes.Contains(out, []byte(c.want)) {
			t.Errorf("%s: %v, and no %q in: %.300s", c.args, state, c.want, out)
		}
	}
}
