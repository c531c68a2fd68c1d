package chart

import (
	"math"
	"sort"

	"tailroom/engine/gpu"
	"tailroom/replay/result"
)

// GPULoad shows how busy the card was, and how full its memory.
func (r *Run) GPULoad(v View) *Chart {
	return r.gpuChart(v, "Load", Axis{Unit: Share, Max: 1},
		gpuSeries{"utilisation", Series(0), func(s *result.GPUSample) float64 { return s.Utilization }},
		gpuSeries{"memory in use", KV, func(s *result.GPUSample) float64 {
			return float64(s.MemoryUsedBytes) / float64(r.run.Telemetry.MemoryBytes)
		}})
}

// GPUClocks shows the card's clocks.
func (r *Run) GPUClocks(v View) *Chart {
	return r.gpuChart(v, "Clocks", Axis{Label: "MHz", Unit: Count},
		gpuSeries{"cores", Series(0), func(s *result.GPUSample) float64 { return float64(s.SMClockMHz) }},
		gpuSeries{"memory", KV, func(s *result.GPUSample) float64 { return float64(s.MemoryClockMHz) }})
}

// GPUPower shows what the card drew.
func (r *Run) GPUPower(v View) *Chart {
	return r.gpuChart(v, "Power", Axis{Label: "W"},
		gpuSeries{"power", Series(0), func(s *result.GPUSample) float64 { return s.PowerWatts }})
}

// GPUTemperature shows how hot the card was.
func (r *Run) GPUTemperature(v View) *Chart {
	return r.gpuChart(v, "Temperature", Axis{Label: "°C", Unit: Count, Tight: true},
		gpuSeries{"temperature", Series(0), func(s *result.GPUSample) float64 { return float64(s.Celsius) }})
}

type gpuSeries struct {
	name  string
	color Color
	value func(*result.GPUSample) float64 // negative where it was not reported
}

// gpuChart draws some of the card's readings over a tint wherever it was throttled.
func (r *Run) gpuChart(v View, title string, y Axis, series ...gpuSeries) *Chart {
	if r.run.Telemetry == nil {
		return Blank(title, "No GPU was watched during this run.")
	}
	v = r.complete(v)
	samples := r.run.Telemetry.Samples
	first := sort.Search(len(samples), func(i int) bool { return samples[i].At >= v.From })
	last := sort.Search(len(samples), func(i int) bool { return samples[i].At > v.To })
	samples = samples[max(0, first-1):min(len(samples), last+1)]

	c := &Chart{Title: title, X: v.Axis(), Y: y, Layers: throttleShades(samples), Empty: "The card did not report this."}
	for _, s := range series {
		line := Line{Name: s.name, Color: s.color, Unkeyed: len(series) == 1}
		for i := range samples {
			value := s.value(&samples[i])
			if value >= 0 && !math.IsInf(value, 0) {
				c.Empty = ""
			} else {
				value = math.NaN()
			}
			line.Points = append(line.Points, XY{samples[i].At.Seconds(), value})
		}
		c.Layers = append(c.Layers, line)
	}
	return c
}

// throttleShades covers each run of throttled samples, up to the sample after it.
func throttleShades(samples []result.GPUSample) (shades []Layer) {
	throttled := func(i int) bool { return gpu.Throttle(samples[i].ThrottleReasons)&gpu.Slowed != 0 }
	name := "throttled"
	for i := 0; i < len(samples); i++ {
		if !throttled(i) {
			continue
		}
		from := samples[i].At
		for i < len(samples)-1 && throttled(i) {
			i++
		}
		shades, name = append(shades, Shade{Name: name, Color: Series(1), From: from.Seconds(), To: samples[i].At.Seconds()}), ""
	}
	return shades
}
