package engine

// victim picks whom to preempt. Aged prompts, and classes within their share of
// the pool, go only when nobody else can.
func (s *scheduler) victim() *request {
	if s.admission.reservesKV {
		s.surveyVacancies()
	}
	protected := func(req *request) bool { return req.aged || s.admission.withinShare(req.Class) }
	victim := s.running[len(s.running)-1]
	if s.cfg.SchedulingPolicy != Priority && !s.rules.retracts && !protected(victim) {
		return victim
	}
	for _, req := range s.running {
		if protected(req) != protected(victim) {
			if protected(victim) {
				victim = req
			}
		} else if s.preemptsBefore(req, victim) {
			victim = req
		}
	}
	return victim
}

func (s *scheduler) preemptsBefore(a, b *request) bool {
	if s.rules.retracts && s.cfg.RetractionPolicy == RetractByPriority && a.Priority != b.Priority {
		return a.Priority > b.Priority
	}
	return s.victimRank(b).less(s.victimRank(a))
}

// victimRank is highest for the request to preempt first.
func (s *scheduler) victimRank(req *request) rank {
	switch {
	case req.aged:
		return rank{0, int64(req.ID)}
	case s.rules.retracts: // SGLang's _get_decode_retraction_order
		return rank{-int64(req.outputTokens())<<32 + int64(req.Prompt), req.serial}
	case s.cfg.SchedulingPolicy == Priority:
		return rank{int64(req.Priority), req.serial}
	}
	return rank{0, req.admitted}
}

// preempt sends a request back to the queue without its KV. Tokens that it was given in this step go back to the
// budget. One whose last token is in flight counts as a preemption too, and finishes from the queue when that token
// lands. It mirrors Scheduler._preempt_request.
func (s *scheduler) preempt(req *request) {
	s.refund(req)
	s.batch.Preempted = append(s.batch.Preempted, req.ID)
	if s.cfg.needsPlugin() {
		// Stock vLLM leaves the blocks of a withdrawn grant in the cache, though nothing computes them.
		s.kv.Uncache(&req.table, req.computedTokens)
	}
	if req.finishing {
		s.dismiss(req)
	} else {
		s.requeue(req)
	}
	if s.cfg.KVAdmission == AdmitRatio {
		s.estimateRatio()
	}
}

func (s *scheduler) requeue(req *request) {
	s.freeRequest(req, true)
	lostTokens := req.computedTokens
	req.resetForRecompute()
	req.lane = s.laneFor(req)
	s.enqueue(req)
	if !req.aborted {
		s.ledger.preempted(req, lostTokens, s.now)
	}
}
