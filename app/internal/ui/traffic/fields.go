package traffic

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/ui/kit"
	"tailroom/internal/figure"
)

// parseDuration takes what figure.ParseTime does, bare seconds, or nothing for 0.
func parseDuration(typed string, into *time.Duration) error {
	spelled := strings.TrimSpace(typed)
	if strings.Trim(spelled, "0123456789.") == "" {
		spelled = "0" + spelled + "s"
	}
	d, err := figure.ParseTime(spelled)
	if err != nil || d < 0 {
		return fmt.Errorf("%q is not a time such as 90s or 10m", typed)
	}
	*into = d
	return nil
}

func writeDuration(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return figure.Duration(d)
}

// writeMoment is a time on the trace's clock as a field shows it, where 0 is nothing.
func writeMoment(at time.Duration) string {
	switch {
	case at == 0:
		return ""
	case at%time.Second == 0:
		return figure.Moment(at)
	}
	return figure.Instant(at)
}

// parseNumber takes nothing for 0.
func parseNumber[T int | int32 | uint64 | float64](typed string, into *T) error {
	var v float64
	var err error
	if typed = strings.TrimSpace(typed); typed != "" {
		v, err = strconv.ParseFloat(typed, 64)
	}
	if err != nil || math.IsNaN(v) || math.Abs(v) > 1<<53 {
		return fmt.Errorf("%q is not a number", typed)
	}
	if float64(T(v)) != v {
		return fmt.Errorf("%q is not a whole number in range", typed)
	}
	*into = T(v)
	return nil
}

func writeNumber[T int | int32 | uint64 | float64](v T) string {
	if v == 0 {
		return ""
	}
	return strconv.FormatFloat(float64(v), 'f', -1, 64)
}

// labelled puts a caption over a control that shares a row with others.
func labelled(caption string, control fyne.CanvasObject) fyne.CanvasObject {
	return kit.Grow(1, kit.Column(2, kit.Caption(caption).Shrinking(), control))
}

// option is an entry of a pick.
type option[T comparable] struct {
	label string
	value T
}

// pick is a dropdown that sets a value, and then calls changed.
func pick[T comparable](value *T, options []option[T], changed func()) *kit.Dropdown {
	var menu *kit.Dropdown
	display := func() {
		var unset T
		label, tone := fmt.Sprint(*value), kit.Plain
		for _, o := range options {
			if o.value == *value {
				label = o.label
			}
		}
		if *value == unset {
			tone = kit.Muted
		}
		menu.Value.Set(label, tone)
	}
	menu = kit.NewDropdown("", func() (items []*fyne.MenuItem) {
		for _, o := range options {
			items = append(items, &fyne.MenuItem{Label: o.label, Checked: o.value == *value, Action: func() {
				*value = o.value
				display()
				changed()
			}})
		}
		return items
	})
	display()
	return menu
}
