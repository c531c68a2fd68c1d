package local

import (
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"tailroom/internal/lazy"
)

const (
	keptLines   = 20
	longestLine = 1000
)

// engineLog takes what an engine prints, and keeps its last lines and those that explain a failure.
// The zero value can be used.
type engineLog struct {
	copyTo io.Writer     // or nil
	fatal  chan struct{} // closed when a line shows that the scheduler is dead; may be nil

	mu      sync.Mutex
	partial []byte
	lines   []string
	heard   time.Time
	clues   clues
}

// Write implements io.Writer, and never fails.
func (l *engineLog) Write(output []byte) (int, error) {
	if l.copyTo != nil {
		_, _ = l.copyTo.Write(output) // a full disk must not end the measurement
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.heard = time.Now()
	for _, b := range output {
		switch {
		case b == '\n' || b == '\r': // progress bars end their lines with the second
			l.endLine()
		case len(l.partial) < longestLine:
			l.partial = append(l.partial, b)
		}
	}
	return len(output), nil
}

var colourCode = lazy.Regexp(`\x1b\[[0-9;]*[A-Za-z]`)

func (l *engineLog) endLine() {
	line := strings.TrimRight(colourCode().ReplaceAllString(string(l.partial), ""), " \t")
	l.partial = l.partial[:0]
	if line == "" {
		return
	}
	l.lines = append(l.lines[max(0, len(l.lines)-keptLines+1):], line)
	wasDead := l.clues.schedulerDied
	l.clues.read(line)
	if l.fatal != nil && l.clues.schedulerDied && !wasDead {
		close(l.fatal)
	}
}

// latest returns the last whole line, and when the engine last printed anything.
func (l *engineLog) latest() (line string, heard time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.lines) > 0 {
		line = l.lines[len(l.lines)-1]
	}
	return line, l.heard
}

// lastLines is for a program that has ended.
func (l *engineLog) lastLines() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.endLine()
	return slices.Clone(l.lines)
}

// explain gives the cause of a failure that the log shows, or else the one that was seen from outside.
func (l *engineLog) explain(seen string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.endLine()
	return l.clues.explain(seen)
}
