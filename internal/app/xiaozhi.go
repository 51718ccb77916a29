package app

import "context"

func (a *App) runXiaozhi(context.Context) {}
