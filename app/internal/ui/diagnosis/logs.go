package diagnosis

import (
	"context"
	"errors"
	"fmt"

	"fyne.io/fyne/v2"

	"tailroom/app/internal/input"
	"tailroom/app/internal/job"
	"tailroom/app/internal/report"
	"tailroom/app/internal/ui/kit"
	"tailroom/app/internal/workbench"
	"tailroom/planner/diagnose"
	"tailroom/replay"
	"tailroom/replay/read"
	"tailroom/replay/result"
	"tailroom/replay/trace"
)

// hasLog reports whether a run is a replay of a trace that has latencies of its own.
func hasLog(s workbench.Shown) bool {
	return s.Run != nil && s.Run.Timing != result.Measured && s.Trace != nil && s.Trace.HasLatencies()
}

func subjectName(recorded bool) string {
	if recorded {
		return "the log's latencies"
	}
	return "the replay"
}

func (p *panel) newSubject() *kit.Dropdown {
	return kit.NewDropdown("Examine", func() (items []*fyne.MenuItem) {
		for _, recorded := range []bool{false, true} {
			item := fyne.NewMenuItem(subjectName(recorded), func() {
				p.examineRecorded(recorded)
				p.update()
			})
			item.Checked = recorded == p.recorded
			items = append(items, item)
		}
		return items
	})
}

// examineRecorded chooses between the log's own latencies and the replay's. Only the former are held to another log.
func (p *panel) examineRecorded(recorded bool) {
	p.recorded = recorded
	p.subject.Value.SetText(subjectName(recorded))
	if recorded {
		p.logHint.SetText("  Set the knobs to the deployment as it should have been.")
		return
	}
	p.logHint.SetText("  The log recorded latencies of its own, which can be examined instead.")
	if p.standard == anotherLog {
		p.standard = alone
		p.against.Value.SetText(string(alone))
	}
}

// logItems offer the baseline's log that was last read, and another.
func (p *panel) logItems() (items []*fyne.MenuItem) {
	if p.log != nil {
		items = append(items, &fyne.MenuItem{Label: p.log.Name, Checked: p.standard == anotherLog,
			Action: p.compareWithLog})
	}
	return append(items, fyne.NewMenuItem(string(anotherLog), p.chooseLog))
}

func (p *panel) compareWithLog() {
	run := p.b.Run()
	p.examineRecorded(run == nil || run.Timing != result.Measured) // a measured run has latencies of its own
	p.standard = anotherLog
	p.against.Value.SetText(p.log.Name)
	p.update()
}

// chooseLog asks for the baseline's file, and reads it as the open trace was read.
func (p *panel) chooseLog() {
	kit.OpenFile(p.b.Window, "Compare with the log of a healthy time", func(path string) {
		_, reading := p.b.Sources()
		reading.Select = trace.Selection{Models: reading.Select.Models, Spread: reading.Select.Spread}
		reading.HashBlockSize = p.b.Scenario().HashBlockSize
		job.Start(p.task, "Reading", func(ctx context.Context, report job.Report) (*trace.Trace, error) {
			reading.Progress = func(at read.Progress) { report(at.Done, at.Total) }
			tr, _, err := read.Open(ctx, []string{path}, reading)
			return tr, err
		}, func(tr *trace.Trace, err error) {
			switch {
			case errors.Is(err, context.Canceled):
			case err != nil:
				p.b.Fail(err)
			case !tr.HasLatencies():
				p.b.Fail(fmt.Errorf("%s records no latencies, so it cannot be a baseline", tr.Name))
			default:
				p.log = tr
				p.compareWithLog()
			}
		})
	})
}

// offerLog shows the choice of latencies where there is one. A measured run has only its own.
func (p *panel) offerLog() {
	shown := p.b.Current()
	kit.SetVisible(p.logBar, hasLog(shown))
	if p.recorded && shown.Run != nil && shown.Run.Timing == result.Measured {
		p.examineRecorded(false)
	}
}

// logs are the parts of a question that recorded latencies answer.
type logs struct {
	subject  bool
	baseline *trace.Trace // or nil
}

func (p *panel) logsInQuestion() logs {
	if p.standard == anotherLog {
		return logs{p.recorded, p.log}
	}
	return logs{subject: p.recorded}
}

func (l logs) any() bool { return l.subject || l.baseline != nil }

// into puts the logs in the place of a case's runs. The knobs of its run say what the deployment was.
func (l logs) into(c diagnose.Case) (_ diagnose.Case, err error) {
	replayed, deployment := c.Run, c.Run.Setup.Given.Modelled()
	if l.subject {
		if c.Trace == nil || !c.Trace.HasLatencies() {
			return c, errors.New("the open trace records no latencies: open the log of the slow time first")
		}
		if c.Run, err = replay.Logged(c.Trace, deployment); err != nil {
			return c, err
		}
		if c.Baseline == replayed && c.BaselineWindow != (diagnose.Window{}) {
			c.Baseline = c.Run // the time before
		}
	}
	if l.baseline != nil {
		c.BaselineTrace = l.baseline
		c.Baseline, err = replay.Logged(l.baseline, deployment)
	}
	return c, err
}

// commandFor says how to ask for a case of logs on the command line.
func (p *panel) commandFor(c diagnose.Case) *report.Logs {
	source := func(run *result.Run) string {
		if run == nil {
			return ""
		}
		for _, held := range []workbench.Shown{p.b.Current(), p.b.Baseline()} {
			if held.Run == run && held.Entry != nil {
				return fmt.Sprint(input.RunPrefix, held.Entry.ID)
			}
		}
		if !run.IsLog() {
			return ""
		}
		return run.Trace.Source
	}
	deployment := c.Run.Setup.Given.Modelled()
	deployment.Load, deployment.Users, deployment.Concurrency = 0, 0, 0 // diagnose takes traffic as it came
	return &report.Logs{Source: source(c.Run), Baseline: source(c.Baseline), Deployment: deployment}
}

// applyToLog shows the fix's replay. The knobs then no longer say what the deployment was, so the log is put aside.
func (p *panel) applyToLog(fix *diagnose.Fix) {
	p.examineRecorded(false)
	p.b.SetScenario(fix.Scenario)
	p.update() // the fix may be the knobs as they stand
	p.b.Notify("Applied " + FixTitle(fix) + ", on the model as it was fitted. Undo takes it back.")
}
