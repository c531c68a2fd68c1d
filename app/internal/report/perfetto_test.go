package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"
	"time"
)

func TestPerfettoHoldsEveryStepAndRequest(t *testing.T) {
	run := replayed(t, "run", blocked(t), "{}").Result
	read := func(from, to time.Duration) (steps int, first []string) {
		var file bytes.Buffer
		check(t, WritePerfetto(t.Context(), &file, run, from, to))
		var decoded struct {
			TraceEvents []struct {
				Ph, Name string
				Ts, Dur  float64
				ID2      struct{ Local string }
			}
		}
		check(t, json.Unmarshal(file.Bytes(), &decoded))
		for _, e := range decoded.TraceEvents {
			if e.Ph == "X" && e.Dur == 10_000 {
				steps++
			}
			if e.ID2.Local == "0x1" {
				first = append(first, fmt.Sprint(e.Ph, " ", e.Name, " ", e.Ts/1000))
			}
		}
		return steps, first
	}
	steps, request := read(0, 0)
	same(t, "steps", 13, steps)
	same(t, "the first short request", []string{
		"b short 0", "b queue 0", "e queue 100", "b prefill 100", "e prefill 110", "b decode 110", "e decode 130", "e short 130",
	}, request)
	steps, _ = read(20*time.Millisecond, 50*time.Millisecond)
	same(t, "steps in a part", 3, steps)
	same(t, "a time", "1234.005", micros(1234005))
}
