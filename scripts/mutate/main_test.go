package main

import (
	"go/parser"
	"go/token"
	"testing"
)

func TestEverySafeguardIsWhereItIsSaidToBe(t *testing.T) {
	for _, s := range safeguards {
		source, err := s.removed("../..")
		if err == nil {
			_, err = parser.ParseFile(token.NewFileSet(), s.file, source, parser.SkipObjectResolution)
		}
		if err != nil {
			t.Errorf("%s: %v", s.name, err)
		}
	}
}
