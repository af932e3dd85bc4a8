// Reach answers the DRPC function reach with how many people have seen a URL:
// the distinct followers of all who tweeted it. REACH_GRAPH names a file or an
// s3:// object to use in place of graph.json.
package main

import (
	"strings"

	"github.com/stormless/stormless/pkg/aggregate"
	"github.com/stormless/stormless/pkg/cli"
	"github.com/stormless/stormless/pkg/drpc"
	"github.com/stormless/stormless/pkg/setting"
	"github.com/stormless/stormless/pkg/topology"
)

func main() { cli.Main(reach()) }

func reach() *topology.Topology {
	t := topology.New("reach")
	location := setting.Get(t, "REACH_GRAPH")

	byURL := t.Bolt("tweeters", topology.Tasks(3))
	byPerson := t.Bolt("followers", topology.Tasks(12))
	social := openGraph(location, byURL, byPerson)

	urls := drpc.New[string, int64](t, "reach").Arguments()
	tweeters := drpc.FlatMap(urls, byURL, func(c *topology.Context, url string) ([]string, error) {
		return social.Get(c).Tweeters[strings.ToLower(url)], nil
	})
	followers := drpc.FlatMap(tweeters, byPerson, func(c *topology.Context, person string) ([]string, error) {
		return social.Get(c).Followers[person], nil
	})
	distinct := drpc.Distinct(followers, t.Bolt("distinct", topology.Tasks(6)))
	drpc.Aggregate(distinct, t.Bolt("sum", topology.Tasks(3)), aggregate.Count[string]())
	return t
}
