package onebottest

import (
	"net"
	"time"

	"magpie/internal/onebot"
)

// Transport is a way to connect.
type Transport string

// The ways in which events and actions both get through.
const (
	Forward Transport = "forward"
	Reverse Transport = "reverse"
	HTTP    Transport = "http" // with posted events
)

// Transports lists them all.
func Transports() []Transport { return []Transport{Forward, Reverse, HTTP} }

// Options readies the fake for a transport and returns the options of a client for it.
func (n *NapCat) Options(transport Transport) onebot.Options {
	opts := onebot.Options{Token: Token, ListenToken: Token, Account: Bot, Timeout: 30 * time.Second}
	if transport == Forward {
		opts.URL = n.WSURL()
		return opts
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		n.t.Fatalf("find a free port: %v", err)
	}
	opts.Listen = listener.Addr().String()
	_ = listener.Close()
	if transport == Reverse {
		n.Dial("ws://"+opts.Listen+"/ws", Token)
		return opts
	}
	opts.URL = n.HTTPURL()
	n.PostTo("http://" + opts.Listen)
	return opts
}
