package txndynamo

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/stormless/stormless/pkg/txn"
)

type item = map[string]types.AttributeValue

func keyOf(pk string) item { return item{"pk": text(pk)} }

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func number(n uint64) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: strconv.FormatUint(n, 10)}
}

// textOf returns a string or a number as it is written, and otherwise nothing.
func textOf(attribute types.AttributeValue) string {
	switch a := attribute.(type) {
	case *types.AttributeValueMemberS:
		return a.Value
	case *types.AttributeValueMemberN:
		return a.Value
	}
	return ""
}

// update returns the request that writes a record over a lower version.
func update(r txn.Record) *dynamodb.UpdateItemInput {
	values := item{":txid": number(r.Txid), ":revision": number(r.Revision)}
	set, remove := "SET txid = :txid, revision = :revision", []string(nil)
	put := func(name string, value json.RawMessage) {
		switch {
		case value == nil:
			remove = append(remove, "#"+name)
			return
		case value[0] == '-' || '0' <= value[0] && value[0] <= '9':
			values[":"+name] = &types.AttributeValueMemberN{Value: string(value)}
		default:
			values[":"+name] = text(string(value))
		}
		set += ", #" + name + " = :" + name
	}
	put("value", r.Value)
	put("previous", r.Previous)
	if remove != nil {
		set += " REMOVE " + strings.Join(remove, ", ")
	}
	return &dynamodb.UpdateItemInput{
		UpdateExpression:          &set,
		ConditionExpression:       aws.String("attribute_not_exists(txid) OR txid < :txid OR (txid = :txid AND revision < :revision)"),
		ExpressionAttributeNames:  map[string]string{"#value": "value", "#previous": "previous"},
		ExpressionAttributeValues: values,
	}
}

// decodeRecord reads an item. One with no txid was put there to start from.
func decodeRecord(stored item) (r txn.Record, err error) {
	var errs []error
	value := func(name string) json.RawMessage {
		if stored[name] == nil {
			return nil
		}
		data := json.RawMessage(textOf(stored[name]))
		if !json.Valid(data) {
			errs = append(errs, errors.New("its "+name+" is neither a number nor a string of JSON"))
		}
		return data
	}
	r.Value, r.Previous = value("value"), value("previous")
	if stored["txid"] != nil {
		r.Txid, err = strconv.ParseUint(textOf(stored["txid"]), 10, 64)
		errs = append(errs, err)
		r.Revision, err = strconv.ParseUint(textOf(stored["revision"]), 10, 64)
	}
	return r, errors.Join(append(errs, err)...)
}

func decodeMark(stored item) (mark txn.Mark, err error) {
	mark.Owner = textOf(stored["owner"])
	mark.Txid, err = strconv.ParseUint(textOf(stored["txid"]), 10, 64)
	return mark, err
}
