// Package vllmlog makes a measured run of the step log that the vLLM plug-in
// writes, or adds the log to a run that was measured as a client.
package vllmlog

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"tailroom/engine"
	"tailroom/internal/version"
	"tailroom/internal/vllmplugin"
	"tailroom/replay/read"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
	"tailroom/store"
)

// Is reports whether a path names a step log. A pipe does not, since looking would consume it.
func Is(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	is, _ := withText(path, func(text *bufio.Reader) (bool, error) { return vllmplugin.IsLog(text), nil })
	return is // the reader of whatever else it may be reports a file that cannot be read
}

func withText[T any](path string, use func(*bufio.Reader) (T, error)) (value T, err error) {
	text, err := read.Text(path, io.MultiReader())
	if err != nil {
		return value, err
	}
	defer func() { _ = text.Close() }() // it was only read
	return use(bufio.NewReader(text))
}

func open(ctx context.Context, path string) (*vllmplugin.Log, error) {
	return withText(path, func(text *bufio.Reader) (*vllmplugin.Log, error) { return vllmplugin.ReadLog(ctx, path, text) })
}

// Scenario describes the deployment that wrote a step log, as Read does, with warnings of what it had to assume.
func Scenario(path string, own scenario.Scenario) (scenario.Scenario, []string, error) {
	e, err := withText(path, func(text *bufio.Reader) (*vllmplugin.Engine, error) { return vllmplugin.ReadEngine(path, text) })
	if err != nil {
		return own, nil, err
	}
	log := &vllmplugin.Log{Engine: *e}
	var unread []string
	if e.Drafts > 0 { // only its steps show the acceptance
		if whole, err := open(context.Background(), path); err == nil {
			log = whole
		} else {
			unread = []string{"the acceptance length is assumed, since the steps cannot be read: " + err.Error()}
		}
	}
	setup, assumed, err := setupOf(log, own)
	if err != nil {
		return own, nil, fmt.Errorf("%s: %w", path, err)
	}
	return setup.Given, append(assumed, unread...), nil
}

// Archive is Read for a database to import.
func Archive(ctx context.Context, path string, own scenario.Scenario) (*store.Archive, error) {
	run, tr, err := Read(ctx, path, own)
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	if err := store.ExportUnsaved(&packed, run, tr, store.Label{}); err != nil {
		return nil, err
	}
	return store.ReadArchive(ctx, path, &packed)
}

// Read returns a step log as a measured run, and its traffic. The engine's settings
// come from the log. own gives the classes and SLOs, and may name the model and the GPU.
func Read(ctx context.Context, path string, own scenario.Scenario) (*result.Run, *trace.Trace, error) {
	log, err := open(ctx, path)
	if err != nil {
		return nil, nil, err
	}
	setup, assumed, err := setupOf(log, own)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	setup.Used.Overhead.Value = 0 // its times are the scheduler's

	byArrival := make([]int, len(log.Requests))
	for i := range byArrival {
		byArrival[i] = i
	}
	slices.SortStableFunc(byArrival, func(a, b int) int { return int(log.Requests[a].Arrival - log.Requests[b].Arrival) })
	h := follow(log, byArrival, setup.Memory.Layout.Window)
	tr, err := h.trace(filepath.Base(path))
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	tr.Warnings = append(tr.Warnings, assumed...) // so that whatever is later made of the run repeats them
	classes, err := setup.Classify(tr)
	if err != nil {
		return nil, nil, err
	}

	run := &result.Run{
		Version: version.String(), Setup: setup, Timing: result.Measured,
		Trace:   result.TraceInfo{Name: tr.Name, Digest: tr.Digest()},
		Classes: classes.Names(), Gaps: make([]result.Histogram, len(classes.Classes)),
		Replicas: []result.Replica{h.replica(0)},
	}
	for id, r := range h.byID {
		class := classes.Of[id]
		run.Gaps[class].AddAll(r.gaps, 1)
		run.Requests = append(run.Requests, result.Request{
			Arrival: r.Arrival, Record: r.record, Input: r.Prompt, Output: tr.Requests[id].Output, Class: class,
		})
	}
	run.Summarize(slices.Concat(log.Warnings, assumed, h.cautions()))
	return run, tr, nil
}

// trace is the log's traffic, with the latencies that it met.
func (h *history) trace(name string) (*trace.Trace, error) {
	var b trace.Builder
	var prompts, cached int64
	for id, r := range h.byID {
		// A request that was cut off wanted at least one more token.
		q := trace.NewRequest(r.Arrival, r.Prompt, r.record.Generated+1)
		q.Priority, q.HasPriority = r.Priority, h.log.Engine.SchedulingPolicy == string(engine.Priority)
		if r.record.FirstToken != engine.None {
			q.TTFT = r.record.FirstToken - r.Arrival
		}
		switch r.record.Outcome {
		case engine.Completed:
			q.Output, q.E2E, q.Status = max(1, r.record.Generated), r.record.End-r.Arrival, trace.Completed
		case engine.Cancelled:
			q.Cancel, q.Status = r.record.End, trace.Cancelled
		}
		if err := b.Add(q, trace.Extra{}); err != nil {
			return nil, fmt.Errorf("request %d: %w", id, err)
		}
		prompts, cached = prompts+int64(r.Prompt), cached+int64(r.record.Cached)
	}
	tr := b.Build()
	tr.Name = name
	if percent := 100 * cached / prompts; percent > 0 {
		tr.Warnings = append(tr.Warnings, fmt.Sprintf("%d%% of the prompt tokens hit vLLM's prefix cache; "+
			"a step log does not say which prompts were alike, so a replay of it computes them all", percent))
	}
	return tr, nil
}

// cautions say what a log cannot show of what clients saw.
func (h *history) cautions() []string {
	cautions := []string{"the times are those of vLLM's scheduler: they end when a token is made, " +
		"and requests that its front end refused are not among them"}
	aborted := 0
	for _, r := range h.byID {
		if r.record.Outcome == engine.Cancelled && r.record.Generated > 0 {
			aborted++
		}
	}
	if aborted > 0 {
		cautions = append(cautions, fmt.Sprintf("%d streams were aborted, and count as cancelled; "+
			"vLLM also aborts one that reaches a stop string", aborted))
	}
	return cautions
}
