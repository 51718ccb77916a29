//go:build integration

package integration

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"magpie/internal/onebot/onebottest"
	"magpie/internal/testenv"
)

// qqSession connects the SDK's client and checks that the names are listed.
func qqSession(t *testing.T, transport mcp.Transport, names string) (call func(name string, args map[string]any, want string)) {
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close() })
	listed, err := session.ListTools(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	for name := range strings.FieldsSeq(names) {
		if !slices.ContainsFunc(listed.Tools, func(tool *mcp.Tool) bool { return tool.Name == name }) {
			t.Errorf("%s is not listed", name)
		}
	}
	return func(name string, args map[string]any, want string) {
		t.Helper()
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: args})
		if err != nil {
			t.Fatal(err)
		}
		if text := result.Content[0].(*mcp.TextContent).Text; !strings.Contains(text, want) {
			t.Errorf("%s gave %s, want %s in it", name, text, want)
		}
	}
}

func TestQQOnebotMCPVariablesAlone(t *testing.T) {
	t.Parallel()
	w := &qqWorld{NapCat: watchedNapCat(t), t: t, home: t.TempDir()}
	w.env = []string{"QQ_BOT=1000000001", "QQ_ALLOWED_SENDERS=1000000002", "ONEBOT_WS_URL=" + w.WSURL() + "/?access_token=" + onebottest.Token}
	call := qqSession(t, &mcp.CommandTransport{Command: w.command()}, "qq_attach qq_detach qq_wait_inbox qq_poll_inbox qq_send qq_status qq_get_agent_profile")
	if w.Links() > 0 {
		t.Error("it connected before there was any need")
	}
	call("qq_attach", nil, `"state":"online"`)
	w.Say(onebottest.Owner, "你好")
	call("qq_wait_inbox", nil, "你好")
	call("qq_send", map[string]any{"message": "在"}, `"status":"sent"`)
	call("qq_detach", nil, `{"ok":true,"data":{"detached":true}}`)
}

func TestQQMCPServerVariablesAlone(t *testing.T) {
	t.Parallel()
	w, port := &qqWorld{NapCat: watchedNapCat(t), t: t, home: t.TempDir()}, fmt.Sprint(testenv.FreePort(t))
	w.env = []string{"QQ_MCP_ACCESS_TOKEN=their-token", "NAPCAT_BASE_URL=" + w.HTTPURL(), "NAPCAT_ACCESS_TOKEN=" + onebottest.Token, "QQ_MCP_PORT=" + port}
	w.launch(w.command())
	onebottest.Await(t, "the port", func() bool {
		response, err := http.Get("http://127.0.0.1:" + port + "/health")
		return err == nil && response.Body.Close() == nil
	})
	call := qqSession(t, &mcp.StreamableClientTransport{Endpoint: "http://127.0.0.1:" + port + "/mcp?token=their-token"},
		`qq_get_bot_status qq_list_groups qq_list_friends qq_get_group_members qq_get_group_messages qq_get_private_messages
		qq_get_incoming_messages qq_send_group_message qq_send_private_message`)
	call("qq_get_bot_status", nil, `"online":true`)
	call("qq_send_group_message", map[string]any{"group_id": "700000002", "message": "[CQ:at,qq=3000000003] 你好"}, `"ok":true`)
	call("qq_get_group_messages", map[string]any{"group_id": 700000002}, "@3000000003 你好")
	call("qq_set_group_ban", nil, "qq.allow_moderation")
}

const qqIndependentClient = `
import { NCWebsocket, Structs } from "node-napcat-ts";
const [baseUrl, accessToken, expected] = process.argv.slice(1);
const open = (accessToken) => new NCWebsocket({ baseUrl, accessToken, reconnection: { enable: false } });

const refused = open("wrong");
const errno = new Promise((resolve) => refused.on("socket.error", (e) => e.info && resolve(e.info.errno)));
refused.connect().catch(() => {});
console.log("wrong token", await errno);

const napcat = open(accessToken), counts = {};
let left = Number(expected);
const heard = new Promise((resolve) => {
  for (const kind of ["message", "message_sent", "notice", "request", "meta_event"]) {
    counts[kind] = 0;
    napcat.on(kind, () => { counts[kind]++; if (--left == 0) resolve(); });
  }
});
await napcat.connect();
const { message_id } = await napcat.send_private_msg({ user_id: 42, message: [Structs.text("hi")] });
console.log("get_msg", (await napcat.get_msg({ message_id })).raw_message);
console.log("history", (await napcat.get_friend_msg_history({ user_id: 42 })).messages.length);
console.log("unknown action", await napcat.send("nonsense", {}).catch((e) => e.retcode));
console.log("account", (await napcat.get_login_info()).user_id);
await heard;
console.log(JSON.stringify(counts));
process.exit(0);
`

func TestQQFakeSuitsAnIndependentClient(t *testing.T) {
	t.Parallel()
	samples, err := os.ReadFile(testenv.Sample(t, "onebot/events.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	napcat := watchedNapCat(t)
	napcat.Handle("get_login_info", func(_ onebottest.Call, normal func() (any, error)) (any, error) {
		for _, line := range slices.Collect(strings.Lines(string(samples)))[1:] { // the fake has sent its own first line
			napcat.Emit(line)
		}
		return normal()
	})
	dir := testenv.Program(t, "napcat-client")
	node := exec.CommandContext(t.Context(), "node", "--input-type=module", "-e", qqIndependentClient, napcat.WSURL(), onebottest.Token, "37")
	node.Dir, node.Env = dir, testenv.Environ(t.TempDir())
	out, err := node.CombinedOutput()
	want := `wrong token 1403
get_msg hi
history 1
unknown action 1404
account 1000000001
{"message":21,"message_sent":2,"notice":8,"request":3,"meta_event":3}
`
	if string(out) != want || err != nil {
		t.Errorf("got %v\n%s", err, out)
	}
}
