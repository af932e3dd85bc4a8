package window

import "github.com/stormless/stormless/pkg/topology"

// count takes a tuple's position among those of its key as its time.
func (w *bolt[K, A]) count(c *topology.Keyed[K], v A) error {
	n, _ := w.counts.Lookup(c, topology.Single{})
	if _, err := w.panes.add(c, roundDown(n, w.width), pane[A]{Value: v}); err != nil {
		return w.blame(c, span{}, err)
	}
	n++
	w.counts.Set(c, topology.Single{}, n)
	if n%w.shape.slide != 0 {
		return nil
	}
	if more := w.close(c, n, new(overlap[A])); !more {
		w.counts.Delete(c, topology.Single{})
	}
	return nil
}

// closeCounted has a timer close the window that a key's n tuples have begun to fill.
func (w *bolt[K, A]) closeCounted(c *topology.Keyed[K], n number) {
	if n%w.shape.slide != 0 {
		w.schedule(c, w.shape.nextEnd(n))
	}
}
