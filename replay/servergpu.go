package replay

import (
	"time"

	"tailroom/engine/gpu"
	"tailroom/replay/internal/telemetry"
	"tailroom/replay/result"
)

// serverGPU is the card under a server on this machine.
type serverGPU struct {
	absent string // why there is none to read

	driver   gpu.Driver
	card     gpu.Card
	others   bool // more cards are at work, so this one's energy is not the server's
	recorder *telemetry.Recorder
}

// findServerGPU takes the card with the most memory in use among those that
// run a program. NVML cannot say which program is the server.
func findServerGPU(local bool, open func() (gpu.Driver, error)) *serverGPU {
	if !local {
		return &serverGPU{absent: "the server is on another machine"}
	}
	driver, err := open()
	if err != nil {
		return &serverGPU{absent: err.Error()}
	}
	g := &serverGPU{driver: driver, absent: "no program is computing on this machine's GPUs"}
	cards, _ := driver.Cards() // those that answer will do
	var most int64
	for _, card := range cards {
		reading := driver.Read(card)
		// Inside a container NVML may list no processes, but a server's memory still shows.
		if reading.Processes <= 0 && reading.MemoryUsedBytes < card.MemoryBytes/2 {
			continue
		}
		if g.others = g.absent == ""; !g.others || reading.MemoryUsedBytes > most {
			g.card, g.absent, most = card, "", reading.MemoryUsedBytes
		}
	}
	return g
}

func (g *serverGPU) watch(clock func() time.Duration) {
	if g.absent == "" {
		g.recorder = telemetry.Start(g.driver, g.card, clock)
	}
}

// stop takes the last reading. It may be called again.
func (g *serverGPU) stop() {
	if g.recorder != nil {
		g.recorder.Stop()
	}
	if g.driver != nil {
		g.driver.Close()
		g.driver = nil
	}
}

// annotate gives a run the card's readings, and returns warnings.
func (g *serverGPU) annotate(run *result.Run) []string {
	if g.recorder == nil {
		return nil
	}
	run.Telemetry = g.recorder.Telemetry()
	warnings := g.recorder.Throttled()
	if g.others {
		run.Telemetry.EnergyJoules = 0
		warnings = append(warnings, "several GPUs are at work here; the telemetry is of the one with the most memory in use, and no energy is given")
	}
	return warnings
}
