package replay

import (
	"time"

	"tailroom/replay/internal/openai"
	"tailroom/replay/result"
)

// serverGPU is the card under a server.
type serverGPU struct{ absent string }

func findServerGPU(openai.Endpoint) *serverGPU {
	return &serverGPU{absent: "the server's GPU is not read"}
}
func (g *serverGPU) watch(func() time.Duration)             {}
func (g *serverGPU) close()                                 {}
func (g *serverGPU) telemetry() (*result.Telemetry, string) { return nil, g.absent }
