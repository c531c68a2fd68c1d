package trace

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"
)

type entry struct {
	Request
	Extra
}

func at(ms float64, input int32, class string, hashes ...uint64) entry {
	return entry{NewRequest(time.Duration(ms*1e6), input, 1), Extra{Class: class, Hashes: hashes}}
}

func build(t interface{ Fatal(...any) }, blockSize int, entries ...entry) *Trace {
	b := Builder{HashBlockSize: blockSize}
	for _, e := range entries {
		if err := b.Add(e.Request, e.Extra); err != nil {
			t.Fatal(err)
		}
	}
	return b.Build()
}

func anyEntries(t *rapid.T) []entry {
	moment := rapid.Map(rapid.Int64Range(-1, 20), func(n int64) time.Duration { return time.Duration(max(n*1e9, -1)) })
	label := rapid.SampledFrom([]string{"", "b", "a"})
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) entry {
		e := entry{Extra: Extra{
			Class: label.Draw(t, "class"), Model: label.Draw(t, "model"),
			Hashes:         rapid.SliceOfN(rapid.Uint64Range(0, 2), 0, 4).Draw(t, "hashes"),
			AcceptedDrafts: rapid.SliceOfN(rapid.Uint8(), 0, 3).Draw(t, "accepted drafts"),
		}}
		e.Request = NewRequest(max(moment.Draw(t, "arrival"), 0), rapid.Int32Range(64, 1e6).Draw(t, "input"), rapid.Int32Range(1, 1e6).Draw(t, "output"))
		e.Cancel, e.TTFT, e.E2E = moment.Draw(t, "cancel"), moment.Draw(t, "ttft"), moment.Draw(t, "e2e")
		e.MaxTokens, e.Status = rapid.Int32Min(0).Draw(t, "max"), Status(rapid.IntRange(0, 3).Draw(t, "status"))
		if e.HasPriority = rapid.Bool().Draw(t, "has"); e.HasPriority {
			e.Priority = rapid.Int32().Draw(t, "priority")
		}
		return e
	}), 0, 30).Draw(t, "entries")
}

func TestBuildKeepsRequestsInStableOrderAndChainsHashes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		entries := anyEntries(t)
		tr := build(t, 16, entries...)
		slices.SortStableFunc(entries, func(a, b entry) int { return int(a.Arrival - b.Arrival) })
		ids := map[string]int32{}
		for i, e := range entries {
			r := &tr.Requests[i]
			indices := cmpopts.IgnoreFields(Request{}, "Class", "Model", "HashStart", "HashCount", "Acceptance")
			if diff := cmp.Diff(e.Request, *r, indices); diff != "" {
				t.Fatal(diff)
			}
			if got := tr.AcceptedDraftsOf(r); !slices.Equal(got, e.AcceptedDrafts) {
				t.Fatalf("request %d accepts %v drafts, want %v", i, got, e.AcceptedDrafts)
			}
			if tr.ClassOf(r) != e.Extra.Class || tr.ModelOf(r) != e.Extra.Model || int(r.HashCount) != len(e.Hashes) {
				t.Fatalf("request %d is %+v, want %+v", i, r, e)
			}
			for n, id := range tr.Prefix(r) {
				prefix := fmt.Sprint(e.Hashes[:n+1])
				if _, seen := ids[prefix]; !seen {
					ids[prefix] = int32(len(ids))
				}
				if id != ids[prefix] {
					t.Fatalf("prefix %s has id %d, want %d", prefix, id, ids[prefix])
				}
			}
		}
	})
}

func TestTheBinaryFormKeepsEverythingAndNoticesDamage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tr := build(t, 16, anyEntries(t)...)
		digest := tr.Digest()
		tr.Name, tr.Source, tr.Warnings = "name", "source", []string{"beware"}
		data, err := tr.MarshalBinary()
		var back Trace
		if err := errors.Join(err, back.UnmarshalBinary(data)); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(tr, &back); diff != "" || back.Digest() != digest {
			t.Fatalf("digests %s and %s\n%s", digest, back.Digest(), diff)
		}
		i := rapid.IntRange(0, len(data)-1).Draw(t, "at")
		if back.UnmarshalBinary(data[:i]) == nil {
			t.Fatal("a cut was not noticed")
		}
		if data[i] ^= 0x10; back.UnmarshalBinary(data) == nil {
			t.Fatal("a flipped bit was not noticed")
		}
	})
}

