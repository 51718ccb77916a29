package app

import (
	"context"
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"
	"time"

	"magpie/internal/config"
	"magpie/internal/mcpserver"
	"magpie/internal/store"
	"magpie/internal/xiaozhi"
)

// xiaozhiCalm gathers a burst of changes into one new connection.
const xiaozhiCalm = time.Second

// runXiaozhi dials anew whenever the endpoint, its rights or its tools change, since xiaozhi
// drops the notice of a changed list.
func (a *App) runXiaozhi(ctx context.Context) {
	if a.mode != Serve {
		return
	}
	for ctx.Err() == nil {
		a.Gateway().Settle(ctx)
		changed, cfg := a.Catalog.Changed(), a.Config()
		offered := a.Catalog.List(cfg.XiaozhiCaller())
		current := func(now *config.Config) bool {
			return now.Gateway.Xiaozhi == cfg.Gateway.Xiaozhi && reflect.DeepEqual(now.XiaozhiCaller(), cfg.XiaozhiCaller()) &&
				(cfg.Gateway.Xiaozhi.Endpoint == "" || slices.EqualFunc(offered, a.Catalog.List(cfg.XiaozhiCaller()), listedAlike))
		}
		stop := start(ctx, func(ctx context.Context) { a.holdXiaozhi(ctx, cfg) })
		for ctx.Err() == nil && current(a.Config()) {
			select {
			case <-changed:
			case <-ctx.Done():
			}
			changed = a.Catalog.Changed()
		}
		stop()
		select {
		case <-time.After(xiaozhiCalm):
		case <-ctx.Done():
		}
	}
}

// holdXiaozhi lets one replica dial, since xiaozhi closes the older of two sockets.
func (a *App) holdXiaozhi(ctx context.Context, cfg *config.Config) {
	settings := cfg.Gateway.Xiaozhi
	if settings.Endpoint == "" {
		return
	}
	link := xiaozhi.Link{
		Endpoint: settings.Endpoint, Caller: cfg.XiaozhiCaller(), MaxResultBytes: settings.MaxResultBytes,
		Server: mcpserver.Options{
			Name: cfg.Server.Name, Version: version, Instructions: cfg.Server.Instructions, Tools: a.Catalog, Upstreams: a.Gateway(), Log: a.Log,
		},
	}
	lease := fmt.Sprintf("xiaozhi:%.8x", sha256.Sum256([]byte(settings.Endpoint)))
	a.Store.Hold(ctx, lease, func(ctx context.Context, _ store.Lease) { link.Run(ctx) })
}
