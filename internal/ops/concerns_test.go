package ops_test

import (
	"testing"
	"time"

	"github.com/stormless/stormless/internal/assert"
	"github.com/stormless/stormless/internal/ops"
)

func (s *site) troubles() (all []ops.Trouble) {
	for _, concern := range s.status().Attention {
		all = append(all, concern.Trouble)
	}
	return all
}

func TestACommandThatHasNotReachedEveryTaskBlocksOnlyOnceItIsLate(t *testing.T) {
	s := start(t, program{}.build())
	s.feed(200)
	s.Run.Drain()
	assert.OK(t, s.Pause(t.Context()))
	s.Advance(time.Hour)
	assert.Equal(t, s.interrupt(2, func(s *ops.Session) error { return s.Resume(t.Context()) }), true)

	s.Advance(time.Minute)
	assert.Same(t, s.troubles(), ops.Paused)
	s.Advance(5 * time.Minute)
	assert.Same(t, s.troubles(), ops.Blocked)
	assert.Says(t, s.status().Attention, "has yet to reach", "repeat it")

	assert.OK(t, s.Resume(t.Context()))
	assert.Equal(t, s.troubles(), nil)
}

func TestHeadsThatKnowOfALaterCommandAreNoConcern(t *testing.T) {
	s := start(t, program{}.build())
	s.feed(200)
	s.Run.Drain()
	before, _, err := s.Tasks(t.Context())
	assert.OK(t, err)
	assert.OK(t, s.Pause(t.Context()))
	_, tasks, err := s.Tasks(t.Context())
	assert.OK(t, err)
	assert.Equal(t, ops.Concerns(before, tasks, s.Now()), nil)
}