// Stored runs name their traces by digest, so it must not change between versions.
func TestTheDigestIsStableAndFollowsContent(t *testing.T) {
	const want = "e0448d514e4ad8de65f3f649ce7cf0f5"
	if got := build(t, 0, at(0, 600, "a", 1, 2), at(5, 7, "")).Digest(); got != want {
		t.Errorf("the digest is %s", got)
	}
	if got := build(t, 0, at(5, 7, ""), at(0, 600, "a", 9, 8)).Digest(); got != want {
		t.Error("the order of rows or the choice of hashes changes the digest")
	}
	if got := build(t, 0, at(0, 600, "b", 1, 2), at(5, 7, "")).Digest(); got == want {
		t.Error("a label does not change the digest")
	}
}

func FuzzUnmarshalBinary(f *testing.F) {
	data, _ := build(f, 0, at(0, 600, "a", 1, 2), at(5, 700, "", 1, 3)).MarshalBinary()
	f.Add(data[:len(data)-crc32.Size])
	f.Fuzz(func(t *testing.T, body []byte) {
		var tr Trace
		if tr.UnmarshalBinary(binary.LittleEndian.AppendUint32(slices.Clip(body), crc32.ChecksumIEEE(body))) == nil {
			if n := tr.Stats().Requests; n != len(tr.Requests) {
				t.Errorf("%d of %d requests", n, len(tr.Requests))
			}
		}
	})
}

func TestTheLimitOnRequests(t *testing.T) {
	b := Builder{count: MaxRequests - 1}
	if first, second := b.Add(NewRequest(0, 1, 1), Extra{}), b.Add(NewRequest(0, 1, 1), Extra{}); first != nil || !errors.Is(second, ErrTooLarge) {
		t.Errorf("the last request gives %v and the next %v", first, second)
	}
}

func TestTheHashBlockSizeFollowsTheLengths(t *testing.T) {
	for _, c := range []struct {
		name    string
		prompts [][2]int // tokens and ids
		size    int
		warns   bool
	}{
		{"Mooncake", [][2]int{{1025, 3}, {512, 1}}, 512, false},
		{"single ids", [][2]int{{16, 1}, {10, 1}}, 512, false},
		{"sixteens", [][2]int{{40, 3}, {1000, 63}}, 16, false},
		{"whole blocks only", [][2]int{{1000, 15}, {200, 3}}, 64, false},
		{"hundreds", [][2]int{{1000, 10}, {1001, 11}}, 100, false},
		{"ids for the shared part only", [][2]int{{9000, 2}, {1100, 2}, {4000, 1}}, 512, true},
	} {
		var entries []entry
		for _, p := range c.prompts {
			entries = append(entries, at(0, int32(p[0]), "", make([]uint64, p[1])...))
		}
		if tr := build(t, 0, entries...); tr.HashBlockSize != c.size || c.warns != (len(tr.Warnings) > 0) {
			t.Errorf("%s: size %d with warnings %q", c.name, tr.HashBlockSize, tr.Warnings)
		}
	}
}

func summary(tr *Trace) string {
	var parts []string
	for i := range tr.Requests {
		r := &tr.Requests[i]
		parts = append(parts, fmt.Sprintf("%v:%d%s%v", r.Arrival, r.Input, tr.ClassOf(r), tr.Prefix(r)))
	}
	return strings.ReplaceAll(strings.Join(parts, " "), "[]", "")
}

