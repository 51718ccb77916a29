package app

import (
	"context"
	"crypto/sha256"
	"fmt"
	"reflect"

	"magpie/internal/config"
	"magpie/internal/mcpserver"
	"magpie/internal/store"
	"magpie/internal/xiaozhi"
)

// runXiaozhi dials anew whenever the endpoint or its rights are edited.
func (a *App) runXiaozhi(ctx context.Context) {
	if a.mode != Serve {
		return
	}
	for ctx.Err() == nil {
		changed, cfg := a.Catalog.Changed(), a.Config()
		stop := start(ctx, func(ctx context.Context) { a.holdXiaozhi(ctx, cfg) })
		for now := cfg; ctx.Err() == nil && now.Gateway.Xiaozhi == cfg.Gateway.Xiaozhi && reflect.DeepEqual(now.XiaozhiCaller(), cfg.XiaozhiCaller()); {
			select {
			case <-changed:
			case <-ctx.Done():
			}
			changed, now = a.Catalog.Changed(), a.Config()
		}
		stop()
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
