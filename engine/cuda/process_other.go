//go:build !linux

package cuda

import (
	"errors"
	"os/exec"
)

func confine(*exec.Cmd) error { return errors.New("the GPU engine runs on Linux only") }
