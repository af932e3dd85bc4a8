package engine

import (
	"errors"
	"time"

	"github.com/stormless/stormless/internal/head"
	"github.com/stormless/stormless/internal/plan"
)

const (
	// A task may back off in vain for futileBurst tuples in a row, and then for
	// one each futileEvery. Other failing tuples get one retry, at once, so a
	// flood of bad input does not cost a back-off each.
	futileBurst = 3
	futileEvery = time.Minute
)

// judge decides what follows a failure. Undecided means another try at once.
func (s *step) judge(err error) (result outcome, decided bool) {
	h, now := s.head, s.now()
	verdict := plan.VerdictOf(err)
	h.Counts.Failed++
	s.noteError(err)

	retry := h.Retry
	if id := s.callID(); retry == nil || retry.Call != id {
		retry = &head.Retry{Call: id, Since: now}
	}
	retry.Failures++
	inBatch := s.flow.root != nil && s.component.Spout == nil
	if inBatch && s.flow.root.Entry != nil && !verdict.Permanent {
		// A caller is better told that a resource is down than kept waiting for it.
		verdict.Hold = false
	}
	retry.Held = verdict.Hold || !inBatch && (s.component.Hold || s.call.alarm != nil && s.call.alarm.Hold)
	retry.Hopeless = retry.Held && verdict.Permanent

	wait := verdict.Wait
	impatient := wait <= 0 && retry.Failures == 2 && h.Futile > now+int64((futileBurst-1)*futileEvery)
	if !retry.Held && (inBatch || verdict.Permanent || retry.Failures > s.component.Retries || impatient) {
		if retry.Next > retry.Since {
			h.Futile = max(h.Futile, now) + int64(futileEvery)
		}
		if s.giveUp(err, inBatch) {
			h.Retry = nil
			return givenUp, true
		}
		retry.Held, err = true, errLettersFull
	}
	if wait <= 0 {
		wait = plan.Backoff(retry.Failures)
	}
	retry.Cause, h.Retry = clip(err.Error(), maxErrorText), retry
	if wait == 0 && s.handlers.Err() == nil {
		return waiting, false
	}
	retry.Next, s.cut = now+int64(wait), true
	logger := s.Logger()
	if p, ok := errors.AsType[*panicked](err); ok {
		// A call that is held leaves no dead letter to keep its stack.
		logger = logger.With("stack", p.stack)
	}
	logger.Warn("a handler failed and will run again", "in", wait, "failures", retry.Failures, "cause", retry.Cause)
	return waiting, true
}

// giveUp ends a call that has failed for good, unless there is no room to park it.
func (s *step) giveUp(cause error, inBatch bool) bool {
	key := s.hand.Entered
	tell := func(do func()) bool {
		return s.try(func([]byte) error { do(); return nil }) == nil
	}
	if inBatch {
		s.flow.failed = true
		if p, ok := errors.AsType[*panicked](cause); ok {
			s.Logger().Error("a handler panicked and failed its batch", "cause", cause, "stack", p.stack)
		}
		if tell(func() { s.flow.root.Fail(&s.hand, cause) }) {
			return true
		}
	} else if spout := s.plan.Component(s.incoming.Spout); s.handsBackTo(spout) {
		if tell(func() { s.Emit(spout.Spout.Failed, s.incoming.Task, []byte(clip(cause.Error(), maxLetterText))) }) {
			return true
		}
	}
	s.hand.Entered = key
	return s.parkCall(cause)
}

// handsBackTo reports whether the spout asked to hear of this tuple's failure.
func (s *step) handsBackTo(spout *plan.Component) bool {
	return s.call.at.Label.Origin != 0 && spout != nil && spout != s.component && spout.Spout != nil && spout.Spout.Failed != nil
}

// Text in a head is billed at every step, so it is kept short.
const (
	maxErrorText  = 200
	maxLetterText = 4 << 10
)

func (s *step) noteError(err error) {
	s.head.Counts.Error, s.head.Counts.ErrorTime = clip(err.Error(), maxErrorText), s.started
}

func clip(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return text[:size] + "..."
}
