package diagnose

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"tailroom/internal/figure"
	"tailroom/planner/internal/incident"
	"tailroom/replay/result"
	"tailroom/replay/scenario"
)

// Incident is how a model that was fitted to the baseline accounts for the run.
type Incident struct {
	// Verdict is "reproduced" (the traffic accounts for it), "named" (the first candidate does),
	// "unexplained" (no candidate does) or "unfitted" (the model cannot give the baseline, for the Obstacle).
	Verdict  string `json:"verdict"`
	Obstacle string `json:"obstacle,omitempty"`

	BaselineError Misfit `json:"baseline_error"` // of the fitted model on the baseline
	HealthyError  Misfit `json:"healthy_error"`  // and on the run, with no fault

	Traffic    []Candidate `json:"traffic"`    // the changes that the logs show
	Candidates []Candidate `json:"candidates"` // the faults that they hide, the closest first

	// From and To are set if the fault is found only in the requests that arrived between them.
	From *result.Latency `json:"from_ms,omitempty"`
	To   *result.Latency `json:"to_ms,omitempty"`
}

// Candidate is a possible cause, at the size that fits the run best.
type Candidate struct {
	Cause   Cause   `json:"cause"`
	Size    float64 `json:"size"`
	Unit    string  `json:"unit"` // times, replicas, share, tokens, seqs or ms
	Summary string  `json:"summary"`
	Error   Misfit  `json:"error"`
	Fits    bool    `json:"fits"`             // it reproduces the run
	Alike   bool    `json:"alike"`            // it comes about as close as the one that was named
	Relief  Amount  `json:"relief"`           // the share of the slowdown that undoing it removes, if that was replayed
	Metric  string  `json:"metric,omitempty"` // what would confirm it on the server

	name string
}

// looseFit is the error in percent past which a fit is only a lead. The model of another
// deployment can often be bent to near a log, and then the wrong fault may come closest.
const looseFit = 15

// Misfit is how far a replay is from a log, in percent, on average over groups of like requests.
type Misfit struct {
	TTFT Amount `json:"ttft_percent"`
	TPOT Amount `json:"tpot_percent"`
	E2E  Amount `json:"e2e_percent"` // only where there is no TTFT
}

func misfitOf(m incident.Misfit) Misfit {
	percent := func(off float64) Amount { return Amount(math.Round(1000*math.Expm1(off)) / 10) }
	return Misfit{percent(m[0]), percent(m[1]), percent(m[2])}
}

func (m Misfit) loose() bool { return m.TTFT > looseFit || m.TPOT > looseFit || m.E2E > looseFit }

func (m Misfit) String() string {
	var words []string
	for i, off := range []Amount{m.TTFT, m.TPOT, m.E2E} {
		if !off.absent() {
			words = append(words, fmt.Sprintf("%s%% in %s", figure.Count(int64(max(1, off+0.5))),
				[...]string{"TTFT", "TPOT", "E2E"}[i]))
		}
	}
	return strings.Join(words, " and ")
}

func newIncident(found *incident.Result, base *view) *Incident {
	in := &Incident{
		Verdict: string(found.Verdict), Obstacle: string(found.Obstacle),
		Traffic: []Candidate{}, Candidates: []Candidate{},
		BaselineError: misfitOf(found.Baseline), HealthyError: misfitOf(found.Healthy),
	}
	for _, c := range found.Candidates {
		candidate := describeFault(c.Fault, base.run.Setup)
		candidate.Error, candidate.Fits, candidate.Alike = misfitOf(c.Misfit), c.Fits, c.Alike
		candidate.Relief = Amount(math.NaN())
		in.Candidates = append(in.Candidates, candidate)
	}
	if found.Verdict == incident.Named {
		in.Candidates[0].Relief = Amount(math.Round(100*found.FaultRelief) / 100)
	}
	if found.Confined {
		in.From, in.To = new(result.Latency(found.Stretch.From)), new(result.Latency(found.Stretch.To))
	}
	return in
}

