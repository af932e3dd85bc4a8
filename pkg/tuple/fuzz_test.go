package tuple_test

import (
	"encoding/json"
	"testing"

	"github.com/stormless/stormless/pkg/tuple"
)

func FuzzDecode(f *testing.F) {
	f.Add(encode(newSample()))
	c, partial := must(tuple.For[sample]()), evolve[Nested](schemaOf[sample]())
	f.Fuzz(func(t *testing.T, b []byte) {
		known, err := partial.Decode(b)
		v, fullErr := c.Decode(b)
		if fullErr == nil {
			equal(t, err, nil)
			equal(t, must(c.Decode(must(partial.Rewrite(nil, b, known)))).Nested, v.Nested)
		}
	})
}

func FuzzSchemas(f *testing.F) {
	f.Add(string(schemaOf[sample]()), string(schemaOf[Nested]()), encode(newSample()))
	f.Add("1:{B<A:int8,+N:*^2}", "1:{N:*^2,A:int64,C:text}", []byte{2, 1, 1, 0})
	f.Fuzz(func(t *testing.T, stored, code string, b []byte) {
		before, err := tuple.Schema(stored).JSON(nil, b)
		if err != nil {
			return
		}
		equal(t, json.Valid(before), true)
		if union, err := tuple.Union(tuple.Schema(stored), tuple.Schema(code)); err == nil {
			want := must(union.JSON(nil, b))
			if converted, err := tuple.Convert(nil, b, tuple.Schema(stored), union); err == nil {
				equal(t, must(union.JSON(nil, converted)), want)
			}
		}
	})
}

func FuzzKeys(f *testing.F) {
	keys := must(tuple.KeysFor[sample]())
	s := keys.Schema()
	f.Add(key(newSample()), must(s.Text(key(newSample()))))
	f.Fuzz(func(t *testing.T, b []byte, text string) {
		if _, err := keys.Decode(b); err == nil {
			equal(t, json.Valid([]byte(must(s.Text(b)))), true)
		}
		if parsed, err := s.Parse(text); err == nil {
			equal(t, json.Valid([]byte(must(s.Text(parsed)))), true)
		}
	})
}
