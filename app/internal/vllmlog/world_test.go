package vllmlog_test

import (
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tailroom/engine"
	"tailroom/internal/vllmtest"
	"tailroom/planner/launch"
	"tailroom/replay"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
	"tailroom/replay/trace"
)

// world is a small engine under random policies, with traffic that crowds it.
type world struct {
	scenario scenario.Scenario
	trace    *trace.Trace
}

const hashBlockSize = 32

// policies are the plug-in's, each with the way to draw it.
var policies = []struct {
	name string
	draw func(*rand.Rand, *scenario.Scenario)
}{
	{"floor", func(rng *rand.Rand, s *scenario.Scenario) {
		s.PrefillFloor = max(1, s.MaxNumBatchedTokens-(1+s.NumSpeculativeTokens)*(1+rng.IntN(1+rng.IntN(s.MaxNumSeqs))))
	}},
	{"age share", func(rng *rand.Rand, s *scenario.Scenario) {
		s.PrefillAgeAfter = time.Duration(1+rng.IntN(400)) * time.Millisecond
		s.PrefillAgeShare = float64(1+rng.IntN(20)) / 20
	}},
	{"long prefills", func(rng *rand.Rand, s *scenario.Scenario) {
		s.MaxLongPrefills, s.LongPromptTokens = 1+rng.IntN(2), 40+rng.IntN(100)
	}},
}

// drawWorld turns on the policies whose bits are set in seed, so that every eight seeds have each combination.
func drawWorld(t *testing.T, seed uint64, name engine.Name, speculates bool) world {
	t.Helper()
	rng := rand.New(rand.NewPCG(seed, 12))
	pick := func(values ...int) int { return values[rng.IntN(len(values))] }
	onOff := func() engine.Switch { return engine.Switch(pick(int(engine.On), int(engine.Off))) }

	s := scenario.Scenario{Executor: scenario.ExecutorFixed, StepMS: 10, HashBlockSize: hashBlockSize}
	s.Engine, s.MaxModelLen, s.BlockSize = name, 384, pick(16, 16, 32)
	s.NumGPUBlocksOverride = 2 + pick(400, 600, 1000, 20000)/s.BlockSize
	s.MaxNumBatchedTokens = pick(8, 16, 32, 64)
	s.MaxNumSeqs = min(s.MaxNumBatchedTokens, pick(8, 16, 32, 64))
	s.LongPrefillTokenThreshold = pick(0, 0, 2+rng.IntN(s.MaxNumBatchedTokens/2))
	s.EnablePrefixCaching = onOff()
	s.SchedulingPolicy = []engine.Order{engine.FCFS, engine.FCFS, engine.Priority}[rng.IntN(3)]
	if name == engine.VLLM {
		s.AsyncScheduling = onOff()
		s.KVAdmission = []engine.Admission{engine.AdmitPrompt, engine.AdmitChunk}[rng.IntN(2)]
		s.Watermark = float64(pick(0, 0, 5, 20)) / 100
	}
	if speculates {
		drawSpeculation(rng, &s)
	}
	for i, policy := range policies {
		if seed>>i&1 == 1 {
			policy.draw(rng, &s)
		}
	}
	if s.SchedulingPolicy == engine.Priority && name == engine.VLLM010 && seed%8 == 0 {
		// Left to itself, vLLM 0.10.2 makes a broken batch when its victim already has a grant.
		s.SchedulingPolicy = engine.FCFS
	}

	b := trace.Builder{HashBlockSize: hashBlockSize}
	pace, impatient := pick(5, 30, 100), rng.IntN(3) == 0
	var now time.Duration
	for range 20 + rng.IntN(40) {
		now += time.Duration(rng.IntN(2*pace)) * time.Millisecond
		r := trace.NewRequest(now, int32(1+rng.IntN(pick(8, 8, 60, 300))), int32(1+rng.IntN(pick(3, 40, 150))))
		r.Priority, r.HasPriority = int32(rng.IntN(3)), s.SchedulingPolicy == engine.Priority
		if impatient && rng.IntN(4) == 0 {
			r.Cancel = now + time.Duration(1+rng.IntN(1000))*time.Millisecond
		}
		var extra trace.Extra
		for len(extra.Hashes)*hashBlockSize < int(r.Input) {
			extra.Hashes = append(extra.Hashes, uint64(pick(0, 0, 0, 1)))
		}
		for speculates && len(extra.AcceptedDrafts) < 7 {
			extra.AcceptedDrafts = append(extra.AcceptedDrafts, uint8(rng.IntN(1+s.NumSpeculativeTokens)))
		}
		if err := b.Add(r, extra); err != nil {
			t.Fatal(err)
		}
	}
	return world{s, b.Build()}
}

