package scenario

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"tailroom/engine"
)

// AutoscaleMetric is what an autoscaler watches.
type AutoscaleMetric string

// The metrics.
const (
	ScaleOnWaiting AutoscaleMetric = "waiting"
	ScaleOnRunning AutoscaleMetric = "running"
	ScaleOnKV      AutoscaleMetric = "kv"
)

func scalingKnobs() []*Knob {
	return slices.Concat([]*Knob{
		Knob{Name: "autoscale", Label: "Autoscale", Default: "off",
			Help: "Whether replicas are added and removed as Kubernetes' HPA and KEDA would, starting from replicas.",
		}.boolean(func(s *Scenario) *engine.Switch { return &s.Autoscale }),
	}, autoscalerKnobs(), []*Knob{
		Knob{Name: "replica_schedule", Label: "Schedule", Default: "none",
			Help: "The replicas that serve in each hour of the replay, as in 2,2,4,8; the list repeats.",
		}.text(func(s *Scenario) *string { return &s.ReplicaSchedule }, func(text string) error {
			_, err := parseSchedule(text)
			return err
		}),
		Knob{Name: "schedule_start", Label: "Schedule starts", Unit: "UTC", Default: "00:00",
			Help: "The time of day at which the schedule's first hour begins when it is deployed, as in 09:30.",
		}.text(func(s *Scenario) *string { return &s.ScheduleStart }, func(text string) error {
			if _, err := time.Parse(ClockLayout, text); err != nil {
				return fmt.Errorf("%q is not a time of day, such as 09:30", text)
			}
			return nil
		}),
	})
}

// autoscalerKnobs are those that need autoscale.
func autoscalerKnobs() []*Knob {
	return []*Knob{
		Knob{Name: "min_replicas", Label: "Fewest replicas", Default: "1", Min: 1, Max: mostReplicas,
			Help: "The autoscaler keeps at least this many replicas.",
		}.integer(func(s *Scenario) *int { return &s.MinReplicas }),
		Knob{Name: "max_replicas", Label: "Most replicas", Min: 1, Max: mostReplicas,
			Default: "100, or replicas if more",
			Help:    "The autoscaler keeps at most this many replicas.",
		}.integer(func(s *Scenario) *int { return &s.MaxReplicas }),
		choice(Knob{Name: "autoscale_metric", Label: "Scale on", Default: string(ScaleOnRunning),
			Help: "What the autoscaler watches: waiting or running requests, or the share of the KV pool in use.",
		}, func(s *Scenario) *AutoscaleMetric { return &s.AutoscaleMetric }, ScaleOnWaiting, ScaleOnRunning, ScaleOnKV),
		Knob{Name: "autoscale_target", Label: "Scale target", Min: 0.001, Max: mostSeqs,
			Default: "32 running or 5 waiting for each rank, or 0.7 of the KV pool",
			Help:    "The value of the metric, for each replica, at which the autoscaler aims.",
		}.float(func(s *Scenario) *float64 { return &s.AutoscaleTarget }),
		Knob{Name: "autoscale_interval", Label: "Decide every", Default: "15s",
			Help: "How often the autoscaler reads its metric and decides.",
		}.duration(func(s *Scenario) *time.Duration { return &s.AutoscaleInterval }),
		Knob{Name: "scale_up_window", Label: "Scale-up window", Default: "0, at once",
			Help: "Replicas are added only as far as every reading within this time has asked for them.",
		}.duration(func(s *Scenario) *time.Duration { return &s.ScaleUpWindow }),
		Knob{Name: "scale_down_window", Label: "Scale-down window", Default: "5m",
			Help: "A replica is removed only when no reading within this time has needed it.",
		}.optionalDuration(func(s *Scenario) *OptionalDuration { return &s.ScaleDownWindow }),
	}
}

func parseSchedule(text string) (hours []int, err error) {
	for field := range strings.SplitSeq(text, ",") {
		replicas, err := strconv.Atoi(strings.TrimSpace(field))
		if err != nil || replicas < 1 || replicas > mostReplicas {
			return nil, fmt.Errorf("%q is not a number of replicas from 1 to %d; give one an hour, as in 2,2,4,8",
				strings.TrimSpace(field), mostReplicas)
		}
		hours = append(hours, replicas)
	}
	return hours, nil
}

// FormatSchedule writes the replicas of each hour as replica_schedule takes them.
func FormatSchedule(hours []int) string {
	words := make([]string, len(hours))
	for hour, replicas := range hours {
		words[hour] = strconv.Itoa(replicas)
	}
	return strings.Join(words, ",")
}

// Schedule is the replicas of each hour under replica_schedule, or nil.
func (s *Scenario) Schedule() []int {
	hours, _ := parseSchedule(s.ReplicaSchedule) // Resolve refuses one that cannot be read
	return hours
}

// ClockLayout is how schedule_start is written, for time.Format.
const ClockLayout = "15:04"

