// Package trial holds what tune and capacity both hand back: how one replay did
// against its SLOs, the scenario that a search picked, and why it found none.
// All of it is plain data that survives a JSON round trip.
package trial

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"time"

	"tailroom/internal/figure"
	"tailroom/replay/result"
)

// Score is how one replay did.
type Score struct {
	// Met says that every SLO held, and not by shedding requests or by falling behind.
	Met   bool             `json:"met"`
	Usage Usage            `json:"slo_usage"` // of the tightest SLO
	SLOs  []result.Verdict `json:"slos"`

	// Shed counts the requests that were rejected, cut short or left to time out
	// with no SLO to allow or count it, and the turns that were never sent. Those too long
	// for the model, and the turns behind them, are not among them.
	Shed int64 `json:"shed"`
	// Lost counts the requests that timed out or failed.
	Lost int64 `json:"lost"`
	// Behind says that the backlog grows for as long as such traffic keeps coming.
	Behind bool `json:"falls_behind"`
	// Prolonged says that one pass of the trace met the SLOs, and that several in a row did not.
	// All but the rates of tokens, the goodput and the sessions are then of those passes.
	Prolonged bool `json:"prolonged,omitempty"`

	TTFT             result.Percentiles `json:"ttft_ms"`
	ITL              result.Percentiles `json:"itl_ms"`
	TPOT             result.Percentiles `json:"tpot_ms,omitzero"` // zero in searches that were stored without it
	Requests         result.Outcomes    `json:"requests"`
	OutputTokensPerS float64            `json:"output_tokens_per_s"`
	PromptTokensPerS float64            `json:"prompt_tokens_per_s"`
	GoodputPerS      float64            `json:"goodput_per_s"`
	KVTokens         int64              `json:"kv_tokens"`
	Preemptions      int64              `json:"preemptions"`

	// PeakRunning is the most requests that one replica had started and not yet ended.
	PeakRunning int `json:"peak_running,omitempty"`

	Sessions *result.SessionFigures `json:"sessions,omitempty"` // nil for traffic without any

	Windows *Windows `json:"windows,omitempty"` // nil without slo_window
	// Excerpt says that only the windows which bind were replayed, so that its counts are not the whole trace's.
	Excerpt bool `json:"excerpt,omitempty"`
}

// Windows counts those in which the SLOs were judged.
type Windows struct {
	Count  int `json:"count"`
	Missed int `json:"missed"`
}

// Usage is an observed figure over its SLO's limit: at most 1 when the SLO is
// met, and +Inf, which is null in JSON, for never.
type Usage float64

// MarshalJSON writes a number or null.
func (u Usage) MarshalJSON() ([]byte, error) { return figure.AppendJSON(nil, float64(u)), nil }

// UnmarshalJSON reads what MarshalJSON wrote.
func (u *Usage) UnmarshalJSON(data []byte) error {
	*u = Usage(math.Inf(1))
	return json.Unmarshal(data, (*float64)(u))
}

// Tightest returns the verdict with the least room, or nil without SLOs.
func (s *Score) Tightest() *result.Verdict {
	var tightest *result.Verdict
	for i := range s.SLOs {
		if v := &s.SLOs[i]; tightest == nil || v.Usage() > tightest.Usage() {
			tightest = v
		}
	}
	return tightest
}

// String says in a few words how much room is left, or what was missed.
func (s Score) String() string {
	if s.Met {
		return fmt.Sprintf("met with %.0f%% room", math.Floor(100*(1-float64(s.Usage))))
	}
	var misses []string
	for _, v := range s.SLOs {
		if v.Met {
			continue
		}
		observed := v.Observed()
		if v.Window != nil {
			observed += " in its worst window, from " + figure.Moment(time.Duration(*v.Window))
		}
		misses = append(misses, fmt.Sprintf("%s (%s)", v.SLO, observed))
	}
	switch {
	case len(misses) > 0 && s.Prolonged:
		return "misses " + strings.Join(misses, ", ") + " if the traffic lasts"
	case len(misses) > 0:
		return "misses " + strings.Join(misses, ", ")
	case s.Shed > 0:
		return fmt.Sprintf("sheds %d of %d requests", s.Shed, s.Requests.Offered)
	}
	return "falls behind for as long as the traffic lasts"
}
