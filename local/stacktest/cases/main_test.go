// Package cases_test holds every test of a deployed stack, so that they share
// one emulator, one bootstrap and one build of the CDK app.
package cases_test

import (
	"testing"

	"github.com/stormless/stormless/local/stacktest"
)

var bed stacktest.Testbed

func TestMain(m *testing.M) {
	defer bed.Close()
	m.Run()
}
