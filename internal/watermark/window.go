package watermark

import "github.com/stormless/stormless/internal/plan"

// Window is a bolt that keeps windows.
type Window struct {
	Bolt   *plan.Component
	Inputs []*plan.Stream
	// EventTime is false where the windows follow the clock, or count.
	EventTime bool
	// Timers close its windows.
	Timers *plan.Alarm
	// Grain is the step in which its watermark rises.
	Grain int64
	// Earliest is the earliest time of a result that is still to come at a watermark.
	Earliest func(watermark int64) int64
	// Copy copies the open windows, and Flush starts to close the copies.
	Copy, Flush func(plan.Frame)

	keeper *keeper
	site   plan.Site
	orders plan.Port[order]
	// changed and flushing are flags: each holds one key or none.
	changed, flushing *plan.Cells[bool]
	// told is the earliest end that the keeper has been told of since its last watermark.
	told   *plan.Cells[int64]
	remind *plan.Alarm
	// sources and windows are all those that its input stems from.
	sources []*Source
	windows []*Window
}

// order is one thing that the keeper tells every task of a window's bolt.
type order struct {
	Copy, Flush bool
	Watermark   int64
}

// Watch puts a window in the keeper's care.
func Watch(w *Window) {
	k := keeperOf(w.Bolt.Plan)
	w.keeper, w.site, k.windows = k, plan.Here(), append(k.windows, w)
	k.changes.Senders = append(k.changes.Senders, w.Bolt)
	k.dues.Senders = k.changes.Senders
	w.changed = plan.Keep[bool](w.Bolt, plan.Table{Name: "windows changed", Transient: true})
	w.flushing = plan.Keep[bool](w.Bolt, plan.Table{Name: "windows flushing", Transient: true})
	w.told = plan.Keep[int64](w.Bolt, plan.Table{Name: "windows due", Transient: true})
	// Being declared later, it fires after the windows of the same time.
	w.remind = w.Bolt.AddAlarm(plan.Alarm{Name: "windows due", EventTime: true, Hold: true, Fire: func(f plan.Frame, _ []byte, _ int64) error {
		w.told.Clear(f)
		if _, at, open := f.Timers(w.Timers).Earliest(); open {
			w.Due(f, at)
		}
		return nil
	}})
	w.orders = plan.Listen(w.Bolt, plan.Input{Name: "window orders", From: k.spout}, func(f plan.Frame) func(order) error {
		return func(o order) error { w.obey(f, o); return nil }
	})
}

func (w *Window) obey(f plan.Frame, o order) {
	switch {
	case o.Copy:
		w.changed.Clear(f)
		w.flushing.Clear(f)
		w.Copy(f)
	case o.Flush:
		w.flushing.Set(f, nil, true)
		w.Flush(f)
	default:
		if f.Advance(o.Watermark); !w.EventTime {
			f.Timers(w.remind).SetTime(nil, o.Watermark)
		}
	}
}

// Due asks for a watermark once the clock has reached a window's end.
func (w *Window) Due(f plan.Frame, end int64) {
	end = -RoundDown(-end, w.Grain)
	if told, found := w.told.Get(f, nil); !found || end < told {
		w.told.Set(f, nil, end)
		w.keeper.dues.Emit(f, 0, due{Bolt: w.Bolt.Name, At: end})
	}
}

func (w *Window) tell(f plan.Frame, o order) {
	for task := range f.Tasks(w.Bolt) {
		w.orders.Emit(f, task, o)
	}
}

// Changed notes that the next end of input has something new to show.
func (w *Window) Changed(f plan.Frame) {
	if w.changed.Len(f) == 0 {
		w.changed.Set(f, nil, true)
		w.keeper.changes.Emit(f, 0, true)
	}
}

// Flushing reports whether the copied windows should close.
func (w *Window) Flushing(f plan.Frame) bool { return w.flushing.Len(f) > 0 }

// provisional is the origin, within the keeper's trees, of what copied windows emit.
const provisional = 1

// MarkProvisional labels what this call emits, and all that will stem from it.
func (w *Window) MarkProvisional(f plan.Frame) { f.SetOrigin(provisional) }

// Provisional reports whether the tuple in hand has that label.
func (w *Window) Provisional(f plan.Frame) bool {
	tree, origin := f.Incoming()
	return origin == provisional && tree.Spout == keeperName
}
