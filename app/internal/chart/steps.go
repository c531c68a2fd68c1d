package chart

import (
	"fmt"
	"math"
	"slices"
	"time"

	"tailroom/engine"
	"tailroom/internal/figure"
	"tailroom/replay/result"
)

// overSteps starts a chart over time. It is Empty for a run without steps.
func (r *Run) overSteps(v View, title string, y Axis) (*Chart, []column) {
	v = r.complete(v)
	c := &Chart{Title: title, X: v.Axis(), Y: y}
	if len(r.run.Replicas) == 0 {
		c.Empty = noSteps
		return c, nil
	}
	columns := r.steps(v)
	if len(columns) == 0 {
		c.Y.Label = "idle throughout"
	}
	return c, columns
}

func binned(columns []column) bool { return len(columns) > 0 && columns[0].step < 0 }

// Headroom shows the share of the KV pool that a request could take, at its
// lowest in each bin and on the tightest replica, with preemptions marked.
func (r *Run) Headroom(v View) *Chart {
	y := Axis{Label: "free share of the KV cache", Unit: Share, Max: 1.04}
	c, columns := r.overSteps(v, "KV headroom", y)
	if c.Empty != "" {
		return r.scraped(c, scrapeSeries{"free, from the server's metrics", KV, func(s *result.Scrape) float64 {
			if s.KVUsage < 0 {
				return -1
			}
			return 1 - s.KVUsage
		}})
	}
	if len(r.replicas(r.complete(v))) > 1 {
		c.Y.Label = "free share of the KV cache, tightest " + r.run.EngineNoun()
	}
	area, edge := Area{Color: KV, Pale: true, Joined: true}, Line{Color: KV, Thin: true}
	preempted := Points{Color: Preempted, Shape: Triangle, Radius: 3}
	var counts []int64
	idle := r.idleFiller(r.complete(v))
	for i := range columns {
		col := &columns[i]
		area.Blocks = append(idle(area.Blocks, col.from), col.block(0, col.lowest))
		if col.Preemptions > 0 {
			preempted.Name, counts = "preemption", append(counts, col.Preemptions)
			preempted.Points = append(preempted.Points, XY{(col.from + col.to).Seconds() / 2, 0.96})
		}
	}
	area.Blocks = idle(area.Blocks, engine.Forever)
	for _, b := range area.Blocks {
		edge.Points = appendLevel(edge.Points, b)
	}
	preempted.About = func(i int) Reading {
		return Reading{
			Title: figure.Instant(moment(preempted.Points[i].X)),
			Rows:  []Row{{Preempted, "preemptions", figure.Compact(float64(counts[i]))}},
		}
	}
	c.Layers = slices.Concat([]Layer{area, edge, preempted}, r.fleetEvents(r.complete(v)))
	c.Describe = describeColumns(columns, func(col *column) []Row {
		return []Row{
			{KV, "lowest headroom", y.Format(col.lowest)},
			{Auto, "free blocks", figure.Compact(float64(col.MinFree))},
			{Preempted, "preemptions", figure.Compact(float64(col.Preemptions))},
		}
	})
	return c
}

// idleFiller returns a function that adds a block of full headroom for the idle
// time before a moment. A prefill replica is left out, as it may hold KV while idle.
func (r *Run) idleFiller(v View) func(blocks []Block, until time.Duration) []Block {
	up, down := engine.Forever, time.Duration(0)
	for _, replica := range r.replicas(v) {
		if replica.Role != result.RolePrefill {
			up, down = min(up, replica.Up), max(down, replica.Gone())
		}
	}
	return func(blocks []Block, until time.Duration) []Block {
		from, to := max(v.From, up).Seconds(), min(until, v.To, down).Seconds()
		if n := len(blocks); n > 0 {
			from = blocks[n-1].To
		}
		if to > from {
			blocks = append(blocks, Block{from, to, 0, 1})
		}
		return blocks
	}
}

// appendLevel continues a line along the top of a block, after a gap if it does not touch the last.
func appendLevel(points []XY, b Block) []XY {
	if n := len(points); n > 0 && b.From-points[n-1].X > (b.To-b.From)/2 {
		points = append(points, XY{points[n-1].X, math.NaN()})
	}
	return append(points, XY{b.From, b.High}, XY{b.To, b.High})
}

// fleetEvents marks where a replica was lost or began to serve. Those that an autoscaler or a
// schedule adds and removes can be hundreds, so they are marked only in the view of one replica.
func (r *Run) fleetEvents(v View) []Layer {
	var rules []Layer
	marksScaling := v.Replica > 0 || !r.run.Setup.Used.Scales()
	for ranks := range slices.Chunk(r.replicas(v), r.run.RanksPerReplica()) {
		replica := &ranks[0]
		if marksScaling && replica.Up > 0 {
			rules = append(rules, Rule{Name: "replica added", Color: Ink, At: replica.Up.Seconds(), Vertical: true})
		}
		if marksScaling && replica.Removed > 0 {
			rules = append(rules, Rule{Name: "draining", Color: Muted, At: replica.Removed.Seconds(), Vertical: true})
		}
		if replica.Down != engine.Forever {
			lost := Rule{Name: "replica lost", Color: Series(1), At: replica.Down.Seconds(), Vertical: true}
			rules = append(rules, lost)
		}
	}
	return rules
}

