package child

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// attributes start a new session, so that a Ctrl-C meant for magpie does not reach the program.
func attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func processes() []process {
	infos, _ := unix.SysctlKinfoProcSlice("kern.proc.all") // without it the process group is all that is known
	table := make([]process, len(infos))
	for i, info := range infos {
		table[i] = process{pid: int(info.Proc.P_pid), parent: int(info.Eproc.Ppid), group: int(info.Eproc.Pgid)}
	}
	return table
}