func drawSpeculation(rng *rand.Rand, s *scenario.Scenario) {
	s.NumSpeculativeTokens, s.SpeculativeMethod = 1+rng.IntN(5), engine.EAGLE
	if s.Engine == engine.VLLM010 || rng.IntN(3) == 0 {
		s.SpeculativeMethod, s.AsyncScheduling = engine.NGram, engine.Off
	}
	if s.Engine == engine.VLLM && s.LongPrefillTokenThreshold > 0 {
		// Under a smaller cap, vLLM pads an admission with more drafts than it grants tokens.
		s.LongPrefillTokenThreshold = max(s.LongPrefillTokenThreshold, 1+s.NumSpeculativeTokens)
	}
}

// withdrawnChunks are worlds in which a prompt passes one that the bound holds back. That one ages,
// starts behind it and runs out of blocks, so the victim has already been granted a chunk in the step.
func withdrawnChunks(t *testing.T, name engine.Name) (worlds []world) {
	b := trace.Builder{HashBlockSize: hashBlockSize}
	add := func(arrival time.Duration, prompt int32, extra trace.Extra) {
		if err := b.Add(trace.NewRequest(arrival, prompt, 1), extra); err != nil {
			t.Fatal(err)
		}
	}
	for _, prompt := range []int32{250, 250, 250, 250, 250, 250, 250, 250, 900, 800} {
		add(0, prompt, trace.Extra{})
	}
	shared := trace.Extra{Hashes: make([]uint64, 25)}
	add(95*ms, 799, shared)
	add(time.Second, 799, shared)
	tr := b.Build()
	for blocks := 60; blocks < 84; blocks += 2 {
		s := scenario.Scenario{Executor: scenario.ExecutorFixed, StepMS: 10, NumGPUBlocksOverride: blocks}
		s.Config = engine.Config{
			Engine: name, MaxNumBatchedTokens: 256, MaxNumSeqs: 32, MaxModelLen: 928,
			AsyncScheduling: engine.Off, KVAdmission: engine.AdmitChunk,
			PrefillAgeAfter: 120 * ms, PrefillAgeShare: 0.75, MaxLongPrefills: 1, LongPromptTokens: 800,
		}
		worlds = append(worlds, world{s, tr})
	}
	return worlds
}

func TestAVictimResumesWithNoMoreThanItComputed(t *testing.T) {
	const victim = 10
	resumes := 0
	for _, w := range withdrawnChunks(t, engine.VLLM) {
		run, _ := w.replayed(t)
		computed := 0
		for _, e := range run.Replicas[0].Events {
			switch {
			case e.Request != victim:
			case e.Kind() == engine.EventPreempt:
				computed = e.Tokens()
			case e.Kind() == engine.EventResume:
				if resumes++; e.Tokens() > computed {
					t.Errorf("with %d blocks it resumed at %d tokens, of %d computed", w.scenario.NumGPUBlocksOverride, e.Tokens(), computed)
				}
			}
		}
	}
	if resumes == 0 {
		t.Error("it was never preempted")
	}
}

// launched is the world as `tailroom launch --plugin-dir` starts it, with a step log.
func (w world) launched(t *testing.T, pluginDir string) vllmtest.Case {
	t.Helper()
	x, err := launch.New(w.scenario, launch.Options{
		Weights: vllmtest.Model(t), PluginDir: pluginDir, StepLog: filepath.Join(t.TempDir(), "logs", "steps.jsonl"),
	})
	if err != nil {
		t.Fatal(err)
	}
	command := x.Commands[0]
	delete(command.Env, "PYTHONPATH")
	for i, arg := range command.Args {
		command.Args[i] = strings.ReplaceAll(arg, "DRAFT_MODEL", vllmtest.Model(t))
	}
	c := vllmtest.Case{Args: command.Args[2:], Env: command.Env, HashBlockSize: hashBlockSize}
	for i := range w.trace.Requests {
		r := &w.trace.Requests[i]
		one := vllmtest.Request{
			ArrivalMS: r.Arrival.Milliseconds(), CancelMS: -1, Prompt: r.Input, Output: r.Output, HashIDs: w.trace.Prefix(r),
		}
		for _, accepted := range w.trace.AcceptedDraftsOf(r) {
			one.AcceptedDrafts = append(one.AcceptedDrafts, int(accepted))
		}
		if r.HasPriority {
			one.Priority = r.Priority
		}
		if r.Cancel != trace.None {
			one.CancelMS = r.Cancel.Milliseconds()
		}
		c.Requests = append(c.Requests, one)
	}
	return c
}

// replayed is what Tailroom's own scheduler does in the world.
func (w world) replayed(t *testing.T) (run *result.Run, steps []vllmtest.Step) {
	t.Helper()
	record := func(_ int, step *engine.Step, batch *engine.Batch) error {
		s := vllmtest.Step{StartMS: float64(step.Start.Milliseconds()), FreeBlocks: step.FreeBlocks}
		s.Preempted = append(s.Preempted, batch.Preempted...)
		for _, seq := range batch.Sequences {
			s.Scheduled = append(s.Scheduled, [2]int32{seq.Request, int32(seq.Tokens)})
		}
		steps = append(steps, s)
		return nil
	}
	run, err := replay.Run(t.Context(), w.trace, w.scenario, replay.Options{OnStep: record})
	if err != nil {
		t.Fatal(err)
	}
	return run, steps
}
