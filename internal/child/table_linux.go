package child

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"syscall"
)

// attributes start a new session, so that a Ctrl-C meant for magpie does not reach the program.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM}
}

func processes() []process {
	entries, _ := os.ReadDir("/proc") // without /proc the process group is all that is known
	var table []process
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		afterName := string(stat[bytes.LastIndexByte(stat, ')')+1:])
		p, state := process{pid: pid}, ""
		if _, err := fmt.Sscan(afterName, &state, &p.parent, &p.group); err == nil {
			table = append(table, p)
		}
	}
	return table
}
