package explain

import (
	"tailroom/engine"
	"tailroom/internal/occupancy"
	"tailroom/replay/result"
)

// viewOf describes a run to occupancy, which may not import result. Package playback has its twin.
func viewOf(run *result.Run) *occupancy.Run {
	overhead := run.Setup.Used.Overhead.Value
	view := &occupancy.Run{Replicas: make([]occupancy.Replica, len(run.Replicas))}
	view.Requests.Len, view.Transfers.Len = len(run.Requests), len(run.Transfers)
	view.Transfers.Row = func(i int) occupancy.Transfer { return occupancy.Transfer(run.Transfers[i]) }
	view.Requests.Row = func(id int) occupancy.Request {
		q := &run.Requests[id]
		return occupancy.Request{
			Arrival: q.Arrival, End: q.End - overhead, Scheduled: q.Scheduled, InTransit: q.Parts[engine.CauseTransfer],
			Prompt: q.Input, Cached: q.Cached, Replica: q.Replica, Rejected: q.Outcome == engine.Rejected,
		}
	}
	for i, r := range run.Replicas {
		replica := &view.Replicas[i]
		*replica = occupancy.Replica{Up: r.Up, Down: r.Down, HandsOff: r.Role == result.RolePrefill}
		replica.Events.Len = len(r.Events)
		replica.Events.Row = func(i int) occupancy.Event {
			e := r.Events[i]
			kind := occupancy.Kind(e.Kind())
			return occupancy.Event{At: e.At, Request: e.Request, Tokens: int32(e.Tokens()), Kind: kind}
		}
	}
	return view
}