func describeFault(f incident.Fault, healthy *scenario.Setup) Candidate {
	const hits = "vllm:prefix_cache_hits_total over vllm:prefix_cache_queries_total would have fallen"
	c, used := Candidate{Size: f.Size}, &healthy.Used
	switch f.Kind {
	case incident.SlowerSteps:
		c.Cause, c.Unit, c.name = SlowerGPU, "times", "slower steps"
		c.Summary = fmt.Sprintf("Every step takes %s times as long.", figure.Number(f.Size))
		c.Metric = "vllm:inter_token_latency_seconds would be higher at the same vllm:num_requests_running"
	case incident.FewerReplicas:
		c.Cause, c.Unit, c.name = FewerReplicas, "replicas", "fewer replicas"
		c.Summary = describeReplicas(int(f.Size), used.Replicas)
		c.Metric = "vllm:request_success_total would be rising on fewer replicas"
	case incident.LostHits:
		c.Cause, c.Unit, c.name, c.Metric = CacheMisses, "share", "lost prefix hits", hits
		c.Summary = fmt.Sprintf("About %.0f%% of the prefix hits are lost.", 100*f.Size)
		if f.Size == 1 {
			c.Summary = "The prefix cache gives no hits."
		}
	case incident.Scattered:
		c.Cause, c.Unit, c.name = CacheMisses, "replicas", "routing that ignores prefixes"
		c.Size = float64(used.Replicas)
		c.Summary = "Requests no longer go to the replica that has their prefix."
		c.Metric = hits + ", but not to zero, with vllm:cache_config_info unchanged"
	case incident.SmallerPool:
		memory := &healthy.Memory
		c.Cause, c.Unit, c.name = KVPressure, "tokens", "a smaller KV pool"
		c.Size = math.Round(f.Size * float64(memory.KVTokens) / float64(memory.Override(memory.Layout.Blocks)))
		c.Summary = fmt.Sprintf("The KV pool of a replica holds about %s tokens, where the scenario gives %s.",
			whole(c.Size), figure.Count(healthy.Memory.KVTokens))
		c.Metric = "num_gpu_blocks in vllm:cache_config_info would be lower, and vllm:kv_cache_usage_perc higher"
	case incident.FewerSlots:
		c.Cause, c.Unit, c.name = Load, "seqs", "fewer slots"
		c.Summary = fmt.Sprintf("A replica runs only about %s at once, where the scenario allows %d.",
			figure.Plural(int(f.Size), "sequence"), used.MaxNumSeqs)
		c.Metric = "vllm:num_requests_running would stop at that number while vllm:kv_cache_usage_perc is low"
	case incident.SlowerFront, incident.None:
		c.Cause, c.Unit, c.name = Overhead, "ms", "a slower front end"
		added := result.Latency(f.Size * float64(time.Millisecond))
		c.Summary = fmt.Sprintf("The front end or network adds %s more to every first token.", added)
		c.Metric = "vllm:request_queue_time_seconds and vllm:request_prefill_time_seconds would be as they were"
	}
	return c
}

// named is the first candidate as a shift, whose size is its share of the slowdown.
func (in *Incident) named(found *incident.Result, believed *scenario.Setup) shift {
	first := &in.Candidates[0]
	s := shift{cause: first.Cause, size: found.FaultRelief, summary: first.Summary, inferred: true}
	cite := func(format string, args ...any) { s.evidence = append(s.evidence, fmt.Sprintf(format, args...)) }
	cite("This is inferred from replays. With it, the fitted model is off the recorded latencies by %s; "+
		"without, by %s.", first.Error, in.HealthyError)
	if found.Confined {
		cite("It was not so throughout: these figures are of the requests that arrived from %s.",
			figure.Between(found.Stretch.From, found.Stretch.To))
	}
	var alike, others []string
	for _, c := range in.Candidates[1:] {
		if !c.Alike {
			others = append(others, fmt.Sprintf("%s by %s", c.name, c.Error))
			continue
		}
		alike = append(alike, c.name)
		cite("This fits about as well, off by %s: %s In that case %s.", c.Error, c.Summary, c.Metric)
	}
	if len(alike) > 0 {
		s.summary += " The logs do not tell that from " + strings.Join(alike, " or ") + "."
	}
	if believed.Used.NumSpeculativeTokens > 0 && first.Cause != Overhead {
		s.summary += " A fall in accepted drafts was not replayed, and may look the same."
		cite("To rule that out, compare vllm:spec_decode_num_accepted_tokens_total over " +
			"vllm:spec_decode_num_drafts_total on the two days.")
	}
	if first.Error.loose() || in.BaselineError.loose() {
		s.summary += " The fit is loose, so take that as a lead to check."
		cite("A loose fit often means that the deployment is not as described, and then the wrong fault can come "+
			"closest. It was taken to be %s.", describeSetup(believed))
	}
	if first.Cause == CacheMisses && found.Model.HidesHits() {
		s.summary += " The logs have no prefix ids, so the baseline's hits are themselves inferred."
		cite("A baseline with more replicas than the %d given would also look as if it had hits, and then some of "+
			"those replicas may be down instead.", believed.Used.Replicas)
	}
	cite("To confirm %s on the server: %s.", first.name, first.Metric)
	if len(others) > 0 {
		cite("At their best sizes the others are further off: %s.", strings.Join(others, "; "))
	}
	switch first.Cause {
	case KVPressure:
		cite("In replays num_gpu_blocks_override stands for that pool. " +
			"Taking it back means finding what took the memory.")
	case SlowerGPU:
		cite("The latencies do not say whether the card is slower or the launch has changed. Less tensor parallelism, " +
			"a larger model or lost quantisation would look the same.")
	case CacheMisses:
		cite("The latencies do not say whether caching is off or prompts no longer begin alike.")
	case Overhead:
		cite("In replays the overhead knob stands for that time. It is not a setting of the engine.")
	}
	return s
}

