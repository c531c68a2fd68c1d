package result

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"tailroom/internal/figure"
	"tailroom/replay/scenario"
)

// WindowFigures are how a run did against its SLOs in each window of the replay's clock in which a request arrived.
type WindowFigures struct {
	Length Latency `json:"length_ms"`

	// Enforced says that slo_window was given, so that the verdicts are those of the worst windows.
	Enforced bool `json:"enforced"`
	Count    int  `json:"count"`
	Missed   int  `json:"missed"`

	// WholeRunOnly are the SLOs that could not be judged by window.
	WholeRunOnly []scenario.SLO `json:"whole_run_only,omitempty"`

	// List has at most maxListedWindows entries. Where Count is more, each entry is the worst of several neighbours.
	List []Window `json:"list"`
}

const maxListedWindows = 500

// Window is how the requests that arrived in a stretch of time fared.
type Window struct {
	Start    Latency `json:"start_ms"`
	End      Latency `json:"end_ms"`
	Requests int64   `json:"requests"`
	Met      bool    `json:"met"`

	// Usage is that of the Tightest verdict, or nil where that is infinite.
	Usage    *float64 `json:"slo_usage"`
	Tightest Verdict  `json:"tightest"`
}

// WindowGaps are the gaps between tokens that ended in one window, by class.
type WindowGaps struct {
	Start time.Duration
	Gaps  []Histogram
}

// window is the part of a run that is judged together.
type window struct {
	start    time.Duration
	part     Run // its requests and gaps
	sessions []Session
	verdicts []Verdict
}

// judgeWindows lists the run's windows. It replaces each verdict by that of its worst window if slo_window
// was given, and otherwise warns of those that hide a miss.
func (r *Run) judgeWindows(s *Summary, gaps []WindowGaps) (warnings []string) {
	if len(s.SLOs) == 0 || len(r.Requests) == 0 {
		return nil
	}
	used := &r.Setup.Used
	length := used.SLOWindowFor(r.Requests[len(r.Requests)-1].Arrival - r.Requests[0].Arrival)
	if length == 0 {
		return nil
	}
	windows := r.cut(length, gaps)
	for i := range windows {
		windows[i].judge()
	}
	f := &WindowFigures{Length: Latency(length), Enforced: used.SLOWindow.Set, Count: len(windows)}
	for i := range s.SLOs {
		whole := &s.SLOs[i]
		if metric := whole.SLO.Metric; metric == scenario.Throughput || metric == scenario.ITL && gaps == nil {
			f.WholeRunOnly = append(f.WholeRunOnly, whole.SLO)
			if f.Enforced {
				warnings = append(warnings, wholeRunWarning(whole.SLO))
			}
			for _, w := range windows {
				w.verdicts[i] = Verdict{SLO: whole.SLO, Met: true}
			}
			continue
		}
		worst, missed := worstWindow(windows, i)
		switch {
		case f.Enforced && byUsage(worst, *whole) >= 0:
			*whole = worst
			*s.SLOMet = *s.SLOMet && worst.Met
		case whole.Met && missed > 0:
			warnings = append(warnings, fmt.Sprintf("%s is met over the whole run, but missed in %s of its %s windows "+
				"of %s, at worst with %s in the one that starts at %s; set slo_window to %s to hold each to the SLOs",
				whole.SLO, figure.Count(missed), figure.Count(len(windows)), figure.Span(length), worst.Observed(),
				figure.Moment(time.Duration(*worst.Window)), figure.Duration(length)))
		}
	}
	if len(f.WholeRunOnly) < len(s.SLOs) {
		f.list(windows)
		s.Windows = f
	}
	return warnings
}

func wholeRunWarning(slo scenario.SLO) string {
	why := "this run does not say when each gap between tokens fell; an SLO on tpot can be held in each window"
	if slo.Metric == scenario.Throughput {
		why = "no fleet makes more tokens in a quiet window than it is asked for"
	}
	return fmt.Sprintf("%s is judged over the whole run and not by slo_window, since %s", slo, why)
}

