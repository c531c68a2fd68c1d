package result

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestPercentilesAreNearestRankOverEveryone(t *testing.T) {
	latencies := []Latency{Absent, Never, Never, Never}
	for i := 997; i >= 1; i-- {
		latencies = append(latencies, Latency(i))
	}
	d := NewDistribution(latencies)
	for percentile, want := range map[float64]Latency{0.01: 1, 50: 500, 50.01: 501, 99: 990, 99.7: 997, 99.71: Never, 100: Never} {
		if got := d.At(percentile); got != want {
			t.Errorf("p%g is %d, want %d", percentile, got, want)
		}
	}
	if d.Served().At(100) != 997 || d.Never() != 3 || d.Mean() != 499 || d.Thin(99) || !d.Thin(99.1) {
		t.Errorf("got %+v", d.Tail())
	}
	if got := NewDistribution(nil).At(50); got != Absent {
		t.Errorf("the median of nothing is %d", got)
	}
}

func TestSortLatencies(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		seeds := rapid.SliceOfN(rapid.Int64Range(0, 1<<62), 1, 8).Draw(t, "values")
		var values []Latency
		for i := range 3000 {
			values = append(values, Latency(seeds[i%len(seeds)]/int64(1+i*7919%1000)))
		}
		want := slices.Sorted(slices.Values(values))
		if sortLatencies(values, nil); !slices.Equal(values, want) {
			t.Fatal("not sorted")
		}
	})
}

func TestMergedRanksAsOneDistributionDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var everyone []Latency
		var parts []*Distribution
		latency := rapid.SampledFrom([]Latency{Absent, Never, 0, 1, 2, 3, 5, 8})
		for _, class := range rapid.SliceOfN(rapid.SliceOf(latency), 1, 6).Draw(t, "classes") {
			everyone = append(everyone, class...)
			parts = append(parts, NewDistribution(class))
		}
		got, want := merged(parts, make([]Latency, len(everyone))), NewDistribution(everyone)
		if !slices.Equal(got.values, want.values) || got.Count() != want.Count() {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}

func TestHistogramIsWithinOnePercentAndHasTheExactMaximum(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var h, read Histogram
		var gaps []time.Duration
		var latencies []Latency
		for _, v := range rapid.SliceOfN(rapid.Int64Range(0, 1<<45), 1, 200).Draw(t, "gaps") {
			gaps, latencies = append(gaps, time.Duration(v)), append(latencies, Latency(v), Latency(v))
		}
		h.AddAll(gaps, 2)
		data, err := h.MarshalBinary()
		if err != nil || read.UnmarshalBinary(data) != nil {
			t.Fatal("it does not survive being stored")
		}
		exact, binned := NewDistribution(latencies), read.Distribution()
		p := rapid.Float64Range(0, 100).Draw(t, "percentile")
		if got, want := binned.At(p), exact.At(p); got < want || got-want > want/100 || binned.At(100) != exact.At(100) {
			t.Fatalf("p%g is %d, want %d", p, got, want)
		}
	})
}

func TestLatencyText(t *testing.T) {
	for l, want := range map[Latency]string{Never: "never", Absent: "–", 41_234_567: "41.2 ms", 999_700_000: "1.00 s", 18_400_000_000: "18.4 s", 250_000: "0.25 ms"} {
		if got := l.String(); got != want {
			t.Errorf("%d reads %q, want %q", int64(l), got, want)
		}
	}
}
