package occupancy

import (
	"cmp"
	"iter"
	"slices"
	"sort"
	"time"
)

// Index holds every stay on one replica. It is safe for concurrent use.
type Index struct {
	Stays []Stay          // in order of From
	reach []time.Duration // the latest To in each group of stays
}

const groupStays = 256

// Index reads the whole run for one replica.
func (r *Run) Index(replica uint16) *Index {
	x := &Index{Stays: make([]Stay, 0, max(r.Requests.Len/len(r.Replicas), r.Transfers.Len))}
	for id := range r.Requests.Len {
		if q := r.Requests.Row(id); !q.Rejected && r.mayVisit(&q, replica) {
			x.Stays = append(x.Stays, wholeLife(id, &q))
		}
	}
	x.Stays = r.staysOn(replica, x.Stays)
	if r.anyMoved() {
		for i := range x.Stays {
			x.Stays[i].From = max(x.Stays[i].From, r.Replicas[replica].Up)
		}
		slices.SortFunc(x.Stays, func(a, b Stay) int {
			return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.Request, b.Request))
		})
	}
	for group := range slices.Chunk(x.Stays, groupStays) {
		var latest time.Duration
		for i := range group {
			latest = max(latest, group[i].To)
		}
		x.reach = append(x.reach, latest)
	}
	return x
}

// At yields the stays under way in the step that starts at t, earliest first.
func (x *Index) At(t time.Duration) iter.Seq[*Stay] {
	return func(yield func(*Stay) bool) {
		arrived := sort.Search(len(x.Stays), func(i int) bool { return x.Stays[i].From > t })
		for first := 0; first < arrived; first += groupStays {
			if x.reach[first/groupStays] <= t {
				continue
			}
			for i := first; i < min(arrived, first+groupStays); i++ {
				if s := &x.Stays[i]; s.To > t && !yield(s) {
					return
				}
			}
		}
	}
}