func TestSelect(t *testing.T) {
	tr := build(t, 16, at(1000, 1, "a", 5), at(3000, 2, "b", 6), at(8000, 3, "a"), at(8500, 4, "b", 6), at(9000, 5, "a"))
	for want, s := range map[string]Selection{
		"3s:2b[0] 8.5s:4b[0]":  {Classes: []string{"B"}},
		"0s:2b[0] 5s:3a":       {From: time.Second, To: 7500 * time.Millisecond},
		"0s:3a 500ms:4b[0]":    {Busiest: time.Second},
		"0s:3a 1s:5a":          {Classes: []string{"a"}, Busiest: 2 * time.Second},
		"leaves no requests":   {From: time.Hour},
		`it has ["a" "b"]`:     {Classes: []string{"c"}},
		"has no model labels":  {Models: []string{"m"}},
		"is not after --from ": {From: 2, To: 1},
	} {
		got, err := tr.Select(s, 0)
		if err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gives %v, want %s", s, err, want)
		} else if err == nil && summary(got) != want {
			t.Errorf("%+v gives %s, want %s", s, summary(got), want)
		}
	}
}

func TestSpreadingKeepsEachRequestInItsBucket(t *testing.T) {
	var entries []entry
	for i := range 3000 {
		entries = append(entries, at(float64(i/10*3000+i/10%2), int32(i+1), ""))
	}
	tr := build(t, 0, entries...)
	tr.Warnings = tr.Cautions()
	got, err := tr.Select(Selection{Spread: true}, 1)
	if err != nil || tr.Bucket() != 3*time.Second {
		t.Fatalf("buckets of %v, %v", tr.Bucket(), err)
	}
	for i, r := range got.Requests {
		if moved := r.Arrival - tr.Requests[r.Input-1].Arrival; moved < 0 || moved >= 3*time.Second || i > 0 && r.Arrival < got.Requests[i-1].Arrival {
			t.Fatalf("request %d moved by %v", i, moved)
		}
	}
	if before, after := tr.Stats().Burstiness, got.Stats().Burstiness; before < 2.5 || after > 1.1 || got.Bucket() != 0 {
		t.Errorf("burstiness goes from %v to %v", before, after)
	}
	if len(got.Warnings) != 1 || !strings.Contains(got.Warnings[0], "have been spread") {
		t.Errorf("warnings %q", got.Warnings)
	}
}

func TestMixKeepsPrefixesApartAtACommonBlockSize(t *testing.T) {
	got, err := Mix(build(t, 32, at(7000, 40, "a", 1, 2), at(9000, 32, "a", 1)), build(t, 16, at(0, 16, "b", 1)))
	if want := "0s:40a[0 1 2] 0s:16b[3] 2s:32a[0 1]"; err != nil || summary(got) != want || got.HashBlockSize != 16 {
		t.Errorf("got %s (%v), want %s", summary(got), err, want)
	}
}

func TestStats(t *testing.T) {
	var entries []entry
	for i := range 100 {
		e := at(float64(i)*1000, int32(100-i), "")
		if i < 10 {
			e.TTFT = time.Duration(i+1) * time.Millisecond
		}
		entries = append(entries, e)
	}
	tr := build(t, 0, entries...)
	s := tr.Stats()
	got := []float64{s.Input.Percentile(0), s.Input.Percentile(50), s.Input.Percentile(99), s.Input.Percentile(99.1), s.Input.Mean, s.TTFT.Percentile(90), s.Burstiness, s.PeakRate}
	if want := []float64{1, 50, 99, 100, 50.5, 9, 0, 1}; !slices.Equal(got, want) || s.E2E.Count != 0 || !math.IsNaN(s.ReusableShare) {
		t.Errorf("got %v, want %v, in %+v", got, want, s)
	}
	if each, loads := tr.LoadOverTime(12); each != 10*time.Second || len(loads) != 10 || loads[9] != (Load{10, 55, 10}) {
		t.Errorf("%v each: %v", each, loads)
	}
	// The second prompt repeats 16 + 4 tokens of the first, and the third 16.
	if share := build(t, 16, at(0, 20, "", 1, 2), at(1, 30, "", 1, 2), at(2, 22, "", 1, 3)).Stats().ReusableShare; share != 0.5 {
		t.Errorf("the reusable share is %v", share)
	}
}
