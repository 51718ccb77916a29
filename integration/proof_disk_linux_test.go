//go:build integration

package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"magpie/internal/onebot/onebottest"
	"magpie/internal/testenv"
)

const proofWritable = `
server: {auth_token: owner-token}
services: {files: {allow_write: true}, sqlite: {allow_write: true}, calendar: {enabled: true}}
`

// proofDisk is a home whose data folder is a small disk in memory.
type proofDisk struct {
	proofHome
	data string
}

// proofOnDisk runs the test again in namespaces of its own, where anyone may mount a disk
// that nobody else sees.
func proofOnDisk(t *testing.T, config string, test func(proofDisk)) {
	const variable = "MAGPIE_TEST_BINARY"
	if binary := os.Getenv(variable); binary != "" {
		home := proofNewHome(t, binary, config)
		d := proofDisk{home, filepath.Join(home.dir, "data")}
		d.check(os.Mkdir(d.data, 0o700))
		if err := syscall.Mount("tmpfs", d.data, "tmpfs", 0, "size=16m"); err != nil {
			t.Skipf("this system lets no test mount a disk: %v", err)
		}
		t.Cleanup(func() { d.check(syscall.Unmount(d.data, syscall.MNT_DETACH)) })
		test(d)
		return
	}
	t.Parallel()
	again := exec.Command(os.Args[0], "-test.v", "-test.timeout=5m", "-test.run=^"+t.Name()+"$")
	again.Env = append(os.Environ(), variable+"="+testenv.Magpie(t))
	again.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	switch out, err := again.CombinedOutput(); {
	case again.Process == nil || err == nil && strings.Contains(string(out), "--- SKIP"):
		t.Skipf("no private mounts here: %v\n%s", err, out)
	case err != nil:
		t.Fatalf("%s", out)
	}
}

// fill leaves spare bytes on the disk.
func (d proofDisk) fill(spare int) (free func()) {
	var disk syscall.Statfs_t
	d.check(syscall.Statfs(d.data, &disk))
	filler := filepath.Join(d.data, "filler")
	_ = os.WriteFile(filler, make([]byte, int(disk.Bavail)*int(disk.Bsize)-spare), 0o600) // magpie may have taken some meanwhile
	return func() { d.check(os.Remove(filler)) }
}

// proofWrite stores a word in one of the places that keep things, and finds it again.
type proofWrite struct{ tool, args, reader, query string }

func proofWrites() []proofWrite {
	return []proofWrite{
		{"kb_add", `{"source":"WORD","content":"kept WORD PADDING"}`, "kb_search", `{"query":"WORD"}`},
		{"fs_write", `{"path":"log.txt","append":true,"content":"kept WORD PADDING\n"}`, "fs_search", `{"query":"WORD"}`},
		{
			"sqlite_execute", `{"database":"d","sql":"CREATE TABLE IF NOT EXISTS t (a, b); INSERT INTO t VALUES ('kept WORD', 'PADDING')"}`,
			"sqlite_query", `{"database":"d","sql":"SELECT a FROM t"}`,
		},
		{
			"calendar_add_event", `{"title":"kept WORD","start":"2030-01-01","description":"PADDING"}`,
			"calendar_list_events", `{"start":"2030-01-01","query":"WORD"}`,
		},
	}
}

func (w proofWrite) try(s proofServer, word string) (string, bool) {
	return s.call(w.tool, strings.NewReplacer("WORD", word, "PADDING", strings.Repeat("and so on ", 600)).Replace(w.args))
}

func (w proofWrite) found(s proofServer, word string) bool {
	return strings.Contains(s.must(w.reader, strings.ReplaceAll(w.query, "WORD", word), ""), "kept "+word)
}

