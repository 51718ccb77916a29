package console

import (
	"cmp"
	"strconv"

	"golang.org/x/text/width"

	"magpie/internal/bridge"
	"magpie/internal/inbox"
	"magpie/internal/onebot"
	"magpie/internal/tool"
)

const (
	messagesPerPage = 20
	sendersVariable = "QQ_ALLOWED_SENDERS"
)

type qqPage struct {
	place
	Link    part
	Off     bool
	File    string
	Summary inbox.Summary
	// OwnAgent is set if magpie itself holds the inbox.
	OwnAgent bool
	Queued   int64

	Messages   []message
	Older      string
	Unanswered []unanswered

	Senders []int64
	// SendersFixed is set if a variable gives them, which an edit of the config would not change.
	SendersFixed bool
	Access       bridge.Access
}

type message struct {
	inbox.Message
	Fate health
}

type unanswered struct {
	bridge.Unanswered
	Where onebot.Chat
	Why   health
	// Allowable is set for a group that the owner could allow from here.
	Allowable bool
}

func (c *Console) qqPart(v *visit) (part, error) {
	status, err := c.QQ().Status(v.Context())
	p := part{Icon: "qq", Name: "QQ", Link: "qq", health: v.linkHealth(status.State)}
	if p.Cause = c.Redact(status.Detail); status.Account != 0 {
		p.Detail = cmp.Or(status.Nickname, "QQ") + " · " + status.Account.String()
	}
	return p, err
}

// linkHealth gives a fix only in Chinese: in English the link's own words already say it.
func (l language) linkHealth(state onebot.State) health {
	switch state {
	case onebot.Online:
		return health{Tone: good, State: l.say("Online", "在线")}
	case bridge.Off:
		return health{Tone: quiet, State: l.say("Not set up", "未配置"), Fix: l.say("Link an account through NapCat.", "通过 NapCat 接入 QQ 账号。")}
	case onebot.Unreachable:
		return health{Tone: bad, State: l.say("Unreachable", "连不上 NapCat"), Fix: l.say("", "请确认 NapCat 正在运行，且 qq.url 与它的网络配置一致。")}
	case onebot.TokenRefused:
		return health{Tone: bad, State: l.say("Token refused", "令牌不对"), Fix: l.say("", "请把 qq.token 设为 NapCat 网络配置里的 Token。")}
	case onebot.WrongAccount:
		return health{Tone: bad, State: l.say("Wrong account", "账号不符"), Fix: l.say("", "请在 NapCat 中换号登录，或修改 qq.bot。")}
	case onebot.LoggedOut:
		return health{Tone: bad, State: l.say("Logged out", "账号已掉线"), Fix: l.say("", "请在 NapCat 中重新扫码登录。")}
	}
	return health{Tone: warn, State: l.say("Connecting", "连接中")}
}

// fate words what became of a message: a [bridge.Reason] or an [inbox.State].
func (l language) fate(reason bridge.Reason) health {
	words, known := map[bridge.Reason]struct {
		tone        tone
		en, zh, fix string
	}{
		bridge.Reason(inbox.Answered):  {good, "Answered", "已回复", ""},
		bridge.Reason(inbox.Waiting):   {warn, "Waiting", "等待处理", "还没有智能体来取。请让客户端调用 qq_wait_inbox，或把 agent.kind 设为 builtin。"},
		bridge.Reason(inbox.Delivered): {warn, "In hand", "处理中", "智能体已取走，还没有回复。"},
		bridge.Reason(inbox.NoReply):   {quiet, "No reply", "未回复", "智能体处理了，但没有回复。"},
		bridge.Reason(inbox.Recalled):  {quiet, "Recalled", "已撤回", "对方撤回了消息。"},
		bridge.Reason(inbox.Empty):     {quiet, "Empty", "空消息", "消息没有内容。"},
		bridge.Stranger:                {quiet, "Not an allowed sender", "不在私聊白名单", "只有白名单里的 QQ 号才能私聊。"},
		bridge.FriendRequest:           {quiet, "Friend request", "好友申请", "magpie 不处理好友申请，请在 QQ 里自行处理。"},
		bridge.GroupNotAllowed:         {quiet, "Not an allowed group", "不在群白名单", "允许这个群之后，@机器人就会得到回复。"},
		bridge.InvitationIgnored:       {quiet, "Invitation ignored", "已忽略入群邀请", ""},
		bridge.NotMentioned:            {quiet, "Not mentioned", "没有 @机器人", "群里只回复 @机器人的消息。"},
		bridge.RateLimited:             {warn, "Rate limited", "提问太频繁", "可调高 qq.member_rate 或 qq.group_rate。"},
		bridge.NoModel:                 {bad, "No model", "没有配置模型", "请设置 llm.base_url、llm.api_key 和 llm.model。"},
		bridge.ModelFailed:             {bad, "The model failed", "模型请求失败", ""},
		bridge.Overloaded:              {warn, "Overloaded", "排队已满", "同时提问的人太多。"},
		bridge.Interrupted:             {warn, "Interrupted", "被中断", "回复途中 magpie 停止了。"},
		bridge.Missed:                  {warn, "Missed", "断线期间错过", "被 @ 时连接已断开，事后不再补答。"},
		"send_failed":                  {bad, "Sending failed", "发送失败", ""},
		"send_unknown":                 {warn, "Sending unconfirmed", "发送结果未知", "QQ 没有确认送达。为避免重复，不会重发。"},
	}[reason]
	if !known {
		return health{Tone: quiet, State: string(reason)}
	}
	return health{Tone: words.tone, State: l.say(words.en, words.zh), Fix: l.say("", words.fix)}
}

