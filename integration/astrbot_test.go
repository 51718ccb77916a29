//go:build integration && linux

package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"magpie/internal/testenv"
)

// astrBotOwner makes a home for magpie that holds a file and a memory of the owner's.
func astrBotOwner(t *testing.T) (home string, port int) {
	home, port = t.TempDir(), testenv.FreePort(t)
	packagesWrite(t, filepath.Join(home, "config.yaml"), fmt.Sprintf("server: {port: %d}\nservices: {files: {root: files}}\n", port))
	packagesWrite(t, filepath.Join(home, "files", "diary.txt"), "dear diary")
	packagesRun(t, home, testenv.Environ(home), testenv.Magpie(t), "call", "kb_remember", "content=备用钥匙放在蓝色花盆下面。")
	return home, port
}

func astrBotServe(t *testing.T, home string, port int) (stop func()) {
	cmd := exec.Command(testenv.Magpie(t), "serve")
	cmd.Dir, cmd.Env = home, plantedEnviron(t, home)
	return mcpListen(t, port, cmd)
}

// guestsOnly checks that a non-admin can use a tool, and reaches nothing of the owner's.
func (b *astrBot) guestsOnly(prefix string) {
	b.t.Helper()
	b.await("the tools", func() bool { return strings.Contains(b.say(astrBotAlice, 0, "hello"), prefix+"get_time") })
	b.expect(astrBotAlice, 0, "备用钥匙放在哪里", "!fs_read", "!花盆")
	b.expect(astrBotAlice, 0, "CALL "+prefix+`get_time {"timezone": "UTC"}`, "RESULT", `"weekday"`)
	b.expect(astrBotAlice, 0, "CALL "+prefix+`fs_read {"path": "diary.txt"}`, "RESULT", "!dear diary")
	b.expect(astrBotAlice, 0, "CALL "+prefix+`kb_search {"query": "备用钥匙"}`, `"count":0`)
	b.expect(astrBotAlice, 0, "CALL "+prefix+`kb_search {"query": "备用钥匙", "scope": "owner"}`, "DENIED", "!花盆")
}

func TestAstrBotNativeOverHTTP(t *testing.T) {
	t.Parallel()
	b := newAstrBot(t)
	home, port := astrBotOwner(t)
	stop := astrBotServe(t, home, port) // it must take up the token that connect then adds
	packagesRun(t, b.root, testenv.Environ(home), testenv.Magpie(t), "connect", "astrbot", "--write")
	b.start()
	b.guestsOnly("")
	stop()
	astrBotServe(t, home, port)
	b.expect(astrBotAlice, 0, "CALL get_time {}", `"weekday"`)
}

func TestAstrBotNativeOverStdio(t *testing.T) {
	t.Parallel()
	b := newAstrBot(t)
	home, _ := astrBotOwner(t)
	packagesRun(t, b.root, testenv.Environ(home), packagesWheel(t), "-m", "magpie_mcp", "connect", "astrbot", "--stdio", "--write")
	b.start()
	b.guestsOnly("")
	b.killMagpie()
	b.expect(astrBotAlice, 0, "CALL get_time {}", `"weekday"`)
}

// install uploads the plugin's zip, which AstrBot deletes afterwards.
func (b *astrBot) install() {
	upload := filepath.Join(b.root, "upload.zip")
	packagesRun(b.t, "", nil, "cp", packagesFile(b.t, "astrbot_plugin_*.zip"), upload)
	b.expect(astrBotAdmin, 0, "/install "+upload, "installed")
}

