package state

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stormless/stormless/internal/platform/port"
	"github.com/stormless/stormless/internal/storage/format"
	"github.com/stormless/stormless/internal/testing/assert"
)

func atMost(t *testing.T, what string, got, limit int) {
	t.Helper()
	if got > limit {
		t.Errorf("%s: %d, want at most %d", what, got, limit)
	}
}

const (
	// largeKeys take some twenty times smallMemory.
	smallMemory = 256 << 10
	largeKeys   = 60_000
)

// fill sets a timer for each of largeKeys keys, at the key's number, and shows each step to watch.
func fill(t *testing.T, b *bucket, watch func(*Log, traffic)) (m Manifest) {
	l := b.open(t, smallMemory, m)
	for first := 0; first < largeKeys; first += 200 {
		step := b.during(func() {
			s := l.Task(oneTask).Keyspace(counts)
			for n := first; n < first+200; n++ {
				s.SetTime(keyOf(n), int64(n))
			}
			m = b.commit(t, l)
		})
		watch(l, step)
	}
	return m
}

func TestStateLargerThanMemory(t *testing.T) {
	b, written := newBucket(), 0
	m := fill(t, b, func(l *Log, step traffic) {
		atMost(t, "memory", l.Memory()+l.reader.cache.bytes, smallMemory)
		atMost(t, "bytes written by one step", step.written, smallMemory/2)
		atMost(t, "runs", len(l.Task(oneTask).Keyspace(counts).table.runs), 24)
		written += step.written
	})
	stored := 0
	for _, data := range b.data {
		stored += len(data)
	}
	size := 2 * largeKeys * (len(keyOf(1)) + 10)
	atMost(t, "bytes stored", stored, 2*size)
	atMost(t, "bytes written", written, 8*size)
	assert.Equal(t, len(b.data), len(m.Blobs()))
	cold := func(t *testing.T) *Keyspace { return b.open(t, 16<<20, m).Task(oneTask).Keyspace(counts) }

	t.Run("a cold read takes three rounds of requests", func(t *testing.T) {
		used := b.during(func() {
			at, _ := cold(t).Time(keyOf(77))
			assert.Equal(t, at, 77)
		})
		atMost(t, "rounds", used.rounds, 3)
		atMost(t, "bytes", used.read, stored/4)
	})
	t.Run("prefetched keys need no more", func(t *testing.T) {
		var keys [][]byte
		for n := largeKeys - 50; n < largeKeys+50; n++ {
			keys = append(keys, keyOf(n))
		}
		s := cold(t)
		atMost(t, "rounds", b.during(func() { s.Prefetch(keys) }).rounds, 2)
		atMost(t, "rounds after it", b.during(func() {
			for _, key := range keys {
				s.SetTime(key, 1)
			}
		}).rounds, 0)
		assert.Equal(t, s.Len(), largeKeys+50)
	})
	t.Run("a warm step fetches prefixes only once it reads a key, and in as few rounds as a cold one", func(t *testing.T) {
		rounds := func(l *Log) (ahead, later int) {
			wanted := Wanted{Keyspace: l.Task(oneTask).Keyspace(counts), Prefixes: true}
			for n := range 50 {
				wanted.Keys = append(wanted.Keys, keyOf(n))
			}
			return b.during(func() { l.Prefetch([]Wanted{wanted}) }).rounds, b.during(func() {
				for n, key := range wanted.Keys {
					at, _ := wanted.Keyspace.Time(key)
					assert.Equal(t, at, int64(n))
				}
			}).rounds
		}
		coldAhead, coldLater := rounds(b.open(t, 16<<20, m))
		warm := b.open(t, 16<<20, m)
		b.commit(t, warm)
		ahead, later := rounds(warm)
		assert.Equal(t, coldAhead, 2)
		assert.Equal(t, ahead, 0)
		atMost(t, "rounds", later, coldAhead+coldLater)
	})
	t.Run("the earliest timer needs no read", func(t *testing.T) {
		l := b.open(t, 0, m)
		for n := range 3 {
			s := l.Task(oneTask).Keyspace(counts)
			atMost(t, "rounds", b.during(func() {
				key, at, _ := s.Earliest()
				assert.Equal(t, at, int64(n))
				assert.Equal(t, len(s.Due(at-1, 10)), 0)
				s.Delete(key)
			}).rounds, 0)
			l = b.open(t, smallMemory, b.commit(t, l))
		}
		assert.Equal(t, cold(t).Due(1, 10), [][]byte{keyOf(0), keyOf(1)})
	})
	t.Run("walking loads nothing", func(t *testing.T) {
		l, keys := b.open(t, smallMemory, m), 0
		before := l.Memory()
		for range l.Task(oneTask).Keyspace(counts).All() {
			keys++
		}
		assert.Equal(t, keys, largeKeys)
		assert.Equal(t, l.Memory(), before)
	})
	t.Run("a move reads only the directory", func(t *testing.T) {
		used := b.during(func() {
			selected := assert.Must(m.Select(t.Context(), b, func(TaskID) bool { return true }))
			joined := assert.Must(Join(t.Context(), b, Manifest{}, selected))
			assert.Equal(t, slices.Equal(joined.Totals(), m.Totals()), true)
			assert.Equal(t, len(Manifest{}.Obsolete(joined)), 0)
		})
		assert.Equal(t, used == traffic{rounds: 1, requests: 1, read: m.DirectorySize}, true)
	})
	t.Run("the disk saves requests", func(t *testing.T) {
		cache := NewCache(CacheOptions{MemoryBytes: smallMemory, Dir: t.TempDir(), DiskBytes: 1 << 20})
		read := func() {
			cache.memory.Purge()
			l := NewLog(cache)
			assert.OK(t, l.Sync(t.Context(), b, m))
			at, _ := l.Task(oneTask).Keyspace(counts).Time(keyOf(5))
			assert.Equal(t, at, 5)
		}
		assert.Equal(t, b.during(read).rounds > 0, true)
		assert.Equal(t, b.during(read).rounds, 0)
	})
	t.Run("clearing reads nothing and frees all", func(t *testing.T) {
		l := b.open(t, smallMemory, m)
		assert.Equal(t, b.during(func() {
			l.Task(oneTask).Keyspace(counts).Clear()
			b.commit(t, l)
		}) == traffic{}, true)
		assert.Equal(t, len(b.data), 0)
	})
}