// Decoding shows how many sequences got tokens in each step.
func (r *Run) Decoding(v View) *Chart {
	c, columns := r.overSteps(v, "Sequences decoding", Axis{Unit: Count})
	if c.Empty != "" {
		return r.scraped(c, scrapeSeries{"running, from the server's metrics", Decode, func(s *result.Scrape) float64 { return float64(s.Running) }})
	}
	if stages := r.run.Setup.Deployment.Stages(); stages > 1 && len(columns) > 0 {
		c.Y.Label = fmt.Sprintf("in each batch, of up to %d in flight", stages)
	}
	most, fewest := Area{Color: Decode, Pale: true}, Area{Color: Decode}
	if binned(columns) {
		most.Name, fewest.Name = "most", "fewest"
	}
	for i := range columns {
		col := &columns[i]
		most.Blocks = append(most.Blocks, col.block(0, float64(col.mostDecodes)))
		fewest.Blocks = append(fewest.Blocks, col.block(0, float64(col.fewest)))
	}
	c.Layers, c.contour = []Layer{most, fewest}, contourOf("most", r.complete(v), most.Blocks)
	if seqs := float64(r.run.Setup.Used.MaxNumSeqs); seqs > 0 && len(r.replicas(r.complete(v))) == 1 {
		c.Layers = append(c.Layers, Rule{
			Name: "max seqs " + figure.Compact(seqs), Color: Ink, At: seqs, Optional: true,
		})
	}
	c.Describe = describeColumns(columns, func(col *column) []Row {
		return []Row{
			{Decode, "most decoding", figure.Compact(float64(col.mostDecodes))},
			{Auto, "fewest decoding", figure.Compact(float64(col.fewest))},
			{Auto, "most slots held on a " + r.run.EngineNoun(), figure.Compact(float64(col.MaxRunning))},
		}
	})
	return c
}

// StepTime shows how long steps took, which is the gap that running streams saw.
// In a pipeline it is a batch's time in all the stages, without its waits between them.
func (r *Run) StepTime(v View) *Chart {
	c, columns := r.overSteps(v, "Step time", Axis{Unit: Millis})
	stages := r.run.Setup.Deployment.Stages()
	if stages > 1 && len(columns) > 0 {
		c.Y.Label = fmt.Sprintf("through %d stages", stages)
	}
	longestOf := func(col *column) float64 { return millis(col.Longest) * float64(stages) }
	meanOf := func(col *column) float64 { return millis(col.Busy) * float64(stages) / float64(col.Steps) }
	longest, mean := Area{Color: Series(0), Pale: true}, Area{Color: Series(0)}
	if binned(columns) {
		longest.Name, mean.Name = "longest", "mean"
	}
	for i := range columns {
		col := &columns[i]
		longest.Blocks = append(longest.Blocks, col.block(0, longestOf(col)))
		mean.Blocks = append(mean.Blocks, col.block(0, meanOf(col)))
	}
	if c.Layers = []Layer{longest, mean}; c.Empty == "" {
		c.contour = contourOf("longest", r.complete(v), longest.Blocks)
	}
	if target := r.run.Setup.Used.StepTimeTarget; target > 0 {
		c.Layers = append(c.Layers, Rule{Name: "target", Color: Ink, At: millis(target)})
	}
	c.Describe = describeColumns(columns, func(col *column) []Row {
		return []Row{
			{Series(0), "mean", c.Y.Format(meanOf(col))},
			{Auto, "longest", c.Y.Format(longestOf(col))},
		}
	})
	return c
}

// scrapeSeries is one of a server's metrics. A negative value was not reported.
type scrapeSeries struct {
	name  string
	color Color
	value func(*result.Scrape) float64
}

// scraped fills a chart that has no steps from the server's own metrics.
func (r *Run) scraped(c *Chart, series scrapeSeries) *Chart {
	line := Line{Name: series.name, Color: series.color, Steps: true}
	for i := range r.run.Scrapes {
		if s := &r.run.Scrapes[i]; series.value(s) >= 0 {
			line.Points = append(line.Points, XY{s.At.Seconds(), series.value(s)})
		}
	}
	c.Layers, c.Empty = []Layer{line}, ""
	if len(line.Points) == 0 {
		c.Empty = noMetrics
		if server := r.run.Summary.Server; server != nil && server.NoMetrics != "" {
			c.Empty = "Nothing to draw: " + server.NoMetrics + "."
		}
	}
	return c
}
