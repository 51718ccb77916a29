package app

import (
	"context"

	"magpie/internal/config"
	"magpie/internal/tool"
)

type filesPart struct{}

func (a *App) filesTools(*config.Config) []tool.Tool { return nil }

func (a *App) runFiles(context.Context) {}