func TestProofFullDiskLosesNothingAcknowledged(t *testing.T) {
	proofOnDisk(t, proofWritable, func(d proofDisk) {
		s, acknowledged, n := d.serve("owner-token"), map[proofWrite]map[string]bool{}, 0
		round := func() (refused int) {
			n++
			for _, w := range proofWrites() {
				word := fmt.Sprintf("w%dx", n)
				text, ok := w.try(s, word)
				if acknowledged[w] == nil {
					acknowledged[w] = map[string]bool{}
				}
				if acknowledged[w][word] = ok; !ok {
					if refused++; !strings.Contains(text, "UNAVAILABLE") || !strings.Contains(text, "space") && !strings.Contains(text, "is full") {
						t.Errorf("%s does not name the cause: %s", w.tool, text)
					}
				}
			}
			return refused
		}
		verify := func(when string) {
			for w, words := range acknowledged {
				for word, ok := range words {
					if w.found(s, word) != ok {
						t.Errorf("%s: %s answered ok=%t for %s, and %s says otherwise", when, w.tool, ok, word, w.reader)
					}
				}
			}
		}
		round()
		free := d.fill(300 << 10)
		for round() < len(proofWrites()) && n < 10 {
		}
		free()
		free = d.fill(0)
		for round() < len(proofWrites()) {
			if n > 100 {
				t.Fatal("the disk never filled")
			}
		}
		verify("while full")
		free()
		if round() > 0 {
			t.Error("writing did not recover")
		}
		verify("after space was freed")

		free = d.fill(0)
		round()
		s.stop(os.Kill)
		free()
		s = d.serve("owner-token")
		verify("after a crash on a full disk")
	})
}

func TestProofFullDiskLosesNoQQMessage(t *testing.T) {
	napcat := watchedNapCat(t)
	config := fmt.Sprintf("%sqq: {url: %q, token: %s, allowed_senders: [%d]}", proofWritable, napcat.WSURL(), onebottest.Token, onebottest.Owner)
	proofOnDisk(t, config, func(d proofDisk) {
		s := d.serve("owner-token")
		napcat.AwaitLink()
		napcat.Say(onebottest.Owner, "before")
		s.must("qq_wait_inbox", "{}", "before")
		free := d.fill(0)
		onebottest.Await(t, "the disk to fill", func() bool {
			_, ok := s.call("qq_poll_inbox", "{}")
			_, added := proofWrites()[0].try(s, "w")
			return !ok || !added
		})
		var heard string
		for n := range 5 {
			napcat.Say(onebottest.Owner, fmt.Sprint("during", n))
		}
		if text, ok := s.call("qq_wait_inbox", `{"timeout":1}`); ok {
			heard = text
		}
		free()
		napcat.Say(onebottest.Owner, "after")
		for range 6 {
			if !strings.Contains(heard, "after") {
				heard += s.must("qq_wait_inbox", `{"timeout":30}`, "")
			}
		}
		rest := heard
		for _, want := range []string{"during0", "during1", "during2", "during3", "during4", "after"} {
			var found bool
			if _, rest, found = strings.Cut(rest, want); !found {
				t.Fatalf("%s is lost or out of order: %s", want, heard)
			}
		}
	})
}

func TestProofReadOnlyDataIsExplainedAndRecovers(t *testing.T) {
	proofOnDisk(t, proofWritable, func(d proofDisk) {
		s := d.serve("owner-token")
		for _, w := range proofWrites() {
			w.try(s, "before")
		}
		s.stop(os.Interrupt)
		d.check(syscall.Mount("", d.data, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))

		if out := d.run("kb", "search", "before"); !strings.Contains(out, "read-only") || !strings.Contains(out, d.data) {
			t.Errorf("the command line does not name the cause: %s", out)
		}
		s = d.serve("owner-token")
		s.must("get_time", "{}", "weekday")
		for _, w := range proofWrites() {
			if text, ok := w.try(s, "during"); ok || strings.Contains(text, "INTERNAL") || !strings.Contains(text, "read-only") {
				t.Errorf("%s does not name the cause: %s", w.tool, text)
			}
		}

		d.check(syscall.Mount("", d.data, "", syscall.MS_REMOUNT, ""))
		for _, w := range proofWrites() {
			if text, ok := w.try(s, "after"); !ok || !w.found(s, "before") || w.found(s, "during") || !w.found(s, "after") {
				t.Errorf("%s did not recover: %s", w.tool, text)
			}
		}
	})
}
