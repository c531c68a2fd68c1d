package explain

import (
	"cmp"
	"slices"

	"tailroom/engine"
	"tailroom/replay/result"
)

// Column is something that requests can be sorted by.
type Column uint8

// The columns.
const (
	ByID Column = iota
	ByClass
	ByArrival
	ByInput
	ByOutput
	ByOutcome
	ByTTFT
	ByCause
	ByMaxGap
	ByE2E
	ByPreemptions
)

// Query selects and orders requests. The zero value is all of them by id.
type Query struct {
	Keep       func(*result.Request) bool // nil keeps all
	Sort       Column
	Descending bool
}

// MainCause is the largest part of a request's wait, and whether it has any parts.
func MainCause(q *result.Request) (main engine.Cause, ok bool) {
	for cause, spent := range q.Parts {
		if spent > q.Parts[main] {
			main = engine.Cause(cause)
		}
	}
	return main, q.Parts[main] > 0
}

// IDs returns the ids of the requests that the query keeps, in its order. Never
// sorts above every latency and an absent one below; ties go by id.
func (query Query) IDs(run *result.Run) []int32 {
	type row struct {
		key int64
		id  int32
	}
	rows := make([]row, 0, len(run.Requests))
	for id := range run.Requests {
		if q := &run.Requests[id]; query.Keep == nil || query.Keep(q) {
			key := query.Sort.key(id, q)
			if query.Descending {
				key = -key
			}
			rows = append(rows, row{key, int32(id)})
		}
	}
	slices.SortFunc(rows, func(a, b row) int {
		if a.key != b.key {
			return cmp.Compare(a.key, b.key)
		}
		return cmp.Compare(a.id, b.id)
	})
	ids := make([]int32, len(rows))
	for i, r := range rows {
		ids[i] = r.id
	}
	return ids
}

func (c Column) key(id int, q *result.Request) int64 {
	switch c {
	case ByClass:
		return int64(q.Class)
	case ByInput:
		return int64(q.Input)
	case ByOutput:
		return int64(q.Output)
	case ByOutcome:
		return int64(q.Outcome)
	case ByTTFT:
		return int64(q.TTFT())
	case ByCause:
		cause, _ := MainCause(q)
		return int64(cause)
	case ByMaxGap:
		return int64(q.MaxGap)
	case ByE2E:
		return int64(q.E2E())
	case ByPreemptions:
		return int64(q.Preemptions)
	}
	return int64(id) // ids are in order of arrival
}