func (c *Console) qq(v *visit) (err error) {
	ctx, cfg, qq := v.Context(), c.Config(), c.QQ()
	p := qqPage{place: v.place(), Off: !cfg.QQ.Enabled(), File: c.configFile(), Senders: cfg.QQ.AllowedSenders, SendersFixed: cfg.Getenv(sendersVariable) != ""}
	if p.Link, err = c.qqPart(v); err != nil {
		return err
	}
	if p.Summary, err = qq.Inbox.Summary(ctx); err != nil {
		return err
	}
	p.OwnAgent = p.Summary.Holder == inbox.OwnAgent
	if p.Queued, err = qq.Queued(ctx); err != nil {
		return err
	}
	if p.Access, err = qq.Access(ctx); err != nil {
		return err
	}
	entries, err := qq.Inbox.List(ctx, v.number("before"), messagesPerPage+1)
	if err != nil {
		return err
	}
	if len(entries) > messagesPerPage {
		entries = entries[:messagesPerPage]
		p.Older = p.With("before", strconv.FormatInt(entries[messagesPerPage-1].ID, 10))
	}
	for _, e := range entries {
		p.Messages = append(p.Messages, message{e.Message, v.fate(bridge.Reason(e.State))})
	}
	missed, err := qq.Unanswered(ctx, messagesPerPage)
	if err != nil {
		return err
	}
	for _, m := range missed {
		u := unanswered{Unanswered: m, Where: onebot.ParseChat(m.Chat), Why: v.fate(m.Reason)}
		u.Why.Fix = cmp.Or(u.Why.Fix, c.Redact(m.Detail))
		u.Allowable = m.Reason == bridge.GroupNotAllowed && !p.Access.Fixed && !p.Access.Allows(u.Where)
		p.Unanswered = append(p.Unanswered, u)
	}
	return v.page("qq", p)
}

func (v *visit) qqNumber() (int64, error) {
	id, err := strconv.ParseInt(width.Narrow.String(v.field("number")), 10, 64)
	if err != nil || id < 1 || id > 1e15 {
		return 0, tool.Errorf(tool.Invalid, "%s", v.say("Give one number, in digits.", "请填写一个号码，只能是数字。"))
	}
	return id, nil
}

func (c *Console) allowSender(v *visit) error {
	id, err := v.qqNumber()
	if err != nil {
		return err
	}
	if c.Config().Getenv(sendersVariable) != "" {
		return tool.Errorf(tool.Conflict, v.say("%s gives this list; change it there.", "这份名单来自环境变量 %s，请在那里修改。"), sendersVariable)
	}
	if err := c.Editor.AllowSender(v.Context(), id, v.field("allow") != ""); err != nil {
		return err
	}
	return v.done("Saved.", "已保存。")
}

func (c *Console) allowGroup(v *visit) error {
	id, err := v.qqNumber()
	if err == nil {
		_, err = use[any](v, "qq_allow_group", map[string]any{"group_id": id, "enable": v.field("allow") != ""})
	}
	if err != nil {
		return err
	}
	return v.done("Saved.", "已保存。")
}
