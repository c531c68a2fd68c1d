package input

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"tailroom/app/internal/text"
	"tailroom/replay/fromlog"
	"tailroom/replay/read"
	"tailroom/replay/scenario"
	"tailroom/store"
)

// ProfilePrefix starts a --profile value that names a stored profile.
const ProfilePrefix = "profile:"

// Notes says what --from-log assumed or left out. They have been shown on standard error.
func (f *Flags) Notes() []string { return f.notes }

// withLog gives s the deployment that --from-log describes, except where the command line has its own say.
func (f *Flags) withLog(s scenario.Scenario) (scenario.Scenario, error) {
	own, err := f.over(scenario.Scenario{})
	if err != nil {
		return s, err
	}
	first := f.log == nil
	if first {
		if f.log, err = f.readLog(); err != nil {
			return s, &scenario.Error{Message: "--from-log: " + err.Error()}
		}
	}
	logged, notes, err := f.log.Fill(own)
	if err != nil {
		return s, err
	}
	if first {
		f.notes = notes
		for _, note := range notes {
			fmt.Fprintln(f.cmd.ErrOrStderr(), "note:", text.Line(note))
		}
	}
	for _, k := range scenario.Knobs() {
		// The log speaks for every knob that vLLM has: silence there means vLLM's default.
		if k.Get(&logged) != "" || k.Real.VLLM != "" {
			if err := k.Copy(&s, &logged); err != nil {
				return s, err
			}
		}
	}
	return s, nil
}

func (f *Flags) readLog() (*fromlog.Import, error) {
	if strings.Contains(f.logFile, "vllm serve ") {
		return fromlog.Read("the command", ".", strings.NewReader(f.logFile))
	}
	in, err := read.Text(f.logFile, f.cmd.InOrStdin())
	if err != nil {
		return nil, err
	}
	name := f.logFile
	if name == read.Stdin {
		name = "standard input"
	}
	log, err := fromlog.Read(name, filepath.Dir(f.logFile), in)
	return log, errors.Join(err, in.Close())
}

// set sets one knob from its flag, where --profile may name a stored profile.
func (f *Flags) set(s *scenario.Scenario, given setting) error {
	name, stored := strings.CutPrefix(given.text, ProfilePrefix)
	if given.knob.Name != "profile" || !stored {
		return given.knob.Set(s, given.text)
	}
	path, _ := f.cmd.Flags().GetString("db") // without the flag, the default database
	db, err := store.OpenExisting(f.cmd.Context(), path)
	if err != nil {
		return err
	}
	data, err := db.Get(f.cmd.Context(), store.Profile, name)
	s.Profile = scenario.Source{Name: given.text, Data: string(data)}
	return errors.Join(err, db.Close())
}
