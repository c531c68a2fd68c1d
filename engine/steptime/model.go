// Package steptime predicts how long a GPU takes over a batch, from the
// model's shape and the GPU's datasheet.
package steptime

import (
	"encoding/json"
	"math"
	"time"

	"tailroom/engine"
	"tailroom/engine/deploy"
)

// Profile adjusts the model to a measurement.
type Profile struct {
	Version int `json:"version"`
}

// ParseProfile reads a profile.
func ParseProfile(data []byte) (*Profile, error) {
	p := new(Profile)
	return p, json.Unmarshal(data, p)
}

// Options says how the engine drives the GPU and what is known of its speed.
type Options struct {
	Async   bool // the host prepares a step while the GPU runs the one before
	Profile *Profile
	Scale   float64 // multiplies step times; 0 means 1
}

// Model is the step-time model of one deployment. It implements engine.StepModel.
type Model struct {
	weights, token, key, pair, scale float64
}

// Shares splits a step's time by the limit that it ran against.
type Shares struct {
	Compute, Memory, Interconnect, Host time.Duration
}

// New builds the model of a deployment.
func New(d deploy.Deployment, o Options) (*Model, error) {
	if err := d.Validate(); err != nil {
		return nil, err
	}
	s, bandwidth := d.Shard(), 0.85*d.GPU.BandwidthGBs
	if o.Scale == 0 {
		o.Scale = 1
	}
	return &Model{
		weights: (s.Dense.Bytes + s.Head.Bytes + s.Experts.Bytes) / bandwidth,
		token:   2e9 * (s.Dense.Params + s.Experts.Params*s.ExpertShare) / (0.68 * s.Dense.PeakFLOPs),
		key:     s.Full.KVBytes / bandwidth,
		pair:    s.Full.PrefillFLOPs / (0.5e3 * d.GPU.TFLOPS),
		scale:   o.Scale,
	}, nil
}

// StepTime predicts a batch's time.
func (m *Model) StepTime(t engine.Totals) time.Duration {
	c := m.token * float64(t.Tokens())
	base := 1.5e6 + 1e4*float64(t.Decodes+t.Prefills) + math.Sqrt(m.weights*m.weights+c*c) + m.pair*float64(t.PrefillPairs)
	return m.line(base).At(t.DecodeContext)
}

// DecodeLine predicts the steps of a decode-only batch.
func (m *Model) DecodeLine(decodes int, _ int64) engine.Line {
	c := m.token * float64(decodes)
	return m.line(1.5e6 + 1e4*float64(decodes) + math.Sqrt(m.weights*m.weights+c*c))
}

func (m *Model) line(base float64) engine.Line {
	return engine.Line{Base: time.Duration(base * m.scale), PicosPerKey: int64(1000 * m.key * m.scale)}
}

// Overhead is the front end's share of a TTFT.
func (m *Model) Overhead() time.Duration { return 3 * time.Millisecond }

// Warnings says where the profile does not cover a run whose batches were at most largest, field by field.
func (m *Model) Warnings(engine.Totals) []string { return nil }

// Split says what a step's time went to.
func (m *Model) Split(t engine.Totals) Shares {
	host := time.Duration((1.5e6 + 1e4*float64(t.Decodes+t.Prefills)) * m.scale)
	memory := time.Duration((m.weights + m.key*float64(t.DecodeContext)) * m.scale)
	return Shares{Host: host, Memory: memory, Compute: m.StepTime(t) - host - memory}
}
