package golive

import (
	"context"

	"tailroom/planner/calibrate"
	"tailroom/replay"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// Probe is the load that calibrates against a running server.
type Probe struct {
	Trace    *trace.Trace
	Scenario scenario.Scenario // that sends it
}

// NewProbe prepares a probe of the server at a scenario's url. It sends no load.
func NewProbe(ctx context.Context, s scenario.Scenario) (*Probe, error) {
	tr, sending, err := calibrate.ServerProbe(ctx, s)
	if err == nil {
		_, err = replay.PreviewServer(tr, sending)
	}
	if err != nil {
		return nil, err
	}
	return &Probe{tr, sending}, nil
}

// Measure sends the probe through a function that replays as replay.Run does, with the user's consent and key.
func (p *Probe) Measure(
	send func(*trace.Trace, scenario.Scenario) (*result.Run, error),
) (*calibrate.Measurement, error) {
	run, err := send(p.Trace, p.Scenario)
	if err != nil {
		return nil, err
	}
	m := new(calibrate.Measurement)
	return m, m.AddRun(p.Trace.Name, run, nil)
}
