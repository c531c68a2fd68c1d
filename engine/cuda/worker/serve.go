// Package worker is the GPU engine without its driver: it lays out each batch,
// and runs a transformer's forward pass over it on a Device. The tailroom-cuda
// program supplies the Device and calls Serve.
//
// Read model.go for the pass itself, plan.go for how a batch becomes items of
// work, and ../internal/kernels for what the card runs.
package worker

import (
	"errors"
	"fmt"
	"io"

	"tailroom/engine/cuda/internal/kernels"
	"tailroom/engine/cuda/internal/wire"
)

// Serve opens a device and answers requests until in is closed. A request that
// fails is answered with its reason; only a broken connection is an error.
func Serve(open func() (Device, error), in io.Reader, out io.Writer) error {
	s := server{conn: wire.NewConn(in, out)}
	var err error
	if s.device, err = open(); err == nil {
		err = s.device.LoadModule(kernels.PTX())
	}
	if err != nil {
		return s.fail(err)
	}
	if err := s.conn.SendJSON(wire.KindHello, wire.Hello{Version: wire.Version, Card: s.device.Card()}); err != nil {
		return err
	}
	for {
		kind, err := s.conn.Receive()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := s.answer(kind); err != nil {
			if err := s.fail(err); err != nil {
				return err
			}
		}
	}
}

type server struct {
	conn   *wire.Conn
	device Device
	model  *model
	step   wire.Step
}

func (s *server) answer(kind wire.Kind) (err error) {
	switch {
	case kind == wire.KindLoad:
		var config wire.Config
		if err := errors.Join(s.conn.JSON(&config), s.unload()); err != nil {
			return err
		}
		if s.model, err = load(s.device, config); err != nil {
			return err
		}
		return s.conn.SendJSON(kind, wire.Loaded{Blocks: s.model.Blocks})

	case kind == wire.KindCeilings:
		var size int
		if err := errors.Join(s.conn.JSON(&size), s.unload()); err != nil {
			return err
		}
		ceilings, err := measureCeilings(s.device, size)
		if err != nil {
			return err
		}
		return s.conn.SendJSON(kind, ceilings)

	case s.model == nil:
		return errors.New("no model is loaded")

	case kind == wire.KindStep:
		if s.step, err = s.conn.Step(s.step); err != nil {
			return err
		}
		result, err := s.model.run(s.step)
		if err != nil {
			return err
		}
		return s.conn.SendResult(result)

	case kind == wire.KindLogits:
		logits, err := s.model.lastLogits()
		if err != nil {
			return err
		}
		return s.conn.SendWords(kind, logits)
	}
	return wire.ErrGarbled
}

func (s *server) unload() error {
	s.model = nil
	return s.device.Release()
}

func (s *server) fail(err error) error {
	failure := &wire.Failure{Message: err.Error()}
	errors.As(err, &failure)
	return s.conn.SendJSON(wire.KindFailure, failure)
}

func refusal(format string, args ...any) error {
	return &wire.Failure{Message: fmt.Sprintf(format, args...), Refused: true}
}
