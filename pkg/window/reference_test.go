package window_test

import (
	"fmt"
	"slices"
)

// reference cuts one key's events into windows, in the plainest way.
type reference func(events []event) map[[2]int][]event

func sliding(size, slide int) reference {
	return func(events []event) map[[2]int][]event {
		windows := map[[2]int][]event{}
		for _, e := range events {
			for end := e.At + 1; end <= e.At+size; end++ {
				if end%slide == 0 {
					windows[[2]int{end - size, end}] = append(windows[[2]int{end - size, end}], e)
				}
			}
		}
		return windows
	}
}

func sessions(gap int) reference {
	return func(events []event) map[[2]int][]event {
		slices.SortFunc(events, func(a, b event) int { return a.At - b.At })
		windows, first := map[[2]int][]event{}, 0
		for i, e := range events {
			if i+1 == len(events) || events[i+1].At-e.At >= gap {
				windows[[2]int{events[first].At, e.At + gap}], first = events[first:i+1], i+1
			}
		}
		return windows
	}
}

func (cut reference) each(events []event, see func(key string, bounds [2]int, held []event)) {
	byKey := map[string][]event{}
	for _, e := range events {
		byKey[e.Key] = append(byKey[e.Key], e)
	}
	for key, events := range byKey {
		for bounds, held := range cut(events) {
			see(key, bounds, held)
		}
	}
}

func (cut reference) outcome(events []event, spell func([]event) string) (all []string) {
	cut.each(events, func(key string, bounds [2]int, held []event) {
		all = append(all, fmt.Sprint(key, " ", bounds[0], bounds[1], " ", spell(held)))
	})
	return sorted(all)
}

func spellIDs(ids []int) string { return fmt.Sprint(sorted(ids)) }

func spellEvents(events []event) string {
	var ids []int
	for _, e := range events {
		ids = append(ids, e.ID)
	}
	return spellIDs(ids)
}
