package main

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/stormless/stormless/pkg/topologytest"
)

// bank is an API that charges once for each key, and loses every third answer.
type bank struct {
	sync.Mutex
	requests int
	keys     map[string]bool
	taken    map[string]int64
}

func (b *bank) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.Lock()
	defer b.Unlock()
	var p payment
	switch key := r.Header.Get("Idempotency-Key"); {
	case r.Header.Get("Authorization") != "Bearer secret" || json.NewDecoder(r.Body).Decode(&p) != nil:
		w.WriteHeader(http.StatusBadRequest)
		return
	case p.Cents > 1000:
		w.WriteHeader(http.StatusPaymentRequired)
		return
	case !b.keys[key]:
		b.keys[key] = true
		b.taken[p.Account] += p.Cents
	}
	if b.requests++; b.requests%3 == 1 {
		w.WriteHeader(http.StatusBadGateway)
	}
}

func TestNoOneIsChargedTwice(t *testing.T) {
	for seed := range uint64(10) {
		api := &bank{keys: map[string]bool{}, taken: map[string]int64{}}
		server := httptest.NewServer(api)
		t.Cleanup(server.Close)
		t.Setenv("PAYMENTS_URL", server.URL)
		t.Setenv("PAYMENTS_TOKEN", "secret")

		run := topologytest.Start(t, payments(), topologytest.Chaos(seed))
		run.Crash("charge", topologytest.BeforeCommit())
		topologytest.Feed(run, "events", payment{"p1", "ada", 100}, payment{"p2", "ada", 100}, payment{"p1", "ada", 100},
			payment{"p3", "bob", 5000}, payment{"p4", "bob", 7})
		run.Drain()

		want := map[string]int64{"ada": 200, "bob": 7}
		if charged := topologytest.State[string, int64](run, "charged"); !maps.Equal(charged, want) || !maps.Equal(api.taken, want) {
			t.Errorf("seed %d: the state says %v and the bank %v, want %v", seed, charged, api.taken, want)
		}
		if declined := topologytest.State[string, []string](run, "declined"); len(declined["bob"]) != 1 {
			t.Errorf("seed %d: declined %v", seed, declined)
		}
	}
}