const compareMetrics = "Compare the two days' launch commands, and vllm:num_requests_waiting, " +
	"vllm:kv_cache_usage_perc and vllm:num_preemptions_total. If trouble came and went, narrow it with --from and --to."

func (in *Incident) unexplained(found *incident.Result) shift {
	var names, closest []string
	for _, c := range in.Candidates {
		names, closest = append(names, c.name), append(closest, fmt.Sprintf("%s by %s", c.name, c.Error))
	}
	evidence := []string{fmt.Sprintf("The fitted model is off the run's latencies by %s, and no single fault closes "+
		"the gap. There may be two at once, or one of another kind.", misfitOf(found.Healthy))}
	if len(names) > 0 {
		evidence = append(evidence, "At their best sizes the faults are off: "+strings.Join(closest, "; ")+".")
	}
	summary := "The traffic does not account for it, and none of the faults that were replayed reproduces it."
	switch off := in.HealthyError; {
	case found.Backlog > 0:
		summary = "The log begins after the queue had built up, so replays cannot tell what caused it."
		evidence[0] = describeBacklog(found.Backlog)
	case off.TPOT > looseFit && off.TTFT <= in.BaselineError.TTFT+looseFit/3:
		summary = "First tokens are on time for this traffic, and the later ones are not. " +
			"None of the faults that were replayed does that."
		evidence[0] = fmt.Sprintf("The fitted model is off the run's latencies by %s. Look at what only the later "+
			"tokens depend on: speculative decoding, CUDA graphs, or a proxy or client that reads slowly.", off)
	}
	if found.Backlog == 0 && in.slowerStepsComeClosest() {
		evidence = append(evidence, "Slower steps come closest. Less tensor parallelism, a larger model or lost "+
			"quantisation slows first and later tokens by different amounts, and none of those was replayed.")
	}
	return shift{cause: Unknown, summary: summary, evidence: evidence}
}

func (in *Incident) slowerStepsComeClosest() bool {
	return in.HealthyError.TPOT > looseFit && len(in.Candidates) > 0 && in.Candidates[0].Cause == SlowerGPU
}

const startEarlier = "Give a log that begins before the queue did, and narrow it with --from if need be."

func describeBacklog(wait time.Duration) string {
	return fmt.Sprintf("Its first requests already wait %s, as if behind earlier ones that it does not hold, "+
		"and a replay starts from an empty queue.", result.Latency(wait))
}

func describeSetup(s *scenario.Setup) string {
	return fmt.Sprintf("%s of %s", figure.Plural(s.Used.Replicas, "replica"), s.Deployment)
}

// remaining is the error of the model with all that was found.
func remaining(found *incident.Result) Misfit {
	if found.Verdict == incident.Named {
		return misfitOf(found.Candidates[0].Misfit)
	}
	return misfitOf(found.Healthy)
}

func trafficCandidate(found *incident.Result, s *shift, relief float64) Candidate {
	return Candidate{
		Cause: s.cause, Size: math.Round(100*math.Exp(s.size)) / 100, Unit: "times", Summary: s.summary,
		Error: remaining(found), Fits: true, Relief: Amount(math.Round(100*relief) / 100),
	}
}

