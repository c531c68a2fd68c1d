//go:build cuda && linux

// Command tailroom-cuda runs batches on an NVIDIA GPU for Tailroom, which starts it.
//
// It is a program of its own because linking the CUDA driver stops a process
// from starting where there is none, and so that a fault on the card cannot
// take the window down.
package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"

	"tailroom/engine/cuda/worker"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "tailroom-cuda:", err)
		os.Exit(1)
	}
}

func run() error {
	in, out := os.NewFile(3, "requests"), os.NewFile(4, "answers")
	if info, err := in.Stat(); err != nil || info.Mode()&fs.ModeNamedPipe == 0 {
		return errors.New("this is Tailroom's GPU worker; try `tailroom gpus` or `tailroom replay --executor cuda`")
	}
	runtime.LockOSThread() // a CUDA context is current on one thread
	return worker.Serve(openDevice, in, out)
}
