package topology

import "github.com/stormless/stormless/internal/plan"

// RenameBolt declares that a bolt or a spout had another name in the program
// that ran before, so that the next deploy moves its state and dead letters.
// Undeclared, a change that would strand data is refused. A declaration does
// nothing once it has been carried out, and may stay or go.
func (t *Topology) RenameBolt(from, to string) {
	p := plan.Held(t)
	p.Declare(&p.Changes.Components, plan.Change{Old: from, New: to, Site: plan.Here()}, func(name string) bool { return p.Component(name) != nil })
}

// RenameState is [Topology.RenameBolt] for state, a timer or a window that stays in its bolt.
func (t *Topology) RenameState(from, to string) {
	p := plan.Held(t)
	p.Declare(&p.Changes.State, plan.Change{Old: from, New: to, Site: plan.Here()}, p.Keeps)
}

// DiscardBolt declares that a bolt or a spout is gone, so that the next deploy
// deletes its state and dead letters.
func (t *Topology) DiscardBolt(name string) { t.RenameBolt(name, "") }

// DiscardState is [Topology.DiscardBolt] for state, a timer or a window.
func (t *Topology) DiscardState(name string) { t.RenameState(name, "") }