func describeRelief(found *incident.Result, relief float64) string {
	with := "with no fault"
	if found.Verdict == incident.Named {
		with = "with the fault that was inferred"
	}
	return fmt.Sprintf("On this traffic the fitted model, %s, is off the recorded latencies by %s. "+
		"Undoing this change alone removes %.0f%% of the slowdown.", with, remaining(found), 100*relief)
}

// noteModel says what was fitted, and how well.
func (r *Report) noteModel(found *incident.Result, to string) {
	m := found.Model
	parts := []string{
		fmt.Sprintf("steps take %s times the scenario's estimate", figure.Number(m.Speed)),
		fmt.Sprintf("the front end takes %s", result.Latency(m.Overhead)),
	}
	if m.Compute != 1 || m.Attention != 1 {
		parts = slices.Insert(parts, 1, fmt.Sprintf("their arithmetic and decode attention a further %s and %s times",
			figure.Number(m.Compute), figure.Number(m.Attention)))
	}
	setup := r.subject.run.Setup
	r.note("The model of %s was fitted to %s, and is off its latencies by %s: %s.",
		describeSetup(setup), to, misfitOf(found.Baseline), strings.Join(parts, ", "))
	if given := &setup.Given; given.Model.Name == "" && given.GPU.Name == "" && !r.subject.run.HasCauses() {
		r.note("No model or GPU was given, so those are the defaults. %s", describeDeployment)
	}
	fault := found.Fault()
	switch {
	case m.HidesHits():
		r.note("Prefix ids are missing, but first tokens came as if about %.0f%% of prompt tokens were cached. "+
			"The fitted model assumes so, and a replay of the log by itself does not.", 100*found.CachedShare)
	case fault.Kind == incident.LostHits && fault.Size < 1:
		r.note("The fitted model leaves out the lost hits, and a replay of the log by itself does not.")
	}
}

func describeObstacle(found *incident.Result, what string, setup *scenario.Setup) string {
	var why string
	speed := fmt.Sprintf("Its steps would have to take %s times the estimate for %s, so ",
		figure.Number(found.Model.Speed), setup.Deployment)
	off := fmt.Sprintf("At best it is off by %s. ", misfitOf(found.Baseline))
	switch found.Obstacle {
	case incident.TooFew:
		return "There are too few recorded latencies to fit the model, so no hidden fault was looked for."
	case incident.TooLong:
		why = "The scenario refuses prompts that were served, so its model, max_model_len or pool is probably not " +
			"the real one."
	case incident.Faster:
		why = speed + "the model is probably smaller or quantised, or there are more or faster GPUs."
	case incident.Slower:
		why = speed + "the model is probably larger, or there are fewer or slower GPUs."
	case incident.MoreWaiting:
		why = off + "Requests waited longer than in the model, so the pool, max_num_seqs or the replicas are " +
			"probably fewer than given."
	case incident.LessWaiting:
		why = off + "Requests waited less than in the model, so the pool, max_num_seqs or the replicas are " +
			"probably more than given."
	case incident.StartsQueued:
		why = describeBacklog(found.Backlog)
	case incident.OtherPattern:
		why = off + "It is slow at other times than the model, " +
			"so the replicas or the budget are probably not as given, " +
			"the log holds only part of the traffic, or the server changed while it was written."
	}
	return fmt.Sprintf("The model could not be fitted to %s, so no cause was inferred and no change replayed. %s",
		what, why)
}

// adviseOnFault rewords the advice for a fault that was inferred. In replays a knob stands for the fault, but the
// operator may never have set it. And a knob may make up for lost replicas, which are still being paid for.
func (f *Finding) adviseOnFault(leader *Fix, words string) string {
	restores := func(knob string) bool { return leader.restores && len(leader.Changes) == 1 && leader.changes(knob) }
	switch {
	case !f.Inferred:
	case f.Cause == FewerReplicas && leader.addsGPUs():
		return f.Cause.about().advice + " " + words
	case f.Cause == FewerReplicas:
		return f.Cause.about().advice + " The rest can make do meanwhile. " + words
	case f.Cause == KVPressure && restores(poolKnob):
		return "Give the pool its memory back: compare gpu_memory_utilization, num_gpu_blocks_override " +
			"and the budget with the baseline's, and see what else runs on the card."
	case f.Cause == Overhead && restores("overhead"):
		return f.Cause.about().advice
	}
	return words
}
