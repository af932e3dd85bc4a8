package txnredis

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/stormless/stormless/pkg/topology"
	"github.com/stormless/stormless/pkg/txn"
)

// hash implements txn.Store. In the hash of versions a key's field is the key
// after a colon, and holds "TXID REVISION PREVIOUS". The mark is kept there too,
// so that neither can be deleted without the other.
type hash struct {
	*Server
	values, versions string
}

// Hash returns a store that keeps its values, as JSON, in the hash of that
// name, so that HGET reads a total. Their txids are in the hash "{NAME}:txn".
func (s *Server) Hash(name string) txn.Store {
	s.checkKey(name)
	return &hash{Server: s, values: name, versions: "{" + name + "}:txn"}
}

func (h *hash) Name() string       { return "Redis hash " + h.values }
func (h *hash) Reset() string      { return "DEL " + h.values + " " + h.versions }
func (h *hash) Check(string) error { return nil }

func (h *hash) Claim(c *topology.Context, mark txn.Mark) (txn.Mark, error) {
	const script = `
local owner, txid = unpack(redis.call('HMGET', KEYS[1], 'owner', 'txid'))
if owner and (owner ~= ARGV[1] or tonumber(txid) >= tonumber(ARGV[2])) then return {owner, txid} end
redis.call('HSET', KEYS[1], 'owner', ARGV[1], 'txid', ARGV[2])
return ARGV`
	stored, err := h.client.Get(c).Eval(c.Context(), script, []string{h.versions}, mark.Owner, mark.Txid).StringSlice()
	if err != nil {
		return mark, err
	}
	mark.Owner = stored[0]
	mark.Txid, err = strconv.ParseUint(stored[1], 10, 64)
	return mark, err
}

func (h *hash) Load(c *topology.Context, keys []string) ([]txn.Record, error) {
	fields := make([]string, len(keys))
	for i, key := range keys {
		fields[i] = ":" + key
	}
	both := h.client.Get(c).TxPipeline()
	values, versions := both.HMGet(c.Context(), h.values, keys...), both.HMGet(c.Context(), h.versions, fields...)
	if _, err := both.Exec(c.Context()); err != nil {
		return nil, err
	}
	records := make([]txn.Record, len(keys))
	for i := range records {
		if version, found := versions.Val()[i].(string); found {
			var ok bool
			if records[i], ok = parseVersion(version); !ok {
				return nil, fmt.Errorf("field %.80q of %s holds %.80q, which is no version", fields[i], h.versions, version)
			}
		}
		if value, found := values.Val()[i].(string); found {
			records[i].Value = json.RawMessage(value)
		}
	}
	return records, nil
}

func parseVersion(text string) (r txn.Record, ok bool) {
	txid, rest, _ := strings.Cut(text, " ")
	revision, previous, _ := strings.Cut(rest, " ")
	var badTxid, badRevision error
	r.Txid, badTxid = strconv.ParseUint(txid, 10, 64)
	r.Revision, badRevision = strconv.ParseUint(revision, 10, 64)
	if previous != "" {
		r.Previous = json.RawMessage(previous)
	}
	return r, badTxid == nil && badRevision == nil
}

func (h *hash) Save(c *topology.Context, keys []string, records []txn.Record) error {
	const script = `
local function version(text)
	local txid, revision = string.match(text or '0 0', '^(%d+) (%d+)')
	return tonumber(txid), tonumber(revision)
end
for i = 1, #ARGV, 3 do
	local key, value = ARGV[i], ARGV[i + 2]
	local txid, revision = version(ARGV[i + 1])
	local oldTxid, oldRevision = version(redis.call('HGET', KEYS[2], ':' .. key))
	if oldTxid < txid or (oldTxid == txid and oldRevision < revision) then
		if value == '' then redis.call('HDEL', KEYS[1], key) else redis.call('HSET', KEYS[1], key, value) end
		redis.call('HSET', KEYS[2], ':' .. key, ARGV[i + 1])
	end
end
return 0`
	args := make([]any, 0, 3*len(keys))
	for i, r := range records {
		args = append(args, keys[i], fmt.Appendf(nil, "%d %d %s", r.Txid, r.Revision, r.Previous), []byte(r.Value))
	}
	return h.client.Get(c).Eval(c.Context(), script, []string{h.values, h.versions}, args...).Err()
}
