package txnredis

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/stormless/stormless/internal/graph"
	"github.com/stormless/stormless/internal/input/files"
	"github.com/stormless/stormless/internal/input/text"
	"github.com/stormless/stormless/pkg/txn"
)

// Lines go to Redis once there are this many, or this many bytes of them.
const (
	flushLines = 4096
	flushBytes = 1 << 20
)

// appendScript adds the lines that are past their input's mark, so it can be
// repeated. ARGV is the input's id, and then each line's number and text.
const appendScript = `
local mark = tonumber(redis.call('HGET', KEYS[2], ARGV[1]) or 0)
for i = 2, #ARGV, 2 do
	if tonumber(ARGV[i]) > mark then
		redis.call('XADD', KEYS[1], '*', '` + field + `', ARGV[i + 1])
		redis.call('HSET', KEYS[2], ARGV[1], ARGV[i])
	end
end
return 0`

func (p *partitions) declareSource(spout *txn.Spout) {
	own := graph.Unwrap(spout).Graph
	root := own.BatchRoots[slices.IndexFunc(own.BatchRoots, func(r *graph.BatchRoot) bool {
		return r.Spout != nil && slices.Contains(r.Spout.Consumers(), graph.Unwrap(spout))
	})]
	own.Sources = append(own.Sources, &graph.Source{
		Spout: root.Spout,
		Load: func(ctx context.Context, feed graph.Feed) error {
			return p.load(ctx, feed, func(found []files.File) ([]*files.Entry, error) { return make([]*files.Entry, len(found)), nil })
		},
		// As with any source, a file that was sent before does not count again.
		Send: func(ctx context.Context, to graph.Ingress, feed graph.Feed) (graph.Sent, error) {
			return graph.Sent{}, p.load(ctx, feed, func(found []files.File) ([]*files.Entry, error) {
				ledger, err := files.OpenIndex(ctx, to.World().Ports.Blobs, root.Name)
				if err != nil {
					return nil, err
				}
				entries := ledger.Recognize(found, to.Logger())
				for i, file := range found {
					if file.Bucket != "" {
						entries[i] = &files.Entry{ID: file.ID()}
					}
				}
				return entries, ledger.Save(ctx)
			})
		},
	})
}

// load deals the inputs' lines to the partitions. An input with no entry is new.
func (p *partitions) load(ctx context.Context, feed graph.Feed, recognize func([]files.File) ([]*files.Entry, error)) error {
	if err := text.CheckEncoding(feed.Encoding); err != nil {
		return err
	}
	found, err := files.Find(ctx, feed.Paths, feed.Except, slog.Default())
	if err != nil {
		return err
	}
	entries, err := recognize(found)
	if err != nil {
		return err
	}
	client, err := p.connect(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	for i, file := range found {
		l := &loader{partitions: p, client: client, id: rand.Text(), lines: make([][]any, p.count)}
		if entries[i] != nil {
			l.id = hex.EncodeToString([]byte(entries[i].ID))
		}
		if err := l.copy(ctx, file, feed); err != nil {
			return fmt.Errorf("loading %s: %w; its first %d lines and the inputs before it are loaded", file.Name, err, l.loaded)
		}
		if entries[i] == nil {
			l.unmark(ctx)
		}
	}
	return nil
}

// loader appends one input.
type loader struct {
	*partitions
	client redis.UniversalClient
	id     string
	// lines holds the script's arguments for each partition.
	lines        [][]any
	bytes        int
	read, loaded int64
}

func (l *loader) marks(partition int) string { return "{" + l.key(partition) + "}:loaded" }

func (l *loader) copy(ctx context.Context, file files.File, feed graph.Feed) error {
	var err, readErr error
	take := func(line *text.Line) bool {
		if line.TooLong {
			err = errors.Join(l.flush(ctx), fmt.Errorf("line %d is past the limit of %d MiB", line.Number, text.DefaultMaxLine>>20))
			return false
		}
		partition := (line.Number - 1) % int64(l.count)
		l.lines[partition] = append(l.lines[partition], line.Number, string(line.Text))
		if l.read, l.bytes = line.Number, l.bytes+len(line.Text); l.read-l.loaded >= flushLines || l.bytes >= flushBytes {
			err = l.flush(ctx)
		}
		return err == nil
	}
	options := text.Options{Encoding: feed.Encoding, Budget: math.MaxInt}
	if file.Stream {
		_, _, readErr = text.Read(func(int64) (io.ReadCloser, error) {
			if file.Path != "" {
				return os.Open(file.Path)
			}
			return io.NopCloser(feed.Stdin), nil
		}, text.Cursor{}, options, take)
	} else {
		var end text.Cursor
		end, _, readErr = file.Read(ctx, text.Cursor{}, options, take)
		end.Warn(slog.Default(), file.Name, text.Cursor{})
	}
	if err != nil {
		return err
	}
	return errors.Join(l.flush(ctx), readErr)
}

func (l *loader) flush(ctx context.Context) error {
	pipe := l.client.Pipeline()
	for partition, lines := range l.lines {
		if len(lines) > 0 {
			pipe.Eval(ctx, appendScript, []string{l.key(partition), l.marks(partition)}, append([]any{l.id}, lines...)...)
		}
		l.lines[partition] = lines[:0]
	}
	_, err := pipe.Exec(ctx)
	if l.bytes = 0; err == nil {
		l.loaded = l.read
	}
	return err
}

// unmark forgets an input that cannot come again.
func (l *loader) unmark(ctx context.Context) {
	pipe := l.client.Pipeline()
	for partition := range l.count {
		pipe.HDel(ctx, l.marks(partition), l.id)
	}
	_, _ = pipe.Exec(ctx) // A mark that stays does no harm.
}
