package drill

import (
	"time"

	"tailroom/engine"
	"tailroom/internal/figure"
	"tailroom/planner/diagnose"
	"tailroom/replay/result"
)

// Reading is a figure that a dashboard would have for both days.
type Reading struct{ Name, Yesterday, Today string }

// Readings are enough to tell the faults apart, and name none.
func (d *Drill) Readings() []Reading {
	then, now := dashboard(d.Yesterday), dashboard(d.Today)
	readings := make([]Reading, len(now))
	for i := range now {
		readings[i] = Reading{now[i][0], then[i][1], now[i][1]}
	}
	return readings
}

// dashboard pairs names with values.
func dashboard(run *result.Run) (lines [][2]string) {
	for i, mean := range meanPhases(run) {
		lines = append(lines, [2]string{"Mean time in " + string(diagnose.Phases()[i]), mean.String()})
	}
	var input, output float64
	for i := range run.Requests {
		input, output = input+float64(run.Requests[i].Input), output+float64(run.Requests[i].Output)
	}
	quickest, steps := engine.Forever, run.Replicas[0].Steps
	for _, step := range steps.From(0) {
		quickest = min(quickest, step.Duration)
	}
	n, s, total := float64(len(run.Requests)), &run.Summary, steps.Total()
	arrivals := max(time.Second, run.Requests[len(run.Requests)-1].Arrival-run.Requests[0].Arrival)
	return append(lines, [][2]string{
		{"Requests a second", figure.Number(n / arrivals.Seconds())},
		{"Mean prompt", figure.Number(input / n)},
		{"Mean output", figure.Number(output / n)},
		{"Prefix hit rate", figure.Percent(*s.PrefixHitRate)},
		{"Decodes a step", figure.Number(float64(total.DecodeTokens) / float64(total.Steps))},
		{"Quickest step", result.Latency(quickest).String()},
		{"Most waiting", figure.Count(total.MaxWaiting)},
		{"Lowest KV headroom", figure.Percent(*s.LowestHeadroom)},
		{"Preemptions", figure.Count(*s.Preemptions)},
	}...)
}

// meanPhases is the mean time that a run's completed requests spent in each of diagnose.Phases.
func meanPhases(run *result.Run) (mean [3]result.Latency) {
	n := result.Latency(max(1, run.Summary.Requests.Completed))
	for i := range run.Requests {
		if q := &run.Requests[i]; q.Outcome == engine.Completed {
			mean[0] += result.Latency(q.Scheduled-q.Arrival) / n
			mean[1] += result.Latency(q.FirstToken-q.Scheduled) / n
			mean[2] += result.Latency(q.End-q.FirstToken) / n
		}
	}
	return mean
}
