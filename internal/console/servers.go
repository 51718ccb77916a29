package console

import (
	"cmp"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"magpie/internal/config"
	"magpie/internal/gateway"
	"magpie/internal/tool"
)

// server is an upstream as it is shown.
type server struct {
	health
	Name, Title string
	Disabled    bool
	// Target is only the program or the host, since arguments and paths may hold keys.
	Target, Transport, Protocol string
	Since                       time.Time
	Tools, Stderr, Notes        []string
}

// FirstTools is as many as fit a card.
func (s server) FirstTools() []string { return s.Tools[:min(len(s.Tools), 8)] }

func (c *Console) listServers(v *visit) (servers []server) {
	statuses := map[string]gateway.Status{}
	for _, status := range c.Gateway().Status() {
		statuses[status.Name] = status
	}
	for _, entry := range c.Config().MCPServers {
		status := statuses[entry.Name]
		s := server{
			health: v.serverHealth(entry, status), Name: entry.Name, Title: cmp.Or(entry.Title, entry.Name), Disabled: entry.Disabled,
			Target: filepath.Base(entry.Command), Transport: cmp.Or(status.Transport, entry.Transport), Protocol: status.Protocol,
			Since: status.Since, Tools: status.Tools, Stderr: status.Stderr, Notes: status.Notes,
		}
		if address, err := url.Parse(entry.URL); err == nil && entry.Command == "" {
			s.Target = address.Host
		}
		servers = append(servers, s)
	}
	return servers
}

func (l language) serverHealth(entry config.MCPServer, status gateway.Status) health {
	switch {
	case entry.Disabled:
		return health{Tone: quiet, State: l.say("Off", "已停用")}
	case status.State == gateway.Connected:
		return health{Tone: good, State: l.say("Connected", "已连接")}
	case status.Cause == "":
		return health{Tone: warn, State: l.say("Connecting", "连接中")}
	case entry.Command != "":
		return health{bad, l.say("Failed", "启动失败"), status.Cause, l.say(
			"Check that the program is installed, and read its output. magpie keeps trying.", "请确认程序已安装，并查看它的输出。magpie 会自动重试。")}
	}
	return health{bad, l.say("Failed", "连接失败"), status.Cause, l.say(
		"Check the address and the key. magpie keeps trying.", "请检查地址和密钥。magpie 会自动重试。")}
}

func (c *Console) servers(v *visit) error {
	return v.page("servers", struct {
		Servers []server
		File    string
	}{c.listServers(v), c.configFile()})
}

func (c *Console) configFile() string {
	cfg := c.Config()
	return cmp.Or(cfg.File, filepath.Join(cfg.Dir, "config.yaml"))
}

func (c *Console) addServers(v *visit) error {
	added, err := c.Editor.AddServers(v.Context(), v.Form.Get("entry"), v.field("name"))
	names := strings.Join(added, v.say(", ", "、"))
	switch {
	case err == nil:
		return v.done("Added %s.", "已添加 %s。", names)
	case len(added) > 0:
		return tool.Errorf(tool.Invalid, "%s\n%w", v.sayf("Added %s, but not these:", "已添加 %s，但以下几项没有添加：", names), err)
	}
	return tool.Errorf(tool.Invalid, "%w", err)
}

func (c *Console) switchServer(v *visit) error {
	name, on := v.Form.Get("name"), v.field("on") != ""
	if err := c.Editor.SwitchServer(v.Context(), name, on); err != nil {
		return err
	}
	if on {
		return v.done("Switched %s on.", "已启用 %s。", name)
	}
	return v.done("Switched %s off.", "已停用 %s。", name)
}

func (c *Console) restartServer(v *visit) error {
	if err := c.Gateway().Restart(v.Form.Get("name")); err != nil {
		return err
	}
	return v.done("Restarting %s.", "正在重启 %s。", v.Form.Get("name"))
}

func (c *Console) removeServer(v *visit) error {
	if err := c.Editor.RemoveServer(v.Context(), v.Form.Get("name")); err != nil {
		return err
	}
	return v.done("Removed %s.", "已移除 %s。", v.Form.Get("name"))
}

// revealServer shows what an upstream is started or called with, keys included.
func (c *Console) revealServer(v *visit) error {
	s, found := c.Config().MCPServers.Find(v.Form.Get("name"))
	if !found {
		return tool.Errorf(tool.NotFound, "%s", v.say("That server has been removed.", "这个服务器已被移除。"))
	}
	entry, err := tool.Marshal(struct {
		Command string            `json:"command,omitempty"`
		Args    []string          `json:"args,omitempty"`
		Env     map[string]string `json:"env,omitempty"`
		URL     string            `json:"url,omitempty"`
		Headers map[string]string `json:"headers,omitempty"`
	}{s.Command, s.Args, s.Env, s.URL, s.Headers})
	if err != nil {
		return err
	}
	return v.fragment("excerpt", readable(string(entry)))
}
