package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"tailroom/engine"
	"tailroom/internal/figure"
	"tailroom/planner/internal/occupancy"
	"tailroom/planner/internal/search"
	"tailroom/replay/scenario"
)

// This file is for fleets whose size an autoscaler or a schedule sets.

// engineTime is how long the run's engines served during the view, summed.
func (v *view) engineTime() (sum float64) {
	for i := range v.run.Replicas {
		r := &v.run.Replicas[i]
		sum += float64(max(0, min(v.to, r.Gone())-max(v.from, r.Up)))
	}
	return sum
}

// serving is how many replicas decoded, on average over the view.
func (v *view) serving() float64 {
	if !v.used.Scales() || !v.run.HasCauses() {
		return float64(v.used.Replicas)
	}
	return v.engineTime()/float64(v.to-v.from)/float64(v.run.RanksPerReplica()) - float64(v.used.PrefillReplicas)
}

// mostServing is the peak of a fleet that scales, and otherwise 0.
func (v *view) mostServing() int {
	if fleet := v.run.Summary.Fleet; fleet != nil && v.used.Scales() {
		return fleet.MostServing
	}
	return 0
}

func (v *view) hasSeveralReplicas() bool {
	return v.used.Replicas > 1 || v.used.PrefillReplicas > 1 || v.used.Scales()
}

// explainScaling says what the fleet was doing while the slow requests were short of it. Where most of them met
// replicas that had been asked for and did not serve yet, that is the cause.
func (v *view) explainScaling(m *mechanism, slow *groupMeans) {
	s := v.used
	if !s.Scales() || m.cause != Load && m.cause != KVPressure && m.cause != DecodeLoad {
		return
	}
	var serving, late, capped float64
	each := 1 / float64(len(slow.ids))
	for _, id := range slow.ids {
		q := &v.run.Requests[id]
		until := q.WaitEnd()
		if m.phase == Decode {
			until = q.End
		}
		fewest, starting := occupancy.Fleet(v.run, q.Arrival, until)
		serving += each * float64(fewest)
		if starting > 0 {
			late += each
		} else if fewest >= s.MaxReplicas {
			capped += each
		}
	}
	m.cite("On average the slow requests found %s replicas serving.", figure.Number(serving))
	switch {
	case s.Autoscale != engine.On:
		m.advice = "Try more replicas in those hours of the schedule."
	case late > 0.5 && !m.burst:
		m.cite("It shows as this: %s", m.summary)
		m.name(SlowScaling, "%s of the slow requests were there while replicas were still starting, which takes %s.",
			figure.Percent(late), figure.Span(s.ReplicaStartup.Value))
		m.advice = ""
	case capped > 0.5:
		m.cite("For %s of them the fleet was at max_replicas.", figure.Percent(capped))
		m.advice = "Try a larger max_replicas."
	default:
		m.cite("For %s of them no replica was on its way: the autoscaler aims at %g %s for each.",
			figure.Percent(1-late), s.AutoscaleTarget, s.AutoscaleMetric)
		m.advice = "Try a lower autoscale_target, or a larger min_replicas."
	}
}

// forScaling tries an autoscaler that acts sooner, keeps its replicas for longer, or may have more.
func (r *remedies) forScaling() {
	s := r.v.used
	if s.Autoscale != engine.On {
		return
	}
	if r.v.mostServing() >= s.MaxReplicas {
		r.try("max_replicas", strconv.Itoa(2*s.MaxReplicas))
		r.try("max_replicas", strconv.Itoa(4*s.MaxReplicas))
	}
	r.try("scale_up_window", "")
	if s.AutoscaleInterval > 15*time.Second {
		r.try("autoscale_interval", "")
	}
	for _, share := range []float64{0.7, 0.5, 0.25} {
		r.try("autoscale_target", strconv.FormatFloat(share*s.AutoscaleTarget, 'g', 2, 64))
	}
	if s.AutoscaleMetric != scenario.ScaleOnRunning { // a queue forms only once it is too late
		r.try("autoscale_metric", string(scenario.ScaleOnRunning), "autoscale_target", "")
	}
	r.try("scale_down_window", min(max(3*s.ScaleDownWindow.Value, 5*time.Minute), time.Hour).String())
}

// fleetSize is the number that more replicas would raise: the autoscaler's floor, or the peak of a schedule.
func fleetSize(used *scenario.Scenario) int {
	if hours := used.Schedule(); hours != nil {
		return slices.Max(hours)
	}
	if used.Autoscale == engine.On {
		return used.MinReplicas
	}
	return used.Replicas
}

