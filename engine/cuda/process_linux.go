package cuda

import (
	"os/exec"
	"syscall"
)

// confine makes the worker die with this process, however that ends. In a
// process group of its own it does not see the terminal's Ctrl-C, which would
// otherwise turn a stopped run into a crashed one.
func confine(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	return nil
}
