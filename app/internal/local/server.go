package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"tailroom/app/internal/tether"
	"tailroom/internal/figure"
)

const (
	healthEvery = 250 * time.Millisecond
	healthLimit = 30 * time.Second // SGLang generates a token to answer

	// silenceLimit ends a start-up that has hung. Loading has no limit of its own, since it may include a download.
	silenceLimit = 30 * time.Minute
	// lastWords is how long an engine that has begun to fail is given to say why and exit.
	lastWords = 3 * time.Second
)

// server is an engine that has been started.
type server struct {
	*tether.Process
	title  string
	health string // the URL
	log    *engineLog
}

func (p *Plan) start(logCopy io.Writer) (*server, error) {
	// The plan may have waited long for its confirmation, and load must never go to another program.
	if _, err := freePort(p.port); err != nil {
		return nil, err
	}
	s := &server{
		title:  p.Engine.Title,
		health: "http://" + p.address() + "/health",
		log:    &engineLog{copyTo: logCopy, fatal: make(chan struct{})},
	}
	var err error
	s.Process, err = tether.Start(tether.Command{
		Args:    p.Command.Args,
		Env:     environment(p.Command.Env),
		Output:  s.log,
		Scratch: p.folder,
	})
	if err != nil {
		return nil, fmt.Errorf("%s did not start: %w", s.title, err)
	}
	return s, nil
}

// whileAlive returns a context that ends when the engine does, or when its front end outlives its scheduler.
func (s *server) whileAlive(ctx context.Context) (context.Context, context.CancelFunc) {
	alive, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		select {
		case <-s.Exited():
		case <-s.log.fatal:
		case <-alive.Done():
		}
	}()
	return alive, cancel
}

func (s *server) isHealthy(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, healthLimit)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.health, nil)
	if err != nil {
		return false
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request) // no proxy and no redirects
	if err != nil {
		return false
	}
	_ = response.Body.Close() // the status says all
	return response.StatusCode == http.StatusOK
}

func (s *server) awaitHealth(ctx context.Context, watch Watch) error {
	began := time.Now()
	for {
		line, heard := s.log.latest()
		watch.report(Progress{Stage: Loading, LastLine: line})
		if s.isHealthy(ctx) {
			return nil
		}
		if min(time.Since(began), time.Since(heard)) > silenceLimit {
			return fmt.Errorf("it has neither answered nor printed anything for %s", figure.Span(silenceLimit))
		}
		select {
		case <-time.After(healthEvery):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *server) checkSurvived(ctx context.Context) error {
	if !s.isHealthy(ctx) {
		return errors.New("it no longer answers")
	}
	return nil
}

// blame stops the engine and explains what went wrong with it, unless it was the user who ended ctx.
func (s *server) blame(ctx context.Context, what string, seen error) error {
	cause := seen.Error()
	select {
	case <-ctx.Done():
	case <-s.Exited():
		cause = exitWords(s.Err())
	case <-time.After(lastWords):
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	s.Stop()
	return &Failure{message: s.title + " " + what + ": " + s.log.explain(cause), Log: s.log.lastLines()}
}
