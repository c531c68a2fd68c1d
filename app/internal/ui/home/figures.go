package home

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/ui/bench"
	"tailroom/app/internal/ui/kit"
	"tailroom/internal/figure"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// figures are the run's headline numbers, each with its change from the pinned run.
type figures struct {
	latencies             []latencyStat
	never, headroom, slos *kit.Stat
}

// latencyStat shows one percentile of a latency.
type latencyStat struct {
	*kit.Stat
	metric     scenario.Metric
	percentile int // an index into percentileNames
}

// latency adds a figure for a percentile, by its name.
func (f *figures) latency(metric scenario.Metric, name string) *kit.Stat {
	names := percentileNames()
	stat := kit.NewStat(strings.ToUpper(string(metric)) + " " + name)
	f.latencies = append(f.latencies, latencyStat{stat, metric, slices.Index(names[:], name)})
	return stat
}

func percentileNames() [3]string { return [...]string{"p50", "p95", "p99"} }

func percentilesOf(p *result.Percentiles) [3]result.Latency {
	return [...]result.Latency{p.P50, p.P95, p.P99}
}

func newFigures(b *bench.Bench) fyne.CanvasObject {
	f := &figures{never: kit.NewStat("Never served"), headroom: kit.NewStat("KV low"), slos: kit.NewStat("SLOs")}
	card := func(stats ...*kit.Stat) fyne.CanvasObject {
		row := kit.Row(6)
		for _, s := range stats {
			row.Add(kit.Grow(1, s))
		}
		return kit.Grow(float32(len(stats)), kit.NewPressable(kit.NewSurface(kit.Inset(12, 6, row)), func() { showDetails(b) }))
	}
	ttft := card(f.latency(scenario.TTFT, "p50"), f.latency(scenario.TTFT, "p95"), f.latency(scenario.TTFT, "p99"))
	gaps := card(f.latency(scenario.ITL, "p50"), f.latency(scenario.ITL, "p95"), f.latency(scenario.ITL, "p99"))
	// Drafts lengthen the gaps while they speed a stream up, and only TPOT shows the second.
	pace := card(f.latency(scenario.TPOT, "p50"), f.latency(scenario.TPOT, "p99"), f.latency(scenario.ITL, "p99"))
	update := func() {
		showsPace := speculates(b.Run()) || speculates(b.Pinned())
		kit.SetVisible(gaps, !showsPace)
		kit.SetVisible(pace, showsPace)
		if run := b.Run(); run != nil {
			var before *result.Summary
			if pinned := b.Pinned(); pinned != nil && pinned != run {
				before = &pinned.Summary
			}
			f.show(&run.Summary, before)
		}
	}
	b.On(bench.RunChanged|bench.PinChanged, update)
	update()
	return kit.Row(kit.Gap, ttft, gaps, pace, card(f.never, f.headroom, f.slos))
}

func speculates(run *result.Run) bool { return run != nil && run.Setup.Used.NumSpeculativeTokens > 0 }

func (f *figures) show(now, before *result.Summary) {
	for _, stat := range f.latencies {
		tail, i := now.Tail(stat.metric), stat.percentile
		value := percentilesOf(&tail.Percentiles)[i]
		note, tone := "", kit.Muted
		switch {
		case before != nil:
			note, tone = latencyChange(percentilesOf(&before.Tail(stat.metric).Percentiles)[i], value)
		case value == result.Never:
			note = "served: " + percentilesOf(&tail.Served)[i].String()
		case tail.IsThin(percentileNames()[i]):
			note = "few samples"
		default:
			note = slowestClass(now, stat.metric, i)
		}
		stat.Value.Tone = toneIf(value == result.Never, kit.Bad)
		stat.Set(value.String(), note, tone)
	}
	f.showNever(now, before)
	f.showHeadroom(now, before)
	f.showSLOs(now, before)
}

