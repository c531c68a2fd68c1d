package live

import (
	"context"
	"slices"
	"sync"
	"time"

	"tailroom/replay/internal/openai"
	"tailroom/replay/internal/scrape"
	"tailroom/replay/result"
)

const (
	scrapeEvery = 500 * time.Millisecond
	scrapeLimit = 3 * time.Second
)

// monitor reads the server's /metrics while the load runs.
type monitor struct {
	client *openai.Client
	model  string
	absent string // why the server is not scraped, or empty

	mu      sync.Mutex
	scrapes []result.Scrape
	counter int // the server's count of preemptions at the last reading, or -1
	since   int // preemptions since the first reading
}

// newMonitor finds out whether the server has metrics, and where its counters stand.
func newMonitor(ctx context.Context, client *openai.Client, model string) *monitor {
	m := &monitor{client: client, model: model}
	first, err := m.read(ctx)
	if err != nil {
		m.absent = "the server's /metrics could not be used: " + err.Error()
	}
	m.counter = first.Preemptions
	return m
}

func (m *monitor) read(ctx context.Context) (result.Scrape, error) {
	ctx, cancel := context.WithTimeout(ctx, scrapeLimit)
	defer cancel()
	page, err := m.client.Metrics(ctx)
	if err != nil {
		return result.Scrape{}, err
	}
	return scrape.Parse(page, m.model)
}

// start scrapes until stop is called, which takes a last reading unless ctx has ended.
func (m *monitor) start(ctx context.Context, clock func() time.Duration) (stop func()) {
	if m.absent != "" {
		return func() {}
	}
	ticking, cancel := context.WithCancel(ctx)
	var loop sync.WaitGroup
	loop.Go(func() {
		ticker := time.NewTicker(scrapeEvery)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				m.take(ticking, clock)
			case <-ticking.Done():
				return
			}
		}
	})
	return func() {
		cancel()
		loop.Wait()
		m.take(ctx, clock)
	}
}

// take records a reading. One that fails leaves a hole, as a server under load may be slow to answer.
func (m *monitor) take(ctx context.Context, clock func() time.Duration) {
	reading, err := m.read(ctx)
	if err != nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if total := reading.Preemptions; total >= 0 {
		if m.counter < 0 || total < m.counter {
			m.counter = 0 // the counter is new, or the server restarted
		}
		m.since, m.counter = m.since+total-m.counter, total
		reading.Preemptions = m.since
	}
	reading.At = clock()
	m.scrapes = append(m.scrapes, reading)
}

// readings returns the scrapes so far, or why there are none.
func (m *monitor) readings() ([]result.Scrape, string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.absent == "" && len(m.scrapes) == 0 {
		return nil, "no reading of the server's /metrics has come back"
	}
	return slices.Clone(m.scrapes), m.absent
}
