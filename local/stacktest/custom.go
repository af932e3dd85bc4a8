package stacktest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/aws/aws-lambda-go/cfn"
)

// announceDeploy plays CloudFormation for the stack's own custom resources.
func (s *Stack) announceDeploy(ctx context.Context) error {
	var response cfn.Response
	answered := make(chan error, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		answered <- json.NewDecoder(r.Body).Decode(&response)
	}))
	defer server.Close()
	for _, r := range s.wiring.custom {
		event := cfn.Event{RequestType: cfn.RequestCreate, ResponseURL: server.URL, LogicalResourceID: r.id, ResourceProperties: r.properties}
		err := s.functions[r.function].invoke(ctx, event, new(json.RawMessage))
		if err == nil {
			err = <-answered
		}
		if err != nil || response.Status != cfn.StatusSuccess {
			return errors.Join(fmt.Errorf("resource %s failed: %s", r.id, response.Reason), err)
		}
	}
	return nil
}
