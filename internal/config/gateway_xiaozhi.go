package config

import (
	"magpie/internal/secret"
	"magpie/internal/tool"
)

// Xiaozhi is the link to a xiaozhi voice assistant, which `magpie serve` dials.
type Xiaozhi struct {
	Endpoint       secret.String `key:"endpoint" fill:"MCP_ENDPOINT" doc:"The ws:// or wss:// address (MCP 接入点) that xiaozhi's console shows."`
	As             string        `key:"as" default:"xiaozhi" doc:"A name in server.tokens, or owner. A name that is not there has guest rights."`
	MaxResultBytes int           `key:"max_result_bytes" default:"8192" range:"512,16777216" doc:"Longer answers are cut."`
}

// XiaozhiCaller returns the rights of whoever speaks to xiaozhi.
func (c *Config) XiaozhiCaller() tool.Caller {
	const via = "xiaozhi"
	as := c.Gateway.Xiaozhi.As
	if as == "owner" {
		return tool.Owner(via)
	}
	if caller, ok := c.Server.Caller(as, via); ok {
		return caller
	}
	guest := tool.Guest(as, via)
	guest.Rate = 600
	return guest
}

func (x *Xiaozhi) finish(l *loader) {
	const key = "gateway.xiaozhi.endpoint"
	switch {
	case x.Endpoint == "" || hasScheme(x.Endpoint.Reveal(), "ws", "wss"):
	case l.origin[key] == "$MCP_ENDPOINT": // other programs use that name too
		x.Endpoint = ""
	default:
		l.fail(key, "must start with ws:// or wss://")
	}
}
