package app

import (
	"context"

	"magpie/internal/config"
	"magpie/internal/tool"
)

type agentPart struct{}

func (a *App) agentTools(*config.Config) []tool.Tool { return nil }

func (a *App) runAgent(context.Context) {}
