package porttest

import (
	"strings"
	"testing"

	"github.com/stormless/stormless/internal/port"
)

func list(t *testing.T, s Subject, prefix string) []string {
	t.Helper()
	names, err := s.Blobs.List(t.Context(), prefix)
	OK(t, err)
	return names
}

func blobsAreStoredWhole(t *testing.T, s Subject) {
	ctx, large := t.Context(), binary(2<<20)
	OK(t, s.Blobs.Put(ctx, port.Blob{Name: "state/b", Data: []byte("old")}, port.Blob{Name: "state/a"}, port.Blob{Name: "wire/a"}))
	OK(t, s.Blobs.Put(ctx, port.Blob{Name: "state/b", Data: large}))
	got, err := s.Blobs.Get(ctx, "state/b", "state/a")
	OK(t, err)
	Equal(t, got, [][]byte{large, nil})
	Equal(t, list(t, s, "sta"), []string{"state/a", "state/b"})

	OK(t, s.Blobs.Delete(ctx, "state/b", "never"))
	_, err = s.Blobs.Get(ctx, "state/a", "state/b")
	Is(t, err, port.ErrMissing)
	Equal(t, list(t, s, ""), []string{"state/a", "wire/a"})
}

func anyTextNamesABlob(t *testing.T, s Subject) {
	names := []string{"A", "a", "a b+c%20?#&", "a/b", strings.Repeat("n", 1024), "é"}
	for _, name := range names {
		OK(t, s.Blobs.Put(t.Context(), port.Blob{Name: name, Data: []byte(name)}))
	}
	Equal(t, list(t, s, ""), names)
	got, err := s.Blobs.Get(t.Context(), names...)
	OK(t, err)
	for i, name := range names {
		Equal(t, string(got[i]), name)
	}
}
