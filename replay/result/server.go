package result

import (
	"cmp"

	"tailroom/engine"
	"tailroom/replay/scenario"
)

// ServerFigures are what a replay against a real server knows of the measurement itself.
type ServerFigures struct {
	Model    string      `json:"model"`       // the name that requests carried, or empty
	SendLag  Percentiles `json:"send_lag_ms"` // from a request's arrival to its sending; it is part of the TTFT
	MostOpen int         `json:"most_open"`   // streams at once

	// OwnTTFT is the TTFT on the server's clock, queue included, if it reports one.
	OwnTTFT *Percentiles `json:"own_ttft_ms,omitempty"`

	// NoMetrics says why the run has no Scrapes, and NoTelemetry why it has no Telemetry.
	NoMetrics   string `json:"no_metrics,omitempty"`
	NoTelemetry string `json:"no_telemetry,omitempty"`

	// Local is the engine, if Tailroom started it.
	Local *LocalEngine `json:"local_engine,omitempty"`

	// Speculation is there if the server's metrics counted drafts during the run.
	Speculation *ServerSpeculation `json:"speculation,omitempty"`
}

// ServerSpeculation is what a server measured of its own drafts, for all its clients, while the run lasted.
type ServerSpeculation struct {
	Drafts           int     `json:"num_speculative_tokens,omitempty"` // 0 if the server does not say
	AcceptanceLength float64 `json:"acceptance_length"`
}

// KnobsAsMeasured returns the run's given knobs, and where they are unset, the drafts and the acceptance length
// that its server reported. An estimate of the run starts from these.
func (r *Run) KnobsAsMeasured() scenario.Scenario {
	s := r.Setup.Given.Clone()
	if r.Summary.Server == nil || r.Summary.Server.Speculation == nil {
		return s
	}
	seen := r.Summary.Server.Speculation
	s.NumSpeculativeTokens = cmp.Or(s.NumSpeculativeTokens, seen.Drafts)
	if s.AcceptanceLength == 0 && s.NumSpeculativeTokens > 0 {
		server := engine.Config{
			NumSpeculativeTokens: cmp.Or(seen.Drafts, s.NumSpeculativeTokens), AcceptanceLength: seen.AcceptanceLength,
		}
		s.AcceptanceLength = server.AcceptanceLengthWith(s.NumSpeculativeTokens)
	}
	return s
}

// LocalEngine records what executor local started. It is for people to read, and nothing is ever run from it.
type LocalEngine struct {
	Name         string `json:"name"`    // vllm, sglang or llama.cpp
	Title        string `json:"title"`   // its name and version in prose
	Version      string `json:"version"` // empty if the program did not say
	Weights      string `json:"weights"`
	DummyWeights bool   `json:"dummy_weights"`
	Command      string `json:"command"` // for a POSIX shell, with the variables that Tailroom set
}

// LocalEngine returns the engine that Tailroom started for the run, or nil.
func (r *Run) LocalEngine() *LocalEngine {
	if r.Summary.Server == nil {
		return nil
	}
	return r.Summary.Server.Local
}