// resize gives a scenario a larger fleetSize than the run's. A schedule gains that many in the hours that suffer.
func (x *fixer) resize(s *scenario.Scenario, size int) error {
	used := x.before.used
	switch {
	case used.Autoscale == engine.On:
		if size > cmp.Or(s.MaxReplicas, used.MaxReplicas) {
			s.MaxReplicas = size
		}
		return s.Set("min_replicas", strconv.Itoa(size))
	case used.Scales():
		hours := slices.Clone(used.Schedule())
		for hour, suffers := range x.sufferingHours(len(hours)) {
			if suffers {
				hours[hour] += size - fleetSize(used)
			}
		}
		return setSchedule(s, hours)
	}
	prefill := (used.PrefillReplicas*size + used.Replicas - 1) / used.Replicas
	return cmp.Or(s.Set("replicas", strconv.Itoa(size)), s.Set("prefill_replicas", strconv.Itoa(prefill)))
}

// sufferingHours marks the hours of a schedule in which a window is missed, or a fair share of the victims arrived.
func (x *fixer) sufferingHours(hours int) []bool {
	run, victims := x.before.run, x.finding.Symptoms[0].victims
	counts, suffers := make([]int, hours), make([]bool, hours)
	for _, id := range victims {
		if id < len(run.Requests) {
			counts[int(run.Requests[id].Arrival/time.Hour)%hours]++
		}
	}
	for hour, count := range counts {
		suffers[hour] = 10*count >= slices.Max(counts)
	}
	if windows := run.Summary.Windows; windows != nil {
		for _, w := range windows.List {
			for at := time.Duration(w.Start).Truncate(time.Hour); !w.Met && at < time.Duration(w.End); at += time.Hour {
				suffers[int(at/time.Hour)%hours] = true
			}
		}
	}
	return suffers
}

// trimHours takes the added replicas from the end of each stretch of hours that gained some, as far as the fix stays
// complete. Those hours may have suffered only from a backlog that no longer forms.
func (x *fixer) trimHours(ctx context.Context, least *outcome) (*outcome, error) {
	before, raised := x.before.used.Schedule(), least.Scenario.Schedule()
	for from := 0; from < len(before); from++ {
		to := from
		for to < len(before) && raised[to] > before[to] {
			to++
		}
		base := least.Scenario
		ends := search.Span{Low: from + 1, High: to - 1, Guess: from + 1}
		_, _, err := search.Least(ends, func(end int) (bool, error) {
			s, hours := base.Clone(), slices.Clone(base.Schedule())
			copy(hours[end:to], before[end:to])
			if err := setSchedule(&s, hours); err != nil {
				return false, err
			}
			o, err := x.tryFleet(ctx, s)
			if o == nil || !o.complete() {
				return false, err
			}
			if o.size() < least.size() {
				least = o
			}
			return true, nil
		})
		if err != nil {
			return nil, err
		}
		from = to
	}
	return least, nil
}

func setSchedule(s *scenario.Scenario, hours []int) error {
	return s.Set("replica_schedule", scenario.FormatSchedule(hours))
}

// billByTheHour replaces the size that a fleet starts from with what it took over the run.
// Any change moves an autoscaler's decisions a little, so a small difference counts as none.
func (f *Fix) billByTheHour(before, after *view) {
	const noise = 0.03
	was, is := &before.run.Summary, &after.run.Summary
	if !before.used.Scales() && !after.used.Scales() || was.GPUHours == nil || is.GPUHours == nil {
		return
	}
	hours := max(time.Duration(was.End-was.Start), 1).Hours()
	f.GPUHoursBefore, f.GPUHours = *was.GPUHours, *is.GPUHours
	f.paid = f.GPUHours
	if math.Abs(f.GPUHours/f.GPUHoursBefore-1) < noise {
		f.paid = f.GPUHoursBefore
	}
	f.CostPerHour *= f.paid / hours / float64(f.GPUs)
	f.GPUs, f.GPUsBefore = int(math.Ceil(f.paid/hours)), int(math.Ceil(f.GPUHoursBefore/hours))
}

func (f *Fix) hours() string {
	return fmt.Sprintf("%s GPU hours in place of %s", figure.Number(f.GPUHours), figure.Number(f.GPUHoursBefore))
}

// size orders the fixes of one run by the GPUs that they take.
func (f *Fix) size() float64 { return cmp.Or(f.paid, float64(f.GPUs)) }

func (f *Fix) addsGPUs() bool { return f.size() > cmp.Or(f.GPUHoursBefore, float64(f.GPUsBefore)) }
