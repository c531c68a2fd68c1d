package store

import (
	"os"
	"testing"
	"time"

	"tailroom/internal/shareddata"
	"tailroom/replay/read"
	"tailroom/replay/trace"
)

const azureKnobs = "{max_num_batched_tokens: 2048, max_num_seqs: 256}"

func azureHour(tb testing.TB) *trace.Trace {
	path := shareddata.Path(tb, "traces", "azure2023", "AzureLLMInferenceTrace_conv.csv")
	tr, _, err := read.Open(tb.Context(), []string{path}, read.Options{})
	check(tb, err)
	return tr
}

func fileBytes(tb testing.TB, s *Store) int64 {
	check(tb, s.Close())
	info, err := os.Stat(s.Path())
	check(tb, err)
	return info.Size()
}

func TestTheAzureHourTakesUnderFiveMegabytes(t *testing.T) {
	s, tr := newStore(t), azureHour(t)
	save(t, s, replayed(t, tr, azureKnobs), tr, Label{})
	if size := fileBytes(t, s); size > 5e6 {
		t.Errorf("the database has %d bytes", size)
	}
}

// aMillion repeats the Azure hour, for a little over two days.
func aMillion(tb testing.TB) *trace.Trace {
	hour := azureHour(tb).Requests
	var b trace.Builder
	for i := range 1_000_000 {
		r := hour[i%len(hour)]
		r.Shift(time.Duration(i/len(hour)) * time.Hour)
		check(tb, b.Add(r, trace.Extra{}))
	}
	return b.Build()
}

func BenchmarkMillion(b *testing.B) {
	tr := aMillion(b)
	run := replayed(b, tr, azureKnobs)
	b.Run("save", func(b *testing.B) {
		for b.Loop() {
			s := newStore(b)
			save(b, s, run, tr, Label{})
			b.ReportMetric(float64(fileBytes(b, s))/1e6, "MB")
		}
	})
	s := newStore(b)
	id := save(b, s, run, tr, Label{}).ID
	b.Run("load", func(b *testing.B) {
		for b.Loop() {
			_, err := s.Load(b.Context(), id)
			check(b, err)
		}
	})
}

func BenchmarkListAThousand(b *testing.B) {
	s, tr := newStore(b), traffic(b, 200)
	run := replayed(b, tr, azureKnobs)
	for range 1000 {
		save(b, s, run, tr, Label{Tags: []string{"peak"}})
	}
	for b.Loop() {
		list(b, s)
	}
}
