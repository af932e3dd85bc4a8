package source

import (
	"log/slog"
	"slices"

	"github.com/stormless/stormless/internal/plan"
	"github.com/stormless/stormless/internal/poll"
)

// polls makes the source ask for input. It returns nil if it already does.
func (s *source) polls(read func(f plan.Frame, partition string) (poll.Status, error)) *poll.Poller {
	c := s.Spout
	if slices.ContainsFunc(c.Plan.Begins, func(in *plan.Input) bool { return in.To == c }) {
		c.Mistake("it can read only one Kinesis stream or Redis list: declare a source for each")
		return nil
	}
	p := poll.New(c, read)
	c.Plan.Later(func() {
		p.MinIdle = max(p.MinIdle, c.Spout.Linger)
		p.MaxIdle = max(p.MaxIdle, c.Spout.Linger)
	})
	c.Start = append(c.Start, func(f plan.Frame) { f.Report(plan.Status{Busy: p.Busy(f), Read: s.count(f, tally{}).Bytes}) })
	return p
}

// pollBytes bounds the lines of one poll, which compressed records can multiply.
const pollBytes = 16 << 20

// haul gathers the lines of one poll's records.
type haul struct {
	source  *source
	logger  *slog.Logger
	batches []batch
	broken  []brokenRecord
	size    int
}

type brokenRecord struct {
	line
	cause error
}

// add takes a record, which holds one line or several.
func (h *haul) add(from string, body []byte) {
	batches, err := h.source.split(h.logger, from, body, h.source.encoding)
	if err != nil {
		h.broken = append(h.broken, brokenRecord{line{From: from, Text: string(body)}, err})
		return
	}
	for _, b := range batches {
		h.batches, h.size = append(h.batches, b), h.size+len(b.Text)
	}
}

func (h *haul) full() bool { return h.size >= pollBytes }

func (h *haul) deliver(d *delivery) {
	for _, b := range h.batches {
		b.each(d.line)
	}
	for _, r := range h.broken {
		d.park(r.line, r.cause)
	}
}
