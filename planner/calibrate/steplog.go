package calibrate

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"tailroom/engine"
	"tailroom/internal/usertext"
	"tailroom/internal/vllmplugin"
	"tailroom/replay/trace"
)

// Step is one batch and the time that it really took.
type Step struct {
	Totals engine.Totals
	Time   time.Duration
}

// Marks by which the two kinds of step log are recognised.
const (
	stepLogMark   = `"chunk_sizes"`
	iterationMark = " context requests, "
)

const (
	longestLine   = 64 << 20
	longestStepMS = 3600e3
)

// errNoSteps says that a file is no step log, and may be a trace.
var errNoSteps = errors.New("no steps")

// stepReader collects the non-empty steps of one log.
type stepReader struct {
	speculation
	window     int // the model's sliding window
	steps      []Step
	iterations map[string]*batchGuess // by engine, where a log holds several
	warnings   []string
}

// read takes in a log of either kind. One that begins as a table or as other JSON is given up at once.
func (s *stepReader) read(ctx context.Context, name string, r io.Reader) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, longestLine)
	var bad error // forgiven if its line proves to be the last
	seen := false
	for n := 1; lines.Scan(); n++ {
		line := bytes.TrimSpace(usertext.Bytes(lines.Bytes())) // logs joined end to end keep their marks
		var err error
		switch {
		case len(line) == 0:
			continue
		case bad != nil:
			return bad
		case bytes.Contains(line, []byte(iterationMark)):
			seen, err = true, s.iteration(string(line))
		case bytes.Contains(line, []byte(stepLogMark)) || seen && s.iterations == nil:
			seen, err = true, s.record(line)
		case n%4096 == 0 && ctx.Err() != nil:
			return ctx.Err()
		}
		if err != nil {
			bad = fmt.Errorf("%s:%d: %w", name, n, err)
		}
	}
	switch err := lines.Err(); {
	case !seen:
		return errNoSteps
	case err != nil:
		return fmt.Errorf("%s: %w", name, err)
	case bad != nil && (len(s.steps) == 0 || !errors.Is(bad, io.ErrUnexpectedEOF)):
		return bad
	case bad != nil:
		s.warnings = append(s.warnings, name+": the last line is cut off, and was left out")
	case len(s.steps) == 0:
		return fmt.Errorf("%s holds only empty steps", name)
	}
	return nil
}

// readPluginLog takes in the log of Tailroom's vLLM plug-in.
func (s *stepReader) readPluginLog(ctx context.Context, name string, r io.Reader) error {
	log, err := vllmplugin.ReadLog(ctx, name, r)
	if err != nil {
		return err
	}
	s.warnings = log.Warnings
	for _, step := range log.Steps {
		var t engine.Totals
		for i, tokens := range step.Tokens {
			done := int(step.Context[i] - tokens)
			if len(step.Drafts) > 0 && step.Drafts[i] == tokens-1 {
				t.AddVerify(done, int(step.Drafts[i]), s.window)
			} else {
				t.Add(done, int(tokens), s.window)
			}
		}
		if err := s.add(t, (step.End-step.Start).Seconds()*1e3); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// record reads a step with every request's grant and the tokens it already had.
func (s *stepReader) record(line []byte) error {
	var r struct {
		Chunks     []int    `json:"chunk_sizes"`
		Computed   []int    `json:"all_computed_tokens"`
		RunMS      *float64 `json:"model_run_duration_ms"`
		ScheduleMS float64  `json:"schedule_duration_ms"`
	}
	var wrong *json.UnmarshalTypeError
	switch err := json.NewDecoder(bytes.NewReader(line)).Decode(&r); {
	case errors.As(err, &wrong):
		return fmt.Errorf("%s cannot be %s", wrong.Field, wrong.Value)
	case err != nil:
		return fmt.Errorf("not a step: %w", err)
	case r.Chunks == nil:
		return errors.New("chunk_sizes is missing")
	case len(r.Chunks) == 0:
		return nil
	case len(r.Chunks) != len(r.Computed):
		return fmt.Errorf("chunk_sizes has %d requests and all_computed_tokens %d", len(r.Chunks), len(r.Computed))
	case r.RunMS == nil:
		return errors.New("model_run_duration_ms is missing")
	}
	var t engine.Totals
	for i, tokens := range r.Chunks {
		done := r.Computed[i]
		if tokens < 0 || done < 0 || tokens > trace.MaxTokens || done > trace.MaxTokens {
			return fmt.Errorf("a chunk of %d tokens after %d is not possible", tokens, done)
		}
		if tokens > 0 {
			s.addGrant(&t, done, tokens)
		}
	}
	return s.add(t, *r.RunMS+r.ScheduleMS)
}

func (s *stepReader) add(t engine.Totals, ms float64) error {
	switch {
	case t.Tokens() == 0:
	case !(ms >= 0 && ms <= longestStepMS):
		return fmt.Errorf("a step cannot take %g ms", ms)
	default:
		s.steps = append(s.steps, Step{t, max(time.Microsecond, time.Duration(ms*float64(time.Millisecond)))})
	}
	return nil
}