// cut gives a request to the window in which it arrived, and a session to that of its first turn.
// Gaps that ended in a window without arrivals go to the last one that had some.
func (r *Run) cut(length time.Duration, gaps []WindowGaps) (windows []window) {
	sessions := r.Sessions()
	for requests := r.Requests; len(requests) > 0; {
		w := window{start: requests[0].Arrival.Truncate(length), part: Run{Setup: r.Setup, Classes: r.Classes}}
		n := 1
		for n < len(requests) && requests[n].Arrival < w.start+length {
			n++
		}
		w.part.Requests, requests = requests[:n], requests[n:]
		isOwn := func(t time.Duration) bool { return len(requests) == 0 || t < requests[0].Arrival.Truncate(length) }
		for ; len(sessions) > 0 && isOwn(sessions[0].Start); sessions = sessions[1:] {
			w.sessions = append(w.sessions, sessions[0])
		}
		for ; len(gaps) > 0 && isOwn(gaps[0].Start); gaps = gaps[1:] {
			if w.part.Gaps == nil {
				w.part.Gaps = make([]Histogram, len(r.Classes))
			}
			for class := range gaps[0].Gaps {
				w.part.Gaps[class].Merge(&gaps[0].Gaps[class])
			}
		}
		windows = append(windows, w)
	}
	return windows
}

func (w *window) judge() {
	figures := make([]Figures, len(w.part.Classes)+1)
	for i := range w.part.Requests {
		q := &w.part.Requests[i]
		figures[0].Requests.Add(q.Outcome)
		figures[q.Class+1].Requests.Add(q.Outcome)
	}
	j := newJudge(&w.part, figures, true)
	for i := range j.verdicts {
		v := &j.verdicts[i]
		switch metric, class := v.SLO.Metric, w.part.ClassIndex(v.SLO.Class); {
		case metric == scenario.SessionTime:
			if times := sessionTimes(w.sessions, class); times.Count() > 0 {
				j.rank(v, class, times)
			}
		case metric.IsLatency():
			j.rank(v, class, w.part.Distribution(metric, class))
		default:
			j.count(v)
		}
		v.Window = new(Latency(w.start))
	}
	w.verdicts = j.verdicts
}

// byUsage orders verdicts from the best to the worst.
func byUsage(a, b Verdict) int {
	switch {
	case a.Met == b.Met:
		return cmp.Compare(a.Usage(), b.Usage())
	case a.Met:
		return -1
	}
	return +1
}

// worstWindow is the first of the worst verdicts on one SLO, and how many missed it.
func worstWindow(windows []window, slo int) (worst Verdict, missed int) {
	worst = windows[0].verdicts[slo]
	for i := range windows {
		v := windows[i].verdicts[slo]
		if byUsage(v, worst) > 0 {
			worst = v
		}
		if !v.Met {
			missed++
		}
	}
	return worst, missed
}

func (f *WindowFigures) list(windows []window) {
	for neighbours := range slices.Chunk(windows, (len(windows)+maxListedWindows-1)/maxListedWindows) {
		entry := Window{Start: Latency(neighbours[0].start)}
		for i := range neighbours {
			w := &neighbours[i]
			tightest := slices.MaxFunc(w.verdicts, byUsage)
			if i == 0 || byUsage(tightest, entry.Tightest) > 0 {
				entry.Tightest = tightest
			}
			if !tightest.Met {
				f.Missed++
			}
			entry.End = Latency(w.start) + f.Length
			entry.Requests += int64(len(w.part.Requests))
		}
		entry.Met = entry.Tightest.Met
		if usage := entry.Tightest.Usage(); !math.IsInf(usage, 0) {
			entry.Usage = &usage
		}
		f.List = append(f.List, entry)
	}
}
