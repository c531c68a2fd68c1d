package searches

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/table"
	"tailroom/app/internal/text"
	"tailroom/internal/figure"
	"tailroom/planner/capacity"
	"tailroom/planner/trial"
	"tailroom/replay/scenario"
)

// way is a row of a plan's day.
type way struct {
	name string
	*capacity.Scaling
}

func ways(r *capacity.Report) []way {
	d := r.Day
	if d == nil {
		return nil
	}
	all := []way{{"fixed", d.Fixed}, {"schedule", d.Schedule}, {"autoscaler", d.Autoscaler}, {"as given", d.Given}}
	return slices.DeleteFunc(all, func(w way) bool { return w.Scaling == nil })
}

// Day sets a plan's fixed fleet beside those that scale. It has no rows for a plan without a day.
func Day(r *capacity.Report) *table.Table {
	t := table.New("Fleet", ">Replicas", ">GPU-hours a day", ">A day", ">A month", ">1M tokens",
		">Missed if reshuffled", ">Missed windows")
	for _, w := range ways(r) {
		replicas := strconv.Itoa(w.Fleet.MostServing)
		if w.Fleet.FewestServing < w.Fleet.MostServing {
			replicas = strconv.Itoa(w.Fleet.FewestServing) + " to " + replicas
		}
		cells := []string{
			w.name, replicas, figure.Number(w.GPUHoursPerDay), figure.Money(w.CostPerDay),
			figure.Money(w.CostPerMonth), figure.Money(w.CostPerMillionTokens),
			missedWindows(w.Unseen), missedWindows(&w.Score),
		}
		t.Rows = append(t.Rows, table.Row{Cells: cells, Missed: !w.Score.Met, Scenario: &w.Scenario})
	}
	return t
}

// missedWindows counts them, or gives the verdict on a run that no window speaks for.
func missedWindows(s *trial.Score) string {
	switch {
	case s == nil:
		return figure.Absent
	case s.Windows == nil || !s.Met && s.Windows.Missed == 0:
		return Room(s)
	}
	return figure.Count(s.Windows.Missed) + " of " + figure.Count(s.Windows.Count)
}

// DayNotes are the paragraphs that go with Day: each way's settings and saving, and what the figures suppose.
func DayNotes(r *capacity.Report) (notes []string) {
	d := r.Day
	if d == nil {
		return nil
	}
	if s := d.Schedule; s != nil {
		notes = append(notes, "The schedule "+saving(s, d.Fixed)+": "+ScalingKeys(&s.Scenario)+". "+
			firstHour(&s.Scenario))
	}
	if warning := shortSchedule(r); warning != "" {
		notes = append(notes, "Warning: "+warning)
	}
	if d.NoSchedule != "" && d.NoSchedule != d.NoAutoscaler {
		notes = append(notes, d.NoSchedule)
	}
	if d.NoAutoscaler != "" {
		notes = append(notes, d.NoAutoscaler)
	}
	if a := d.Autoscaler; a != nil {
		startup := a.Scenario.ReplicaStartup.Or(time.Minute).Value
		const words = "The autoscaler %s: %s. " +
			"It counts on a new replica serving after %s; give yours as replica_startup."
		notes = append(notes, fmt.Sprintf(words, saving(a, d.Fixed), ScalingKeys(&a.Scenario), figure.Span(startup)))
	}
	if g := d.Given; g != nil {
		notes = append(notes, fmt.Sprintf("The deployment as given (%s) %s.", Deployment(g.Scenario), outcome(&g.Score)))
	}
	return append(notes, dayBasis(r))
}

func firstHour(s *scenario.Scenario) string {
	if s.ScheduleStart == "" {
		return "Its hours count from the trace's start, whose time of day is not known. " +
			"A KEDA manifest starts them at 00:00 UTC, unless you give schedule_start."
	}
	return "Its first hour begins at " + s.ScheduleStart + " UTC, in its scenario and in its KEDA manifest."
}

// unseenWarning is empty unless a way missed the SLOs on reshuffled traffic.
func unseenWarning(name string, way, fixed *capacity.Scaling) string {
	if way.Unseen == nil || way.Unseen.Met {
		return ""
	}
	words := "The " + name + " may not hold on another day: on reshuffled traffic it " + way.Unseen.String() + "."
	if fixed.Unseen != nil && !fixed.Unseen.Met {
		words += " The fixed fleet missed its check too."
	}
	return words
}

// shortSchedule is empty unless a plan has a schedule for less than a day.
func shortSchedule(r *capacity.Report) string {
	if r.Day == nil || r.Day.Schedule == nil || len(r.Day.Schedule.Scenario.Schedule()) >= 24 {
		return ""
	}
	const words = "The schedule covers only %d hours and then starts again, whatever the rest of the day brings. " +
		"Plan on a whole day before you deploy it."
	return fmt.Sprintf(words, len(r.Day.Schedule.Scenario.Schedule()))
}

// DayWarnings are the reasons not to deploy a plan's schedule or autoscaler as it is.
func DayWarnings(r *capacity.Report) (warnings []string) {
	for _, w := range ways(r) {
		if w.Score.Met && (w.Scaling == r.Day.Schedule || w.Scaling == r.Day.Autoscaler) {
			warnings = append(warnings, unseenWarning(w.name, w.Scaling, r.Day.Fixed))
		}
	}
	return slices.DeleteFunc(append(warnings, shortSchedule(r)), func(words string) bool { return words == "" })
}

func outcome(s *trial.Score) string {
	if s.Met {
		return "meets the SLOs with " + Room(s)
	}
	return s.String()
}

