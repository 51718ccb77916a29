package app

import (
	"context"

	"magpie/internal/config"
	"magpie/internal/tool"
)

type qqPart struct{}

func (a *App) qqTools(*config.Config) []tool.Tool { return nil }

func (a *App) runQQ(context.Context) {}
