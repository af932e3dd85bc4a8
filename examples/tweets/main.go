// Tweets counts the users (@x), the tags (#x) and the user:tag pairs of tweets,
// each once a tweet, in transactions.
//
// It reads files and commits to managed state. With REDIS_URL it reads the Redis
// streams tweets:0 to tweets:3, which the command load fills, and also commits to
// the hashes users, tags and pairs.
package main

import (
	"context"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/stormless/stormless/pkg/aggregate"
	"github.com/stormless/stormless/pkg/cli"
	"github.com/stormless/stormless/pkg/setting"
	"github.com/stormless/stormless/pkg/source"
	"github.com/stormless/stormless/pkg/topology"
	"github.com/stormless/stormless/pkg/txn"
	"github.com/stormless/stormless/pkg/txn/txnredis"
)

func main() { cli.Main(tweets()) }

const partitions = 4

// token is a user or a tag. Its tweet is known by partition and offset, as an
// offset alone would join the tweets of different partitions.
type token struct {
	Tweet txn.Place
	Text  string
}

func (t token) tweet() txn.Place { return t.Tweet }
func (t token) text() string     { return t.Text }

func tweets() *topology.Topology {
	t := topology.New("tweets")
	url := setting.Get(t, "REDIS_URL")
	dial := func(context.Context) (redis.UniversalClient, error) { return txnredis.Dial(url) }

	spout := txn.NewSpout(t, "batches", txn.Config{BatchSize: 1000, Pending: 16}, topology.Tasks(partitions))
	var lines *topology.Stream[txn.Item[string]]
	if url == "" {
		lines = txn.Batched(spout, source.Lines(t, "tweets", source.Inbox()))
	} else {
		lines = txnredis.Open(spout, dial).Partitions(spout, "tweets", partitions)
	}

	split := t.Bolt("split", topology.Tasks(2))
	users, tags := topology.Output[token](split, "users"), topology.Output[token](split, "tags")
	lines.Shuffle().To(split, func(c *topology.Context, tweet txn.Item[string]) error {
		words := strings.Fields(tweet.Value)
		words = slices.DeleteFunc(words, func(w string) bool { return len(w) < 2 || w[0] != '@' && w[0] != '#' })
		slices.Sort(words)
		for _, word := range slices.Compact(words) {
			if word[0] == '@' {
				users.Emit(c, token{tweet.ID, word})
			} else {
				tags.Emit(c, token{tweet.ID, word})
			}
		}
		return nil
	})

	join := t.Bolt("join", topology.Tasks(2))
	pairs := topology.Output[string](join, "pairs")
	txn.Join(join, txn.By(users, token.tweet), txn.By(tags, token.tweet), func(c *topology.Context, _ txn.Place, users, tags []token) error {
		for _, user := range users {
			for _, tag := range tags {
				pairs.Emit(c, user.Text+":"+tag.Text)
			}
		}
		return nil
	})

	count := spout.Committer("count", topology.Tasks(2))
	server := txnredis.Open(count, dial)
	keep := func(name string, totals *txn.Totals[string, int64]) {
		totals.ToState()
		if url != "" {
			txn.ToOpaque(totals, server.Hash(name))
		}
	}
	keep("users", txn.Aggregate(count, "users", users, token.text, aggregate.Count[token]()))
	keep("tags", txn.Aggregate(count, "tags", tags, token.text, aggregate.Count[token]()))
	keep("pairs", txn.Aggregate(count, "pairs", pairs, topology.Self, aggregate.Count[string]()))
	return t
}