// ScheduleOffset is how long after midnight UTC the schedule begins.
func (s *Scenario) ScheduleOffset() time.Duration {
	at, _ := time.Parse(ClockLayout, s.ScheduleStart) // Resolve refuses one that cannot be read
	return time.Duration(60*at.Hour()+at.Minute()) * time.Minute
}

// Scales reports whether an autoscaler or a schedule sets the number of replicas.
func (s *Scenario) Scales() bool { return s.Autoscale == engine.On || s.ReplicaSchedule != "" }

// resolveScaling completes and checks the knobs of a fleet that scales.
func (su *Setup) resolveScaling() error {
	s := &su.Used
	if err := s.dropIdleAutoscaler(); err != nil || !s.Scales() {
		return err
	}
	s.ReplicaStartup = s.ReplicaStartup.Or(time.Minute)
	if s.Autoscale == engine.On {
		s.fillAutoscaler(su.Deployment.Ranks())
		return cmp.Or(s.checkScaling("autoscale"), s.checkAutoscaler(su.Deployment.Ranks()))
	}
	s.Replicas = s.Schedule()[0]
	if s.ReplicaStartup.Value >= time.Hour {
		return refuse("replica_startup replica_schedule", "a schedule needs a replica_startup below an hour")
	}
	return s.checkScaling("replica_schedule")
}

// dropIdleAutoscaler refuses an autoscaler's knobs without autoscale, and unsets them where it was turned off.
func (s *Scenario) dropIdleAutoscaler() error {
	for _, k := range autoscalerKnobs() {
		switch {
		case s.Autoscale == engine.On || k.Get(s) == "":
		case s.Autoscale == engine.Unset:
			return refuse(k.Name+" autoscale", "%s does nothing without autoscale", k.Name)
		default:
			if err := k.Set(s, ""); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Scenario) fillAutoscaler(ranks int) {
	s.MinReplicas = cmp.Or(s.MinReplicas, 1)
	s.MaxReplicas = cmp.Or(s.MaxReplicas, max(100, s.MinReplicas, s.Replicas))
	s.Replicas = min(max(s.Replicas, s.MinReplicas), s.MaxReplicas)
	s.AutoscaleMetric = cmp.Or(s.AutoscaleMetric, ScaleOnRunning)
	s.AutoscaleInterval = cmp.Or(s.AutoscaleInterval, 15*time.Second)
	s.ScaleDownWindow = s.ScaleDownWindow.Or(5 * time.Minute)
	switch {
	case s.AutoscaleTarget > 0:
	case s.AutoscaleMetric == ScaleOnKV:
		s.AutoscaleTarget = 0.7
	case s.AutoscaleMetric == ScaleOnWaiting:
		s.AutoscaleTarget = 5 * float64(ranks)
	default:
		s.AutoscaleTarget = min(32, 0.75*float64(s.MaxNumSeqs)) * float64(ranks)
	}
}

// checkScaling refuses what neither an autoscaler nor a schedule can be combined with.
func (s *Scenario) checkScaling(knob string) error {
	switch {
	case s.Autoscale == engine.On && s.ReplicaSchedule != "":
		return refuse("replica_schedule autoscale", "autoscale and replica_schedule both set the replicas; choose one")
	case s.TakesRealTime():
		return refuse("executor "+knob,
			"executor %s measures one engine; %s needs the model executor", s.Executor, knob)
	case s.AddReplicaAt > 0:
		return refuse("add_replica_at "+knob, "%s sets the replicas, and would undo add_replica_at", knob)
	case s.Router == PromptLength && s.PrefillReplicas == 0:
		return refuse("router "+knob, "%s scales one pool of replicas, and router prompt-length makes two", knob)
	}
	return nil
}

func (s *Scenario) checkAutoscaler(ranks int) error {
	// A reading within a tenth of the target changes nothing.
	const tolerance = 1.1
	target, slots := s.AutoscaleTarget, s.MaxNumSeqs*ranks
	switch {
	case s.MinReplicas > s.MaxReplicas:
		return refuse("min_replicas max_replicas",
			"min_replicas %d is above max_replicas %d", s.MinReplicas, s.MaxReplicas)
	case s.AutoscaleInterval < time.Second:
		return refuse("autoscale_interval", "autoscale_interval must be at least 1s")
	case s.AutoscaleMetric == ScaleOnKV && target*tolerance >= 1:
		return refuse("autoscale_target autoscale_metric",
			"autoscale_target %g would never add a replica: for kv it is a share of the pool, of at most 0.9", target)
	case s.AutoscaleMetric == ScaleOnRunning && target*tolerance >= float64(slots):
		return refuse("autoscale_target max_num_seqs", "autoscale_target %g would never add a replica: "+
			"that takes a tenth more running requests than the target, and max_num_seqs allows %d", target, slots)
	}
	return nil
}
