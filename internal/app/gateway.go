package app

import (
	"context"

	"magpie/internal/config"
)

type gatewayPart struct{}

func (a *App) applyGateway(*config.Config) {}

func (a *App) runGateway(context.Context) {}

// AwaitTools waits, for a bounded time, until the catalog has the named tool, or all tools
// if name is empty. It starts no upstream for a tool that is built in.
func (a *App) AwaitTools(ctx context.Context, name string) {}
