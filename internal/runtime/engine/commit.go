package engine

import (
	"cmp"
	"fmt"

	"github.com/stormless/stormless/internal/platform/port"
	"github.com/stormless/stormless/internal/runtime/outbox"
	"github.com/stormless/stormless/internal/storage/checkpoint"
	"github.com/stormless/stormless/internal/storage/wire"
)

// inlineBytes is about where a blob and a pointer to it start to cost less
// than a message, which is billed for each 64 KB, going in and coming out.
const inlineBytes = 192 << 10

// commit stores the step and returns its effects.
func (s *step) commit() (*checkpoint.Effects, error) {
	if err := s.ctx.Err(); err != nil {
		// Handlers may have failed only because the process is stopping.
		return nil, err
	}
	cp, writer := s.cp, s.cp.NextWriter(s.random.Uint64())
	s.weighLoad()
	s.arm()
	cp.Stepped = s.started
	if cp.Move == nil {
		cp.Probe = survived(cp.Probe)
	} else if cp.Probe != nil {
		cp.Probe.Runner = 0
	}
	for _, op := range s.running {
		if op != nil {
			op.record.Counts.Steps++
			op.record.Counts.Stepped = s.started
		}
	}

	var blobs []port.Blob
	for _, e := range s.box.Envelopes() {
		for _, group := range e.Groups {
			s.acks.leaves(group.Tree)
		}
		m := wire.Message{From: s.id.Queue, Index: s.id.Index, Seq: cp.Out.Get(e.Worker) + 1}
		cp.Out.Set(e.Worker, m.Seq)
		blobs = s.pack(e, &m, writer, blobs)
		to := cp.Placement.Address(e.Worker)
		s.effects.Messages = append(s.effects.Messages, checkpoint.Outgoing{Queue: to.Queue, Index: to.Index, Body: m.Encode()})
	}
	s.effects.Records, s.effects.Acks = s.box.Published(), s.acks.additions()
	if err := s.save(s.ctx, s.ports, writer, &s.effects, blobs); err != nil {
		return nil, fmt.Errorf("committing step %d: %w", writer.Step, err)
	}
	if s.parked.count > 0 {
		s.options.Logger.Warn("parked as dead letters", "worker", s.id.String(), "count", s.parked.count, "cause", s.parked.firstCause)
	}
	return &s.effects, nil
}

// pack puts an envelope in a message or, if it is large, in a blob that the receiver deletes.
func (e *Engine) pack(envelope outbox.Envelope, m *wire.Message, w checkpoint.Writer, blobs []port.Blob) []port.Blob {
	m.Tuples, m.Bytes = envelope.Count, envelope.Bytes
	packed := envelope.Pack(envelope.Tuples...)
	if len(packed) <= cmp.Or(e.options.InlineBytes, inlineBytes) {
		m.Envelope = packed
		return blobs
	}
	m.Blob = w.Envelope(envelope.Worker, m.Seq)
	return append(blobs, port.Blob{Name: m.Blob, Data: packed})
}
