// Package engine is one replica of a continuous-batching LLM server: its
// scheduler, its policies and its KV pool. It decides each batch, and a
// StepModel or an Executor says how long the batch took.
//
// Read replica.go (the clock), step.go (one step) and admit.go (who gets in)
// first. cohort.go and stretch.go only make it fast: they change no decision.
//
// These hold for every engine and policy, and the property tests check them:
//
//   - Every request has exactly one outcome.
//   - Blocks are conserved, and no step exceeds the budget or the slots.
//   - The causes of a request's wait add up to its time to first token.
//   - The same requests give the same steps; time is an integer.
//   - No policy reads a request's output length before it is generated.
package engine