// slowestClass names the class that is clearly worse off than everyone at a percentile, if one is.
func slowestClass(s *result.Summary, metric scenario.Metric, percentile int) (note string) {
	worst := percentilesOf(&s.Tail(metric).Percentiles)[percentile]
	worst += worst / 10
	for _, name := range slices.Sorted(maps.Keys(s.Classes)) {
		class := s.Classes[name]
		if value := percentilesOf(&class.Tail(metric).Percentiles)[percentile]; value > worst {
			worst, note = value, name+": "+value.String()
		}
	}
	return note
}

func toneIf(condition bool, tone kit.Tone) kit.Tone {
	if condition {
		return tone
	}
	return kit.Plain
}

const unchanged = "no change"

// latencyChange writes how a latency has moved; lower is better.
func latencyChange(was, is result.Latency) (string, kit.Tone) {
	tone := kit.Good
	if is > was {
		tone = kit.Bad
	}
	switch ratio := is.Ms() / was.Ms(); {
	case was == result.Absent || is == result.Absent:
		return "was " + was.String(), kit.Muted
	case was == is || math.Abs(ratio-1) < 0.005:
		return unchanged, kit.Muted
	case !was.Known() || !is.Known() || was == 0:
		return "was " + was.String(), tone
	case ratio >= 2:
		return "↑ " + figure.Compact(math.Round(ratio*10)/10) + "×", tone
	case ratio > 1:
		return fmt.Sprintf("↑ %.0f%%", 100*(ratio-1)), tone
	default:
		return fmt.Sprintf("↓ %.0f%%", min(100*(1-ratio), 99)), tone
	}
}

// was writes an earlier value, in the tone of a figure that has improved by some amount.
func was(value string, improved float64) (string, kit.Tone) {
	switch {
	case improved > 0:
		return "was " + value, kit.Good
	case improved < 0:
		return "was " + value, kit.Bad
	}
	return unchanged, kit.Muted
}

func (f *figures) showNever(now, before *result.Summary) {
	note, tone := "of "+figure.Count(now.Requests.Offered), kit.Muted
	if before != nil {
		note, tone = was(figure.Count(before.TTFT.Never), float64(before.TTFT.Never-now.TTFT.Never))
	}
	f.never.Value.Tone = toneIf(now.TTFT.Never > 0, kit.Bad)
	f.never.Set(figure.Count(now.TTFT.Never), note, tone)
}

func (f *figures) showHeadroom(now, before *result.Summary) {
	if now.LowestHeadroom == nil {
		f.headroom.Set(figure.Absent, "not seen", kit.Muted)
		return
	}
	note, tone := "of the pool", kit.Muted
	switch {
	case before != nil && before.LowestHeadroom != nil:
		note, tone = was(figure.Percent(*before.LowestHeadroom), math.Round(1000*(*now.LowestHeadroom-*before.LowestHeadroom)))
	case now.Preemptions != nil && *now.Preemptions > 0:
		note, tone = figure.Count(*now.Preemptions)+" preempted", kit.Warn
	}
	f.headroom.Set(figure.Percent(*now.LowestHeadroom), note, tone)
}

func missed(s *result.Summary) (subjects []string) {
	for _, v := range s.SLOs {
		if !v.Met {
			subjects = append(subjects, v.SLO.Subject())
		}
	}
	return subjects
}

func verdict(s *result.Summary) (string, kit.Tone) {
	switch count := len(missed(s)); {
	case s.SLOMet == nil:
		return "none", kit.Muted
	case count == 0:
		return "met", kit.Good
	default:
		return fmt.Sprintf("%d missed", count), kit.Bad
	}
}

func (f *figures) showSLOs(now, before *result.Summary) {
	note, tone := strings.Join(missed(now), ", "), kit.Muted
	if before != nil && before.SLOMet != nil && now.SLOMet != nil {
		earlier, _ := verdict(before)
		note, tone = was(earlier, float64(len(missed(before))-len(missed(now))))
	}
	value, valueTone := verdict(now)
	f.slos.Value.Set(value, valueTone)
	f.slos.Set(value, note, tone)
}
