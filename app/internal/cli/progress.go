package cli

import (
	"io"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"tailroom/app/internal/text"
)

// quietFor is how long work may take before it gets a bar.
const quietFor = 300 * time.Millisecond

// progress is a bar on standard error. It shows only on a terminal, and only once
// the work has proved long. Its methods may be called from any goroutine.
type progress struct {
	mu    sync.Mutex
	to    io.Writer // nil when nothing is to be shown
	label string
	began time.Time
	bar   *progressbar.ProgressBar
}

// progress starts a bar. Call its done before printing anything.
func (a *app) progress(label string) *progress {
	p := &progress{label: label, began: time.Now()}
	if f, ok := a.stderr.(*os.File); ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" {
		p.to = f
	}
	return p
}

// set says how much of the work is done. A total of 0 is an unknown one.
func (p *progress) set(done, total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.to == nil || time.Since(p.began) < quietFor {
		return
	}
	// The bar counts thousandths, since totals change, and is never full, which would end it.
	const whole = 1000
	if p.bar == nil {
		length := whole
		if total <= 0 {
			length = -1
		}
		p.bar = progressbar.NewOptions(length, progressbar.OptionSetWriter(p.to), progressbar.OptionSetDescription(text.Line(p.label)),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetWidth(24), progressbar.OptionSetSpinnerChangeInterval(0))
	}
	if total > 0 {
		done = min(int64(float64(done)/float64(total)*whole), whole-1)
	}
	_ = p.bar.Set64(done) // a bar that cannot be drawn is no reason to stop
}

// count is set for callbacks that count in int.
func (p *progress) count(done, total int) { p.set(int64(done), int64(total)) }

// share is set for callbacks that give a share from 0 to 1.
func (p *progress) share(share float64) { p.set(int64(share*1e6), 1e6) }

// describe changes the words beside the bar.
func (p *progress) describe(label string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.label = label; p.bar != nil {
		p.bar.Describe(text.Line(label))
	}
}

// done wipes the bar for good.
func (p *progress) done() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar != nil {
		_ = p.bar.Clear()
	}
	p.to, p.bar = nil, nil
}
