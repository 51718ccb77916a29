//go:build unix

package child

import "syscall"

func detach() { _, _ = syscall.Setsid() }
