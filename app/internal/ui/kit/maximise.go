package kit

import (
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/layout"
)

// Stage stacks objects, and is the room that a chart among them fills when it is maximised.
func Stage(objects ...fyne.CanvasObject) *fyne.Container {
	return container.New(&stage{layout.NewStackLayout()}, objects...)
}

type stage struct{ stack fyne.Layout }

func (s *stage) MinSize(objects []fyne.CanvasObject) fyne.Size { return s.stack.MinSize(objects) }

func (s *stage) Layout(objects []fyne.CanvasObject, size fyne.Size) { s.stack.Layout(objects, size) }

// solo stands in for the layout of each row and column between a maximised chart and its stage. The chart stays where
// it is in the tree, so it follows its run and lies under the same veil. Its neighbours are moved out of sight, and not
// hidden, since their owners decide that. While the chart does not show, the usual layout is back.
type solo struct {
	usual line
	view  *ChartView
}

// offStage is further than any display reaches.
const offStage = 30_000

func contains(o, target fyne.CanvasObject) (found bool) {
	Walk(o, func(inside fyne.CanvasObject) bool {
		found = found || inside == target
		return !found
	})
	return found
}

func (s solo) holder(objects []fyne.CanvasObject) int {
	return slices.IndexFunc(objects, func(o fyne.CanvasObject) bool { return contains(o, s.view) })
}

func (s solo) MinSize(objects []fyne.CanvasObject) fyne.Size {
	if i := s.holder(objects); i >= 0 {
		return objects[i].MinSize()
	}
	return s.usual.MinSize(objects)
}

func (s solo) Layout(objects []fyne.CanvasObject, size fyne.Size) {
	holder := s.holder(objects)
	if holder < 0 {
		s.usual.Layout(objects, size)
		return
	}
	for i, o := range objects {
		if i != holder {
			o.Move(fyne.NewPos(offStage, 0))
		}
	}
	place(objects[holder], 0, 0, size.Width, size.Height)
}

// Maximised reports whether the chart fills its stage.
func (v *ChartView) Maximised() bool { return v.maximised }

// SetMaximised makes the chart fill the nearest Stage around it, or puts it back.
func (v *ChartView) SetMaximised(maximised bool) {
	if maximised == v.maximised {
		return
	}
	for _, box := range v.soloIn {
		if s, ok := box.Layout.(solo); ok {
			box.Layout = s.usual
		}
	}
	v.maximised, v.soloIn = maximised, nil
	if maximised {
		v.takeStage()
	}
	v.MouseOut()
	v.stale = true
	Relayout(v)
	v.raster.Refresh()
}

func (v *ChartView) takeStage() {
	path, _ := ancestors(v)
	for _, ancestor := range slices.Backward(path) {
		box, ok := ancestor.(*fyne.Container)
		if !ok {
			continue
		}
		if other, ok := box.Layout.(solo); ok {
			other.view.SetMaximised(false)
		}
		switch usual := box.Layout.(type) {
		case *stage:
			return
		case line:
			box.Layout, v.soloIn = solo{usual, v}, append(v.soloIn, box)
		}
	}
}

// RestoreChart puts back the maximised chart that shows in a window, and reports whether there was one.
func RestoreChart(w fyne.Window) (restored bool) {
	front := w.Canvas().Overlays().Top()
	if front == nil {
		front = w.Content()
	}
	Walk(front, func(o fyne.CanvasObject) bool {
		if v, ok := o.(*ChartView); ok && v.maximised {
			v.SetMaximised(false)
			restored = true
		}
		return !restored
	})
	return restored
}

// bringOnStage puts back a maximised chart that has moved an object out of sight.
func bringOnStage(o fyne.CanvasObject) {
	path, _ := ancestors(o)
	path = append(path, o)
	for i, ancestor := range path[:len(path)-1] {
		if box, ok := ancestor.(*fyne.Container); ok {
			if s, ok := box.Layout.(solo); ok && !contains(path[i+1], s.view) {
				s.view.SetMaximised(false)
			}
		}
	}
}
