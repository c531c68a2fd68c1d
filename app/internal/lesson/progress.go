package lesson

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"tailroom/store"
)

const progressDocument = "lessons"

// Progress is how far a learner has come. A lesson that they have not touched has no record.
type Progress struct {
	Lessons []Record `json:"lessons"`
}

// Record is what a learner has done in one lesson.
type Record struct {
	ID        string `json:"id"`
	Predicted *int   `json:"predicted,omitempty"` // the choice they made
	Solved    bool   `json:"solved,omitempty"`
	Helped    bool   `json:"helped,omitempty"` // they looked at the solution first
}

// Of returns the record of a lesson.
func (p *Progress) Of(id string) Record {
	if i := p.index(id); i >= 0 {
		return p.Lessons[i]
	}
	return Record{ID: id}
}

// Set adds or replaces a record.
func (p *Progress) Set(r Record) {
	if i := p.index(r.ID); i >= 0 {
		p.Lessons[i] = r
		return
	}
	p.Lessons = append(p.Lessons, r)
}

func (p *Progress) index(id string) int {
	return slices.IndexFunc(p.Lessons, func(r Record) bool { return r.ID == id })
}

// OwnLessons reads again the lesson files that have a record. One that has gone or broken is left out.
func (p *Progress) OwnLessons() (own []*Lesson) {
	for _, r := range p.Lessons {
		if !filepath.IsAbs(r.ID) {
			continue
		}
		if l, err := Open(r.ID); err == nil {
			own = append(own, l)
		}
	}
	return own
}

// LoadProgress reads the learner's progress, which is empty at first.
func LoadProgress(ctx context.Context, db *store.Store) (p Progress, _ error) {
	body, err := db.Get(ctx, store.Progress, progressDocument)
	if errors.Is(err, store.ErrNotFound) {
		return p, nil
	}
	if err == nil {
		err = json.Unmarshal(body, &p)
	}
	if err != nil {
		return Progress{}, fmt.Errorf("the progress of lessons cannot be read: %w", err)
	}
	return p, nil
}

// Save stores the progress in place of what was there.
func (p *Progress) Save(ctx context.Context, db *store.Store) error {
	body, err := json.Marshal(p)
	if err != nil {
		return err
	}
	return db.Put(ctx, store.Progress, progressDocument, body)
}
