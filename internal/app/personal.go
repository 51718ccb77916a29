package app

import (
	"magpie/internal/config"
	"magpie/internal/tool"
)

func (a *App) personalTools(*config.Config) []tool.Tool { return nil }
