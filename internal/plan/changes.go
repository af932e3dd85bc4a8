package plan

import (
	"slices"
	"strings"
)

// Change says what became of a name that an earlier program had.
type Change struct {
	Old string
	// New is empty if its data is to be deleted.
	New  string
	Site Site
}

// Changes are declared for components, and for state, timers and windows.
type Changes struct{ Components, State []Change }

// Declare adds a change to a list. has reports the names that this program uses.
func (p *Plan) Declare(list *[]Change, change Change, has func(name string) bool) {
	if slices.ContainsFunc(*list, func(c Change) bool { return c.Old == change.Old || c.New != "" && c.New == change.New }) {
		p.Mistake(change.Site, "%q: another change already has one of these names", change.Old)
	}
	*list = append(*list, change)
	p.Later(func() {
		if has(change.Old) {
			p.Mistake(change.Site, "%q is declared to be gone, but the topology still has it", change.Old)
		}
		if change.New != "" && !has(change.New) {
			p.Mistake(change.Site, "%q is renamed to %q, which the topology lacks", change.Old, change.New)
		}
	})
}

// Keeps reports whether any table or alarm goes by a user's name.
func (p *Plan) Keeps(name string) bool {
	return slices.ContainsFunc(p.Components, func(c *Component) bool {
		return slices.ContainsFunc(c.Tables, func(t *Table) bool { return UserName(t.Name) == name }) ||
			slices.ContainsFunc(c.Alarms, func(a *Alarm) bool { return UserName(a.Name) == name })
	})
}

// UserName returns the name that the user gave the feature that a table or an
// alarm belongs to. Its own name starts with that, as in "totals panes".
func UserName(part string) string {
	name, _, _ := strings.Cut(part, " ")
	return name
}
