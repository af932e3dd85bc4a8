package main

import (
	"cmp"
	"strings"
	"time"

	"github.com/stormless/stormless/pkg/aggregate"
	"github.com/stormless/stormless/pkg/source"
	"github.com/stormless/stormless/pkg/stream"
	"github.com/stormless/stormless/pkg/topology"
	"github.com/stormless/stormless/pkg/window"
)

// writeWindows writes a row for each window. The end of a run writes those that are still
// open too, so if the job then runs on, a later row replaces that of the same window.
func writeWindows[K, A, Row any](results *topology.Stream[window.Result[K, A]], row func(window.Result[K, A]) Row) {
	write(stream.FilterMap(results, "row", func(r window.Result[K, A]) (Row, bool) { return row(r), !r.Retracted }))
}

// hotItems is q5: the auction with the most bids in each sliding window, and of equal ones the lowest.
func hotItems(t *topology.Topology) {
	type event struct {
		Type              string
		Auction, DateTime int64
	}
	type count = window.Result[int64, int64]
	type row struct{ Start, Auction, Bids int64 }
	const slide = 2 * time.Second
	at := func(e event) time.Time { return time.UnixMilli(e.DateTime) }
	bids := stream.Filter(source.JSON[event](t, "events"), "bids", func(e event) bool { return e.Type == "bid" })
	byAuction := stream.KeyBy(stream.EventTime(bids, at, lag), func(e event) int64 { return e.Auction })
	counts := stream.Window(byAuction.At(at), "counts", window.Sliding(windowSize, slide), aggregate.Count[event]())
	hottest := stream.Window(stream.Whole(counts).At(func(c count) time.Time { return c.Start }), "hottest", window.Tumbling(slide),
		aggregate.MaxBy(func(a, b count) int { return cmp.Or(cmp.Compare(a.Value, b.Value), cmp.Compare(b.Key, a.Key)) }))
	writeWindows(hottest, func(r window.Result[stream.NoKey, count]) row {
		return row{r.Start.UnixMilli(), r.Value.Key, r.Value.Value}
	})
}

// highestBid is q7: the highest bid of each window.
func highestBid(t *topology.Topology) {
	type event struct {
		Type, Extra                      string
		Auction, Bidder, Price, DateTime int64
	}
	type row struct {
		Start, Auction, Bidder, Price, DateTime int64
		Extra                                   string
	}
	at := func(e event) time.Time { return time.UnixMilli(e.DateTime) }
	bids := stream.Filter(source.JSON[event](t, "events"), "bids", func(e event) bool { return e.Type == "bid" })
	highest := stream.Window(stream.Whole(stream.EventTime(bids, at, lag)).At(at), "highest", window.Tumbling(windowSize),
		aggregate.MaxBy(func(a, b event) int {
			if order := cmp.Or(cmp.Compare(a.Price, b.Price), cmp.Compare(a.DateTime, b.DateTime)); order != 0 {
				return order
			}
			return strings.Compare(a.Extra, b.Extra)
		}))
	writeWindows(highest, func(r window.Result[stream.NoKey, event]) row {
		b := r.Value
		return row{r.Start.UnixMilli(), b.Auction, b.Bidder, b.Price, b.DateTime, b.Extra}
	})
}

// sessions is q11: the number of bids in each session of a bidder.
func sessions(t *topology.Topology) {
	type event struct {
		Type             string
		Bidder, DateTime int64
	}
	type row struct{ Bidder, Start, End, Bids int64 }
	at := func(e event) time.Time { return time.UnixMilli(e.DateTime) }
	bids := stream.Filter(source.JSON[event](t, "events"), "bids", func(e event) bool { return e.Type == "bid" })
	byBidder := stream.KeyBy(stream.EventTime(bids, at, lag), func(e event) int64 { return e.Bidder })
	counts := stream.Window(byBidder.At(at), "sessions", window.Session(windowSize), aggregate.Count[event]())
	writeWindows(counts, func(r window.Result[int64, int64]) row {
		return row{r.Key, r.Start.UnixMilli(), r.End.UnixMilli(), r.Value}
	})
}
