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

	lastTally  scrape.Acceptance // the server's own, at the last reading
	acceptance scrape.Acceptance // since the first reading
}

// newMonitor finds out whether the server has metrics, and where its counters stand.
func newMonitor(ctx context.Context, client *openai.Client, model string) *monitor {
	m := &monitor{client: client, model: model}
	first, tally, err := m.read(ctx)
	if err != nil {
		m.absent = "the server's /metrics could not be used: " + err.Error()
	}
	m.counter, m.lastTally = first.Preemptions, tally
	return m
}

func (m *monitor) read(ctx context.Context) (result.Scrape, scrape.Acceptance, error) {
	ctx, cancel := context.WithTimeout(ctx, scrapeLimit)
	defer cancel()
	page, err := m.client.Metrics(ctx)
	if err != nil {
		return result.Scrape{}, scrape.Acceptance{}, err
	}
	tally, _ := scrape.ParseAcceptance(page, m.model) // a fault there should not cost the rest
	reading, err := scrape.Parse(page, m.model)
	return reading, tally, err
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
	reading, tally, err := m.read(ctx)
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
	m.countDrafts(tally, reading.Running)
}

// countDrafts adds what vLLM's counters have gained, or SGLang's gauge once for each stream that is running.
func (m *monitor) countDrafts(tally scrape.Acceptance, running int) {
	switch {
	case tally.IsRecent:
		m.acceptance.Add(scrape.OfStreams(float64(max(running, 0)), tally.Length()))
		m.acceptance.Drafts = tally.Drafts
	case tally != scrape.Acceptance{}:
		m.acceptance.Add(tally.Since(m.lastTally))
		m.lastTally = tally
	}
}

// speculation is what the server's drafts have come to so far, or nil if it has verified none.
func (m *monitor) speculation() *result.ServerSpeculation {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.acceptance.Verifications == 0 {
		return nil
	}
	return &result.ServerSpeculation{Drafts: m.acceptance.Drafts, AcceptanceLength: m.acceptance.Length()}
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
