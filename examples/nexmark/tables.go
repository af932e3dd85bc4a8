package main

import (
	"cmp"
	"strings"

	"github.com/stormless/stormless/pkg/aggregate"
	"github.com/stormless/stormless/pkg/source"
	"github.com/stormless/stormless/pkg/stream"
	"github.com/stormless/stormless/pkg/topology"
)

// midnight returns the start of a time's day, in UTC.
func midnight(at int64) int64 { return at - at%(24*60*60*1000) }

// bands are counts of all prices, and of the low, the middle and the high ones.
type bands struct{ All, Low, Middle, High int64 }

func bandOf(price int64) bands {
	switch {
	case price < 10_000:
		return bands{All: 1, Low: 1}
	case price < 1_000_000:
		return bands{All: 1, Middle: 1}
	}
	return bands{All: 1, High: 1}
}

// atMostOne turns counts into whether there are any.
func (b bands) atMostOne() bands {
	return bands{min(b.All, 1), min(b.Low, 1), min(b.Middle, 1), min(b.High, 1)}
}

func sumBands[T any](of func(T) bands) aggregate.Aggregator[T, bands] {
	return aggregate.Aggregator[T, bands]{
		Of: of,
		Merge: func(a, b bands) bands {
			return bands{a.All + b.All, a.Low + b.Low, a.Middle + b.Middle, a.High + b.High}
		},
		Inverse: func(b bands) bands { return bands{-b.All, -b.Low, -b.Middle, -b.High} },
	}
}

// biddingStatistics is q15: each day's number of bids, of bidders and of auctions, by band of price.
func biddingStatistics(t *topology.Topology) {
	type event struct {
		Type                             string
		Auction, Bidder, Price, DateTime int64
	}
	type dayAndID struct{ Day, ID int64 }
	// activity is a day's bids by the person with some id, and for the auction with that id.
	type activity struct{ AsBidder, AsAuction bands }
	type mention struct {
		Key  dayAndID
		Bids activity
	}
	type totals struct{ Bids, Bidders, Auctions bands }
	type row struct {
		Day                                                 int64
		Bids, LowBids, MiddleBids, HighBids                 int64
		Bidders, LowBidders, MiddleBidders, HighBidders     int64
		Auctions, LowAuctions, MiddleAuctions, HighAuctions int64
	}
	mentions := stream.Process(source.JSON[event](t, "events"), "mentions", func(e event, out stream.Emitter[mention]) error {
		if e.Type == "bid" {
			day, band := midnight(e.DateTime), bandOf(e.Price)
			out.Emit(mention{dayAndID{day, e.Bidder}, activity{AsBidder: band}})
			out.Emit(mention{dayAndID{day, e.Auction}, activity{AsAuction: band}})
		}
		return nil
	})
	active := stream.Aggregate(stream.KeyBy(mentions, func(m mention) dayAndID { return m.Key }), "active", aggregate.Several(
		aggregate.Into(func(a *activity) *bands { return &a.AsBidder }, sumBands(func(m mention) bands { return m.Bids.AsBidder })),
		aggregate.Into(func(a *activity) *bands { return &a.AsAuction }, sumBands(func(m mention) bands { return m.Bids.AsAuction })),
	))
	days := stream.AggregateChanges(active.Changes(), "days", func(k dayAndID, _ activity) int64 { return k.Day }, aggregate.Several(
		aggregate.Into(func(s *totals) *bands { return &s.Bids }, sumBands(func(a activity) bands { return a.AsBidder })),
		aggregate.Into(func(s *totals) *bands { return &s.Bidders }, sumBands(func(a activity) bands { return a.AsBidder.atMostOne() })),
		aggregate.Into(func(s *totals) *bands { return &s.Auctions }, sumBands(func(a activity) bands { return a.AsAuction.atMostOne() })),
	))
	stream.MapValues(days, "rows", func(day int64, s totals) row {
		return row{
			day, s.Bids.All, s.Bids.Low, s.Bids.Middle, s.Bids.High,
			s.Bidders.All, s.Bidders.Low, s.Bidders.Middle, s.Bidders.High,
			s.Auctions.All, s.Auctions.Low, s.Auctions.Middle, s.Auctions.High,
		}
	}, topology.Result())
}

// auctionStatistics is q17: the number of each auction's bids on each day, and their prices.
func auctionStatistics(t *topology.Topology) {
	type event struct {
		Type                     string
		Auction, Price, DateTime int64
	}
	type auctionAndDay struct{ Auction, Day int64 }
	type stats struct {
		Bids                   bands
		Least, Greatest, Total int64
	}
	type row struct{ Auction, Day, Bids, Low, Middle, High, Least, Greatest, Mean, Total int64 }
	price := func(e event) int64 { return e.Price }
	bids := stream.Filter(source.JSON[event](t, "events"), "bids", func(e event) bool { return e.Type == "bid" })
	byAuction := stream.KeyBy(bids, func(e event) auctionAndDay { return auctionAndDay{e.Auction, midnight(e.DateTime)} })
	kept := stream.Aggregate(byAuction, "stats", aggregate.Several(
		aggregate.Into(func(s *stats) *bands { return &s.Bids }, sumBands(func(e event) bands { return bandOf(e.Price) })),
		aggregate.Into(func(s *stats) *int64 { return &s.Least }, aggregate.Min(price)),
		aggregate.Into(func(s *stats) *int64 { return &s.Greatest }, aggregate.Max(price)),
		aggregate.Into(func(s *stats) *int64 { return &s.Total }, aggregate.Sum(price)),
	))
	stream.MapValues(kept, "rows", func(k auctionAndDay, s stats) row {
		return row{k.Auction, k.Day, s.Bids.All, s.Bids.Low, s.Bids.Middle, s.Bids.High, s.Least, s.Greatest, s.Total / s.Bids.All, s.Total}
	}, topology.Result())
}

// fullBid is a bid with all its fields.
type fullBid struct {
	Auction, Bidder, Price int64
	Channel, URL           string
	DateTime               int64
	Extra                  string
}

// lastBid is q18: each bidder's last bid for each auction.
func lastBid(t *topology.Topology) {
	type event struct {
		Type, Channel, URL, Extra        string
		Auction, Bidder, Price, DateTime int64
	}
	type auctionAndBidder struct{ Auction, Bidder int64 }
	bids := stream.FilterMap(source.JSON[event](t, "events"), "bids", func(e event) (fullBid, bool) {
		return fullBid{e.Auction, e.Bidder, e.Price, e.Channel, e.URL, e.DateTime, e.Extra}, e.Type == "bid"
	})
	byBoth := stream.KeyBy(bids, func(b fullBid) auctionAndBidder { return auctionAndBidder{b.Auction, b.Bidder} })
	stream.LatestBy(byBoth, "rows", func(a, b fullBid) int {
		if order := cmp.Or(cmp.Compare(a.DateTime, b.DateTime), cmp.Compare(a.Price, b.Price)); order != 0 {
			return order
		}
		return strings.Compare(a.Extra, b.Extra)
	}, topology.Result())
}