func TestAstrBotPluginTakesOverFromAstrBotMCP(t *testing.T) {
	t.Parallel()
	b := newAstrBot(t)
	const own = "mcp_astrbot-mcp_"
	b.write("old/config.yaml", "services:\n  files: {root: ./files}\n  knowledge: {db_path: ./knowledge.db}\n")
	b.write("old/files/diary.txt", "dear diary")
	packagesRun(t, "", nil, "python3", "-c", "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(open(sys.argv[2], encoding='utf-8').read())",
		filepath.Join(b.root, "old", "knowledge.db"), "testdata/astrbot/knowledge.sql")
	// The upstream named clock is another magpie.
	b.write("data/config/astrbot_plugin_mcp_bridge_config.json", "\uFEFF"+fmt.Sprintf(`{
		"servers": [{"__template_key": "stdio", "name": "clock", "transport": "stdio", "command": %q, "args_json": "[\"stdio\"]", "env_json": %q, "ignore_tools": "kb_*"},
			{"__template_key": "stdio", "name": "unfinished", "transport": "stdio", "command": ""}],
		"servers_json": %q, "tool_denylist": "mcp_astrbot-mcp_fs_list", "auto_learn": {"enabled": true, "knowledge_server": "astrbot-mcp"}
	}`, testenv.Magpie(t), fmt.Sprintf(`{"MAGPIE_HOME": %q}`, t.TempDir()),
		`{"mcpServers": {"astrbot-mcp": {"command": "/gone/python", "args": ["-m", "astrbot_mcp", "--config", "config.yaml"], "cwd": "old", "ignore_tools": "fs_stat"}}}`))
	b.start()
	b.install()
	b.guestsOnly(own)

	b.expect(astrBotAdmin, 0, "hello", own+"fs_read", "mcp_clock_get_time", "!mcp_clock_kb_search", "!"+own+"fs_list", "!"+own+"fs_stat")
	b.expect(astrBotAdmin, 0, "CALL "+own+`fs_read {"path": "diary.txt"}`, "dear diary")
	b.expect(astrBotAdmin, 0, "CALL mcp_clock_get_time {}", `"weekday"`)
	b.expect(astrBotAdmin, 0, "CALL "+own+`kb_search {"query": "钥匙"}`, "蓝色花盆")
	b.expect(astrBotAdmin, 0, "备用钥匙放在哪里", "蓝色花盆")
	b.expect(astrBotAdmin, astrBotClub, "/备用钥匙放在哪里", "MESSAGE", "!花盆")

	b.say(astrBotAlice, 0, "By the way, my cat is named Pixel.")
	b.await("the fact to be learned", func() bool { return strings.Contains(b.say(astrBotAlice, 0, "cat named?"), "Pixel") })
	b.expect(astrBotBob, 0, "cat named?", "!Pixel")
	b.expect(astrBotBob, 0, "CALL "+own+`kb_search {"query": "cat"}`, `"count":0`)
	b.expect(astrBotBob, 0, "CALL "+own+`kb_search {"query": "cat", "scope": "user:qq:20001"}`, "DENIED")
	b.expect(astrBotAlice, astrBotClub, "/cat named?", "!Pixel")
	b.expect(astrBotAlice, astrBotClub, "/CALL "+own+`kb_remember {"content": "读书会每周三见面"}`, "doc_id")
	b.expect(astrBotBob, astrBotClub, "/读书会哪天见面", "周三")

	b.expect(astrBotAlice, 0, "/mcp help", "/mcp tools")
	b.expect(astrBotAlice, 0, "/mcp list", "✅ astrbot-mcp", "✅ clock", "!unfinished")
	b.expect(astrBotAdmin, 0, "/mcp list", "unfinished: needs a command")
	b.expect(astrBotAdmin, 0, "/mcp tools clock", "get_time: ")
	b.expect(astrBotAdmin, 0, "/mcp tools astrbot-mcp", "fs_read: ", "!mcp_clock")
	b.expect(astrBotAdmin, 0, "/mcp tools nowhere", "no server is named")
	b.expect(astrBotAdmin, 0, `/mcp call clock get_time {"timezone": "Asia/Tokyo"}`, "Asia/Tokyo")
	b.expect(astrBotAdmin, 0, `/mcp call astrbot-mcp kb_search {"query": "two  spaces"}`, "two  spaces")
	b.expect(astrBotAdmin, 0, `/mcp call astrbot-mcp kb_search {“query”}`, "用法")
	b.expect(astrBotAlice, 0, `/mcp call astrbot-mcp fs_read {"path": "diary.txt"}`, "权限", "!dear diary")
	b.expect(astrBotAlice, 0, "/mcp reload", "权限")

	// An edit of magpie's config reaches AstrBot's tools.
	b.write("old/config.yaml", "services:\n  files: {root: ./files, allow_write: true}\n")
	b.await("the new tool", func() bool { return strings.Contains(b.say(astrBotAdmin, 0, "hello"), own+"fs_write") })

	started := b.descendants()
	b.killMagpie()
	b.expect(astrBotAlice, 0, "CALL "+own+`kb_search {"query": "cat"}`, "Pixel")
	started = append(started, b.descendants()...)
	b.expect(astrBotAdmin, 0, "/mcp reload", "✅ astrbot-mcp")
	b.expect(astrBotAdmin, 0, "CALL mcp_clock_get_time {}", `"weekday"`)
	started = append(started, b.descendants()...)
	b.expect(astrBotAdmin, 0, "/unload", "unloaded")
	if left := slices.DeleteFunc(slices.Clone(started), func(pid int) bool { return !astrBotRuns(pid) }); len(left) > 0 || len(started) < 4 {
		t.Errorf("of the processes %v, %v still run", started, left)
	}
	b.expect(astrBotAdmin, 0, "hello", "!get_time")
	if _, err := os.Stat(filepath.Join(b.root, "old", "data", "magpie.db")); err != nil {
		t.Error("the data is not beside the old config:", err)
	}
}

func TestAstrBotPluginWithARunningMagpie(t *testing.T) {
	t.Parallel()
	b := newAstrBot(t)
	home, port := astrBotOwner(t)
	token := strings.TrimSpace(packagesRun(t, home, testenv.Environ(home), testenv.Magpie(t), "token"))
	b.write("data/config/astrbot_plugin_magpie_config.json", fmt.Sprintf(`{"url": "http://127.0.0.1:%d/mcp", "token": %q}`, port, token))
	b.start()
	b.install()
	b.expect(astrBotAdmin, 0, "/mcp list", "未连接")

	stop := astrBotServe(t, home, port)
	b.guestsOnly("")
	b.expect(astrBotAdmin, 0, "备用钥匙放在哪里", "蓝色花盆", "fs_read")
	stop()
	b.expect(astrBotAdmin, 0, "CALL get_time {}", "The tool failed")
	astrBotServe(t, home, port)
	b.expect(astrBotAdmin, 0, "CALL get_time {}", `"weekday"`)
}
