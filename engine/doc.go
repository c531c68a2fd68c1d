// Package engine is one replica of a continuous-batching LLM server: its
// scheduler, its policies and its KV cache. It takes vLLM's words, and
// docs/contributing/architecture.md maps its names to vLLM's.
//
// A step has three parts, and clock.go runs them: the scheduler schedules a
// batch (scheduler.go), a StepModel or an Executor times it, and the scheduler
// commits it (commit.go). Each other part owns its state: the KV manager
// (internal/kv), the accounts of who waited and why (ledger.go), and the
// predictor behind early rejection (predictor.go). The accelerator, in cohort.go
// and stretch.go, only makes it fast: it changes no decision.
//
// These hold for every engine and policy, and the property tests check them:
//
//   - Every request has exactly one outcome.
//   - Blocks are conserved, and no step exceeds the budget or the slots.
//   - The causes of a request's wait add up to its time to first token.
//   - The same requests give the same steps; time is an integer.
//   - No policy reads a request's output length before it is generated.
package engine
