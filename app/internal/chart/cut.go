package chart

// cutScale fits the areas' axis to their usual height, where some peaks would flatten them to a hairline.
func (c *Chart) cutScale(usual float64, peaks []Block) {
	const headroom, flattening = 1.5, 8
	highest := 0.0
	for _, b := range peaks {
		highest = max(highest, b.High)
	}
	if usual <= 0 || highest <= flattening*usual {
		return
	}
	for i, l := range c.Layers {
		if area, ok := l.(Area); ok {
			area.Reach = headroom * usual
			c.Layers[i] = area
		}
	}
	c.Layers = append(c.Layers, cutNote{highest})
}

// cutNote says how high the values go that are drawn at the top edge. It lies in the plot, and so moves nothing.
type cutNote struct{ highest float64 }

func (cutNote) extend(_, _ *extent) {}

func (cutNote) keys(Color) []key { return nil }

func (cutNote) probe(*frame, float64, float64, Color) (probed, bool) { return probed{}, false }

func (n cutNote) words(y *Axis) string { return "Scale cut; largest " + y.Format(n.highest) }

func (n cutNote) draw(f *frame, _ Color) {
	words, top := n.words(f.y.spec), f.area.top-3*f.u
	left, bottom := f.area.right-f.measure(f.small, words)-6*f.u, top-(smallText+2)*f.u
	f.fill(f.theme.Background, box{left, f.area.right, bottom, top})
	f.text(f.small, f.theme.Faint, left+3*f.u, (top+bottom)/2, alignLeft, words)
}
