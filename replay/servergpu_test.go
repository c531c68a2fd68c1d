package replay

import (
	"testing"
	"time"

	"tailroom/engine/gpu"
	"tailroom/replay/result"
)

// machine has a card of 100 bytes for each reading.
type machine struct {
	gpu.Driver
	readings []gpu.Reading
}

func (m machine) Close()                         {}
func (m machine) Read(card gpu.Card) gpu.Reading { return m.readings[card.Index] }

func (m machine) Cards() (cards []gpu.Card, _ error) {
	for i := range m.readings {
		cards = append(cards, gpu.Card{Index: i, Name: string(rune('A' + i)), MemoryBytes: 100})
	}
	return cards, nil
}

func TestWhichCardIsTheServers(t *testing.T) {
	idle, small, large := gpu.Reading{MemoryUsedBytes: 5}, gpu.Reading{MemoryUsedBytes: 10, Processes: 1}, gpu.Reading{MemoryUsedBytes: 90}
	for _, c := range []struct {
		local    bool
		readings []gpu.Reading
		device   string
		warnings int
	}{
		{true, []gpu.Reading{idle, small}, "B", 0},
		{true, []gpu.Reading{small, large, small}, "B", 1},
		{true, []gpu.Reading{idle}, "", 0},
		{false, []gpu.Reading{large}, "", 0},
	} {
		card := findServerGPU(c.local, func() (gpu.Driver, error) { return machine{readings: c.readings}, nil })
		card.watch(func() time.Duration { return 0 })
		card.stop()
		var run result.Run
		warnings, device := card.annotate(&run), ""
		if run.Telemetry != nil {
			device = run.Telemetry.Device
		}
		if device != c.device || len(warnings) != c.warnings || (card.absent == "") != (device != "") {
			t.Errorf("%+v: device %q, %q, warnings %q", c, device, card.absent, warnings)
		}
	}
}
