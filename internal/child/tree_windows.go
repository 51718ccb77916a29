package child

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// tree is a job object. Closing it kills every process in it, even when magpie itself is killed.
type tree struct {
	job    windows.Handle
	closed sync.Once
}

func command(path string, args []string, env map[string]string) (*exec.Cmd, error) {
	// The program starts suspended, so that it is in the job before it can start another.
	attributes := &syscall.SysProcAttr{CreationFlags: windows.CREATE_SUSPENDED | windows.CREATE_NO_WINDOW}
	if ext := strings.ToLower(filepath.Ext(path)); ext == ".cmd" || ext == ".bat" {
		system, err := windows.GetSystemDirectory()
		if err != nil {
			return nil, err
		}
		if attributes.CmdLine, err = batchLine(path, args, env); err != nil {
			return nil, err
		}
		path, args = filepath.Join(system, "cmd.exe"), nil
	}
	cmd := exec.Command(path, args...)
	cmd.SysProcAttr = attributes
	return cmd, nil
}

func startTree(cmd *exec.Cmd) (*tree, error) {
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	t := &tree{}
	if err := t.adopt(uint32(cmd.Process.Pid)); err != nil {
		t.kill()
		err = errors.Join(err, cmd.Process.Kill())
		_ = cmd.Wait() // it reports the kill
		return nil, err
	}
	return t, nil
}

func (t *tree) adopt(pid uint32) (err error) {
	if t.job, err = windows.CreateJobObject(nil, nil); err != nil {
		return err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if _, err := windows.SetInformationJobObject(t.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		return err
	}
	process, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE|windows.PROCESS_SUSPEND_RESUME, false, pid)
	if err != nil {
		return err
	}
	defer windows.CloseHandle(process)
	if err := windows.AssignProcessToJobObject(t.job, process); err != nil {
		return err
	}
	// os/exec closes the handle of the main thread, so the process is resumed as a whole.
	if status, _, _ := windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess").Call(uintptr(process)); status != 0 {
		return windows.NTStatus(status)
	}
	return nil
}

func (t *tree) survey() {}

// terminate does nothing: Windows has no gentle signal for a program without a console.
func (t *tree) terminate() {}

func (t *tree) kill()    { t.closed.Do(func() { _ = windows.CloseHandle(t.job) }) }
func (t *tree) release() { t.kill() }