func TestFiredTimersGiveBackTheirSpace(t *testing.T) {
	b := newBucket()
	l := b.open(t, smallMemory, fill(t, b, func(*Log, traffic) {}))
	for n := range largeKeys - 1000 {
		s := l.Task(oneTask).Keyspace(counts)
		key, at, _ := s.Earliest()
		if at != int64(n) {
			t.Fatalf("timer %d came in place of %d", at, n)
		}
		s.Delete(key)
		if n%200 == 199 {
			b.commit(t, l)
		}
	}
	atMost(t, "bytes stored", l.reader.stored, largeKeys*60/10)
}

// A word count's steps, on one task and on 1,024.
func TestTheCheckpointIsSmallForAnyNumberOfTasks(t *testing.T) {
	run := func(tasks int) (puts, meanSize int) {
		const steps = 600
		b, random := newBucket(), rand.New(rand.NewPCG(1, 0))
		l := b.open(t, 0, Manifest{})
		for range steps {
			for range 30 {
				n := random.IntN(3000)
				s := l.Task(TaskID{"count", n % tasks}).Keyspace(counts)
				s.Schema = Schema{Keys: "string", Values: "int"}
				s.Set(keyOf(n)[:6], []byte{byte(random.IntN(100))})
			}
			m := b.commit(t, l)
			atMost(t, "changes", len(m.Changes), 6<<10)
			m.Changes = nil
			meanSize += len(checkpointFormat.Marshal(m))
		}
		return b.puts, meanSize / steps
	}
	puts, size := run(1)
	atMost(t, "the manifest of one task", size, 150)
	atMost(t, "puts", puts, 600*30*9/(3<<10))
	manyPuts, size := run(1024)
	atMost(t, "the manifest of 1,024 tasks", size, 150)
	atMost(t, "puts of 1,024 tasks", manyPuts, puts+puts/10)
}

