// Package searches keeps the reports of tune and plan in the store, and puts them
// into the words and tables that the command line and the window both show.
package searches

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"tailroom/app/internal/text"
	"tailroom/planner/capacity"
	"tailroom/planner/trial"
	"tailroom/planner/tune"
	"tailroom/replay/trace"
	"tailroom/store"
)

// Kind says which search made a report.
type Kind string

// The kinds. Their values are stored.
const (
	Tune Kind = "tune"
	Plan Kind = "plan"
)

// Search is the report of one search. Exactly one of Tune and Plan is set.
type Search struct {
	Tune *tune.Report     `json:"tune,omitempty"`
	Plan *capacity.Report `json:"plan,omitempty"`

	// Misses has the fleet that came closest in each layout of Plan that has no fleet. Older versions stored none.
	Misses []capacity.Fleet `json:"misses,omitempty"`

	// Asked is nil in a search that an older version stored.
	Asked *Asked `json:"asked,omitempty"`
}

// Kind says which report is set.
func (s Search) Kind() Kind {
	if s.Tune != nil {
		return Tune
	}
	return Plan
}

// Outcome is the part that both kinds have, or nil for the zero Search.
func (s Search) Outcome() *trial.Outcome {
	switch {
	case s.Tune != nil:
		return &s.Tune.Outcome
	case s.Plan != nil:
		return &s.Plan.Outcome
	}
	return nil
}

// IsEmpty reports whether the search ended before it had weighed anything.
func (s Search) IsEmpty() bool {
	return (s.Tune == nil || len(s.Tune.Trials) == 0) && (s.Plan == nil || len(s.Plan.Layouts) == 0)
}

const formatVersion = 1

type document struct {
	Version int `json:"tailroom_search"`
	Search
}

// Entry is what a list shows of a stored search.
type Entry struct {
	ID      string    `json:"id"` // follows from the report, so a search that is repeated is stored once
	Kind    Kind      `json:"kind"`
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
}

func (e Entry) documentName() string { return e.ID + " " + string(e.Kind) + " " + e.Name }

// Save stores a search, and keeps its trace so that its points can be replayed
// later. Without a name it takes the trace's.
func Save(ctx context.Context, db *store.Store, s Search, tr *trace.Trace, name string) (Entry, error) {
	body, err := json.Marshal(document{formatVersion, s})
	if err != nil {
		return Entry{}, err
	}
	found, err := json.Marshal(document{formatVersion, Search{Tune: s.Tune, Plan: s.Plan}})
	if err != nil {
		return Entry{}, err
	}
	if name = strings.TrimSpace(name); name == "" {
		name = tr.Name
	}
	const longestName = 120
	sum := sha256.Sum256(append([]byte(name), found...))
	e := Entry{ID: fmt.Sprintf("%.4x", sum), Kind: s.Kind(), Name: text.Shorten(text.Line(name), longestName), Created: time.Now()}
	if err := db.Put(ctx, store.Search, e.documentName(), body); err != nil {
		return Entry{}, err
	}
	traces, err := db.Traces(ctx)
	if err == nil && !slices.ContainsFunc(traces, func(t store.TraceEntry) bool { return t.Kept && t.Digest == s.Outcome().Trace.Digest }) {
		_, err = db.KeepTrace(ctx, tr)
	}
	return e, err
}

// List returns the stored searches, the newest first.
func List(ctx context.Context, db *store.Store) ([]Entry, error) {
	documents, err := db.Documents(ctx, store.Search)
	entries := []Entry{}
	for _, d := range documents {
		if words := strings.SplitN(d.Name, " ", 3); len(words) == 3 {
			entries = append(entries, Entry{ID: words[0], Kind: Kind(words[1]), Name: words[2], Created: d.Updated})
		}
	}
	return entries, err
}

// Find returns the newest search that an id, a name or the word last means. The error may be a store.ErrNotFound.
func Find(ctx context.Context, db *store.Store, ref string) (Entry, error) {
	entries, err := List(ctx, db)
	if err != nil {
		return Entry{}, err
	}
	for _, matches := range []func(Entry) bool{
		func(e Entry) bool { return e.ID == ref || e.Name == ref },
		func(Entry) bool { return ref == "last" },
	} {
		if i := slices.IndexFunc(entries, matches); i >= 0 {
			return entries[i], nil
		}
	}
	return Entry{}, fmt.Errorf("search %q in %s: %w", ref, db.Path(), store.ErrNotFound)
}

// Load reads a stored search.
func Load(ctx context.Context, db *store.Store, e Entry) (Search, error) {
	body, err := db.Get(ctx, store.Search, e.documentName())
	if err != nil {
		return Search{}, err
	}
	var d document
	switch err := json.Unmarshal(body, &d); {
	case d.Version > formatVersion:
		return Search{}, fmt.Errorf("search %s was stored by a newer Tailroom", e.ID)
	case err != nil || d.Outcome() == nil:
		return Search{}, fmt.Errorf("search %s is damaged; run it again", e.ID)
	}
	return d.Search, nil
}

// Remove deletes a stored search. Its trace stays kept.
func Remove(ctx context.Context, db *store.Store, e Entry) error {
	return db.Remove(ctx, store.Search, e.documentName())
}
