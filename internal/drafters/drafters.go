// Package drafters says how far real drafters lie from the one that is assumed. docs/speculation.md has the source.
package drafters

// At so many Drafts, the worst and the best of the published drafters have these acceptance lengths.
const (
	Drafts = 3
	Worst  = 2.49
	Best   = 3.39
)
