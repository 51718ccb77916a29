package app

import (
	"context"

	"magpie/internal/config"
	"magpie/internal/tool"
)

type knowledgePart struct{}

func (a *App) knowledgeTools(*config.Config) []tool.Tool { return nil }

func (a *App) runKnowledge(context.Context) {}