// saving compares a way with the fixed fleet, unless it misses the SLOs.
func saving(way, fixed *capacity.Scaling) string {
	if !way.Score.Met {
		return way.Score.String()
	}
	words := "saves nothing"
	if saved := 1 - way.GPUHoursPerDay/fixed.GPUHoursPerDay; saved >= 0.005 {
		words = fmt.Sprintf("saves %.0f%% of the GPU-hours", 100*saved)
	}
	if way.Unseen != nil && !way.Unseen.Met {
		words += ", but on the reshuffled traffic it " + way.Unseen.String()
	}
	return words
}

func dayBasis(r *capacity.Report) string {
	words := "Reshuffled traffic has the same requests at other moments, and none of these was tuned on it."
	if hours := r.Day.Hours; math.Round(hours) == 0 || math.Mod(math.Round(hours), 24) != 0 {
		const part = " The traffic lasts %s, which is not whole days. The costs of a day and a month suppose that it " +
			"repeats round the clock; plan on a whole day to learn what one costs."
		words += fmt.Sprintf(part, figure.Span(time.Duration(hours*float64(time.Hour))))
	}
	words += " A month is 730 hours."
	if r.Fleet.Spare {
		words += " Spares are left out here."
	}
	if r.Fleet.Split {
		words += " Only the replicas that decode are counted and scaled, though all are paid for."
	}
	return words
}

// ScalingKeys writes the knobs with which a scenario scales, as in "autoscale: true, min_replicas: 2".
func ScalingKeys(s *scenario.Scenario) string {
	var keys []string
	for _, name := range []string{
		"replica_schedule", "autoscale", "autoscale_metric", "autoscale_target", "min_replicas", "max_replicas",
		"autoscale_interval", "scale_up_window", "scale_down_window",
	} {
		if k, err := scenario.Lookup(name); err == nil && k.Get(s) != "" {
			keys = append(keys, name+": "+k.Get(s))
		}
	}
	return strings.Join(keys, ", ")
}

// DayChart plots the replicas that each way pays for over time. Its Chart is nil for a plan without a day.
func DayChart(r *capacity.Report) Plot {
	all := ways(r)
	if len(all) == 0 {
		return Plot{}
	}
	c := &chart.Chart{Title: "Replicas paid for", X: chart.Axis{Unit: chart.Seconds}, Y: chart.Axis{Unit: chart.Count}}
	colors := []chart.Color{chart.Muted, chart.Series(0), chart.Series(1), chart.Ink} // none that reads as met
	for i, w := range all {
		line := chart.Line{Name: w.name, Color: colors[i], Steps: true, Thin: len(w.Fleet.Sizes) > 100}
		end := time.Duration(w.Fleet.Sizes[0].At).Seconds() + 3600*r.Day.Hours
		for _, size := range w.Fleet.Sizes {
			if at := time.Duration(size.At).Seconds(); at <= end {
				line.Points = append(line.Points, chart.XY{X: at, Y: float64(size.Paid())})
			}
		}
		last := line.Points[len(line.Points)-1]
		last.X = end
		line.Points = append(line.Points, last)
		c.Layers = append(c.Layers, line)
	}
	return Plot{Chart: c}
}

// DayExport is a file that a plan's day may give.
type DayExport struct {
	Flag, Title, FileName string

	// Encode writes it for a file of some name. It is nil if the plan has nothing of the kind that meets the SLOs.
	Encode func(fileName string) ([]byte, error)
	// Missing is then the reason, as a sentence.
	Missing string
	// Warning says why the file should not be deployed as it is. A file of YAML also has it as a comment.
	Warning string
}

// DayExports lists the files, whether or not the plan has them. r may be nil.
func DayExports(r *capacity.Report) []DayExport {
	exports := []DayExport{
		{Flag: "schedule-out", Title: "Scenario with the schedule", FileName: "schedule.yaml"},
		{Flag: "autoscaler-out", Title: "Scenario with the autoscaler", FileName: "autoscaler.yaml"},
		{Flag: "keda-out", Title: "KEDA ScaledObject of the autoscaler", FileName: "scaledobject.yaml"},
	}
	r = cmp.Or(r, new(capacity.Report))
	d, noDay := cmp.Or(r.Day, new(capacity.Day)), r.NoDay
	if r.Day == nil && r.Stopped {
		noDay = cmp.Or(noDay, "The search was stopped before it came to that.")
	}
	const none = "The plan has no such fleet that meets the SLOs."
	exports[0].Missing = cmp.Or(noDay, d.NoSchedule, none)
	exports[1].Missing = cmp.Or(noDay, d.NoAutoscaler, none)
	exports[2].Missing = exports[1].Missing
	if s := d.Schedule; s != nil && s.Score.Met {
		exports[0].Encode = s.Scenario.Encode
		exports[0].Warning = strings.TrimSpace(unseenWarning("schedule", s, d.Fixed) + " " + shortSchedule(r))
	}
	if a := d.Autoscaler; a != nil && a.Score.Met {
		exports[1].Encode = a.Scenario.Encode
		exports[1].Warning = unseenWarning("autoscaler", a, d.Fixed)
		exports[2].Warning = exports[1].Warning
		exports[2].Missing = "No real engine runs this scenario, so it has no manifest."
		if a.ScaledObject != "" {
			exports[2].Encode = func(string) ([]byte, error) { return []byte(a.ScaledObject), nil }
		}
	}
	for i, export := range exports {
		if export.Encode != nil && export.Warning != "" {
			exports[i].Encode = export.encodeWithWarning
		}
	}
	return exports
}

func (e DayExport) encodeWithWarning(fileName string) ([]byte, error) {
	data, err := e.Encode(fileName)
	if err != nil || json.Valid(data) { // JSON has no comments
		return data, err
	}
	return append([]byte("# Warning: "+text.Line(e.Warning)+"\n"), data...), nil
}
