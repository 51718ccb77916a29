package app

import (
	"magpie/internal/config"
	"magpie/internal/tool"
)

type webPart struct{}

func (a *App) webTools(*config.Config) []tool.Tool { return nil }
