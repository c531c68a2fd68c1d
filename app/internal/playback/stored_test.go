package playback

import (
	"path/filepath"
	"testing"

	"tailroom/internal/shareddata"
	"tailroom/planner/explain"
	"tailroom/replay/result"
	"tailroom/store"
)

func TestRunsOfFormat1AreExplainedAndPlayedAlike(t *testing.T) {
	ctx := t.Context()
	archive, err := store.OpenArchive(ctx, filepath.Join(shareddata.ModuleRoot(t), "store/testdata/v1/runs.tailroom"))
	if err != nil {
		t.Fatal(err)
	}
	db, err := store.Open(ctx, filepath.Join(t.TempDir(), "runs.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = db.Close() }()
	if _, err := db.Import(ctx, archive); err != nil {
		t.Fatal(err)
	}
	entries, err := db.List(ctx)
	if err != nil {
		t.Fatal(err)
	}
	chunks := 0
	for _, entry := range entries {
		run, err := db.Load(ctx, entry.ID)
		if err != nil {
			t.Fatal(err)
		}
		played := playedChunks(t, run)
		for id := range run.Requests {
			story, err := explain.Request(run, id)
			if err != nil || len(story.Chunks) != played[id] {
				t.Fatalf("run %d played %d chunks of request %d: %v, %+v", entry.ID, played[id], id, err, story)
			}
			chunks += played[id]
		}
	}
	if chunks == 0 {
		t.Error("no stored run had steps")
	}
}

// playedChunks counts, by request, the frames in which it got a chunk.
func playedChunks(t *testing.T, run *result.Run) []int {
	t.Helper()
	chunks := make([]int, len(run.Requests))
	for replica := range run.Replicas {
		p, err := New(run, replica)
		if err != nil {
			t.Fatal(err)
		}
		for i := range p.Len() {
			for _, prompt := range p.Frame(i).Prompts {
				chunks[prompt.Request] += min(prompt.Chunk, 1)
			}
		}
	}
	return chunks
}
