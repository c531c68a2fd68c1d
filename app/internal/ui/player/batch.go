package player

import (
	"fmt"
	"strconv"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"

	"tailroom/app/internal/chart"
	"tailroom/app/internal/playback"
	"tailroom/app/internal/text"
	"tailroom/app/internal/ui/kit"
	"tailroom/internal/figure"
	"tailroom/replay/result"
)

// mostPrompts bounds the rows of prompts in prefill.
const mostPrompts = 24

// batchView draws one frame: the budget and the pool above, and a request's way from queue to stream below.
type batchView struct {
	content fyne.CanvasObject
	run     *result.Run
	frame   *playback.Frame

	budget, pool *gauge
	queue        *kit.Table
	prompts      *fyne.Container
	rows         []*gauge
	further      *kit.Text
	slots        *slotGrid

	queued, prefilling, held *kit.Text
}

func newBatchView() *batchView {
	v := &batchView{frame: &playback.Frame{}, budget: newGauge(kit.Strong("Tokens"), 16), pool: newGauge(kit.Strong("KV pool"), 16),
		prompts: kit.Column(8), further: kit.Note(""), slots: newSlotGrid(), queued: kit.Caption(""), prefilling: kit.Caption(""), held: kit.Caption("")}
	v.queue = kit.NewTable([]kit.TableColumn{{Title: "Request"}, {Title: "Prompt", Width: 62, Numeric: true}, {Title: "Waited", Width: 66, Numeric: true}},
		func() int { return len(v.frame.Queue) }, v.queueCell)
	key := kit.Row(10, swatch(chart.Decode, "stream"), swatch(ending, "ending"), swatch(chart.Prefill, "prefill"))
	v.content = kit.Column(kit.Gap,
		kit.Row(kit.Gap, kit.Grow(3, kit.Card("", v.budget.content)), kit.Grow(2, kit.Card("", v.pool.content))),
		kit.Grow(1, kit.Row(kit.Gap,
			kit.Grow(1.1, kit.Card("Queue", v.queue, v.queued)),
			kit.Grow(1.1, kit.Card("Prefill", container.NewVScroll(kit.Column(8, v.prompts, v.further)), v.prefilling)),
			kit.Grow(0.9, kit.Card("Slots", kit.Column(6, kit.Grow(1, v.slots.raster), key), v.held)))))
	return v
}

func (v *batchView) set(run *result.Run, replica int, f *playback.Frame) {
	v.run, v.frame = run, f
	setup := run.Setup
	if run.Replicas[replica].Role == result.RolePrefill {
		setup = setup.Prefill
	}
	v.setBudget(setup.Used.MaxNumBatchedTokens)
	blocks, free := run.Replicas[replica].Blocks, int(f.FreeBlocks)
	tone := chart.KV
	if f.Preemptions > 0 {
		tone = chart.Preempted
	}
	v.pool.set(fmt.Sprintf("%s of %s blocks free", figure.Count(free), figure.Count(blocks)), blocks, part{blocks - free, tone, false})
	v.setPrompts()
	v.slots.set(setup.Used.MaxNumSeqs, f)
	v.queued.SetText(figure.Count(len(f.Queue)) + " waiting")
	v.prefilling.SetText(figure.Plural(len(f.Prompts), "prompt"))
	v.held.SetText(figure.Count(len(f.Prompts)+len(f.Streams)) + " of " + figure.Count(setup.Used.MaxNumSeqs))
	v.queue.Refresh()
}

func (v *batchView) setBudget(budget int) {
	f := v.frame
	wasted := f.Drafts - f.AcceptedDrafts
	parts := []part{
		{int(f.Decodes), chart.Decode, false},
		{int(f.AcceptedDrafts), chart.AcceptedDraft, false},
		{int(wasted), chart.WastedDraft, false},
	}
	for _, p := range f.Prompts {
		if p.Chunk > 0 {
			parts = append(parts, part{p.Chunk, chart.Prefill, len(parts)%2 == 0})
		}
	}
	about := figure.Count(f.Decodes) + " decode + "
	if f.Drafts > 0 {
		about += fmt.Sprintf("%s (%s wasted) + ", figure.Plural(f.Drafts, "draft"), figure.Count(wasted))
	}
	about += figure.Count(f.PrefillTokens) + " prefill"
	if budget > 0 {
		about += ", of a budget of " + figure.Count(budget)
	}
	v.budget.set(about, max(budget, int(f.Tokens())), parts...)
}

func (v *batchView) setPrompts() {
	shown := v.frame.Prompts[:min(len(v.frame.Prompts), mostPrompts)]
	for len(v.rows) < len(shown) {
		v.rows = append(v.rows, newGauge(kit.Label(""), 9))
		v.prompts.Add(v.rows[len(v.rows)-1].content)
	}
	for i, row := range v.rows {
		if kit.SetVisible(row.content, i < len(shown)); i >= len(shown) {
			continue
		}
		p, name := shown[i], v.name(shown[i].Request)
		if p.Recompute {
			name += ", again"
		}
		row.title.SetText(name)
		row.set(fmt.Sprintf("%s + %s of %s", figure.Count(p.Done), figure.Count(p.Chunk), figure.Count(p.Total)),
			p.Total,
			part{p.Done, chart.Prefill, true}, part{p.Chunk, chart.Prefill, false})
	}
	switch left := len(v.frame.Prompts) - len(shown); {
	case left > 0:
		v.further.Say("and "+figure.Count(left)+" more", kit.Muted)
	case len(shown) == 0:
		v.further.Say("No prompt is being read in this step.", kit.Muted)
	default:
		v.further.Say("", kit.Muted)
	}
}

func (v *batchView) name(request int32) string {
	return "#" + strconv.Itoa(int(request)) + " " + text.Shorten(v.run.Classes[v.run.Requests[request].Class], 16)
}

func (v *batchView) queueCell(row, column int) kit.Cell {
	w := v.frame.Queue[row]
	prompt := figure.Count(v.run.Requests[w.Request].Input)
	texts := [...]string{v.name(w.Request), prompt, result.Latency(w.Waited).String()}
	cell := kit.Cell{Text: texts[column]}
	note := ""
	switch {
	case w.Preempted:
		cell.Tone, note = kit.Warn, ", preempted"
	case w.Late:
		cell.Tone, note = kit.Muted, ", just in"
	}
	if column == 0 {
		cell.Text += note
	}
	return cell
}