func TestDamageIsAnErrorThatNamesTheBlob(t *testing.T) {
	const keys = 300
	b := newBucket()
	l := b.open(t, 1, Manifest{})
	for n := range keys {
		l.Task(oneTask).Keyspace(counts).Set(keyOf(n), []byte("value"))
	}
	m := b.commit(t, l)
	readAll := func() error {
		l := NewLog(NewCache(CacheOptions{MemoryBytes: 1}))
		if err := l.Sync(t.Context(), b, m); err != nil {
			return err
		}
		return Guard(func() error {
			for n := range keys {
				if value, _ := l.Task(oneTask).Keyspace(counts).Get(keyOf(n)); string(value) != "value" {
					t.Fatalf("key %d reads as %q", n, value)
				}
			}
			return nil
		})
	}
	for _, name := range m.Blobs() {
		whole := b.data[name]
		check := func(want error) {
			err := readAll()
			assert.Is(t, err, want)
			assert.Says(t, err, name)
		}
		for at := 0; at < len(whole); at += 37 {
			b.data[name] = bytes.Clone(whole)
			b.data[name][at] ^= 4
			check(format.ErrCorrupt)
		}
		b.data[name] = whole[:len(whole)-1]
		check(format.ErrCorrupt)
		delete(b.data, name)
		check(port.ErrMissing)
		b.data[name] = whole
	}
	assert.OK(t, readAll())
}

func TestAHandlerThatRecoversFromAFailedReadCannotCommit(t *testing.T) {
	b := newBucket()
	l := b.open(t, 1, Manifest{})
	l.Task(oneTask).Keyspace(counts).Set(keyOf(1), nil)
	l = b.open(t, 1, b.commit(t, l))
	clear(b.data)
	assert.Is(t, Guard(func() error { l.Task(oneTask).Keyspace(counts).Get(keyOf(1)); return nil }), port.ErrMissing)
	_, _, err := l.Commit(strconv.Itoa)
	assert.Is(t, err, port.ErrMissing)
}

func TestVersion1IsConvertedByTheFirstCommit(t *testing.T) {
	long := strings.Repeat("v", 100)
	b := newBucket()
	b.data["old"] = releasedFormat.Pack(fmt.Appendf(nil, "\x01\x02\x65a%s\x02\x02b1\x00\x02\x02\x02x1\x00", long))
	var m Manifest
	assert.OK(t, checkpointFormat.Unmarshal(checkpointFormat.Marshal(map[int]any{
		1: []map[int]any{{1: counts, 2: 1, 4: 2, 5: 200}},
		2: []map[int]any{{1: "old", 2: 114}},
		3: []byte("\x01\x02\x00b\x02\x02c2\x00"),
		4: 2,
	}), &m))
	assert.Is(t, NewLog(NewCache(CacheOptions{})).Sync(t.Context(), b, m), errNoOwner)
	assert.Equal(t, m.Blobs(), []string{"old"})
	m = m.Upgraded(oneTask)
	assert.Equal(t, m.Totals()[0] == Total{Operator: "count", Table: "counts", Keys: 2, Bytes: 200}, true)

	moved := assert.Must(m.Select(t.Context(), b, func(id TaskID) bool { return id == oneTask }))
	for _, m := range []Manifest{asStored(t, assert.Must(Join(t.Context(), b, moved))), m} {
		got := map[string]string{}
		converted := b.commit(t, b.open(t, 1, m))
		for key, value := range b.open(t, 1, converted).Task(oneTask).Keyspace(counts).All() {
			got[string(key)] = string(value)
		}
		assert.Equal(t, got, map[string]string{"a": long, "c": "2"})
		assert.Equal(t, len(converted.Released), 0)
	}
	assert.Equal(t, b.data["old"] == nil, true)
}
