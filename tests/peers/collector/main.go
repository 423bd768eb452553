// The OpenTelemetry Collector's OTLP receiver, on loopback: collector PORT FILE.
// It appends each sample that the receiver has decoded to FILE, as a line of JSON.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"

	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/consumer/xconsumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/receivertest"
	"go.opentelemetry.io/collector/receiver/xreceiver"
)

type record = map[string]any

type tables struct{ pprofile.ProfilesDictionary }

func (t tables) text(index int32) string { return t.StringTable().At(int(index)) }

func (t tables) valueType(of pprofile.ValueType) []string {
	return []string{t.text(of.TypeStrindex()), t.text(of.UnitStrindex())}
}

func (t tables) attributes(indexes pcommon.Int32Slice) record {
	found := record{}
	for _, index := range indexes.All() {
		entry := t.AttributeTable().At(int(index))
		found[t.text(entry.KeyStrindex())] = entry.Value().AsRaw()
	}
	return found
}

// Leaf first, with one for each inlined call.
func (t tables) frames(stack int32) []record {
	found := []record{}
	for _, index := range t.StackTable().At(int(stack)).LocationIndices().All() {
		location := t.LocationTable().At(int(index))
		mapping := t.MappingTable().At(int(location.MappingIndex()))
		for _, line := range location.Lines().All() {
			function := t.FunctionTable().At(int(line.FunctionIndex()))
			found = append(found, record{
				"name":       t.text(function.NameStrindex()),
				"file":       t.text(function.FilenameStrindex()),
				"line":       line.Line(),
				"start_line": function.StartLine(),
				"address":    location.Address(),
				"type":       t.attributes(location.AttributeIndices())["profile.frame.type"],
				"mapping":    t.text(mapping.FilenameStrindex()),
				"build_id":   t.attributes(mapping.AttributeIndices())["process.executable.build_id.gnu"],
			})
		}
	}
	return found
}

func flatten(request pprofile.Profiles) []record {
	var found []record
	t := tables{request.Dictionary()}
	for _, resource := range request.ResourceProfiles().All() {
		for _, scope := range resource.ScopeProfiles().All() {
			for _, profile := range scope.Profiles().All() {
				for _, sample := range profile.Samples().All() {
					found = append(found, record{
						"resource":    resource.Resource().Attributes().AsRaw(),
						"scope":       scope.Scope().Name(),
						"id":          profile.ProfileID().String(),
						"start":       uint64(profile.Time()),
						"duration":    profile.DurationNano(),
						"type":        t.valueType(profile.SampleType()),
						"period_type": t.valueType(profile.PeriodType()),
						"period":      profile.Period(),
						"attributes":  t.attributes(sample.AttributeIndices()),
						"frames":      t.frames(sample.StackIndex()),
						"values":      sample.Values().AsRaw(),
						"times":       sample.TimestampsUnixNano().AsRaw(),
					})
				}
			}
		}
	}
	return found
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// As an exporter may, it refuses one service for good, and any request while FILE.busy exists.
func consume(request pprofile.Profiles, file *os.File) error {
	if _, err := os.Stat(file.Name() + ".busy"); err == nil {
		return errors.New("the queue is full")
	}
	samples := flatten(request)
	for _, sample := range samples {
		if sample["resource"].(record)["service.name"] == "unwanted" {
			return consumererror.NewPermanent(errors.New("that service is unwanted"))
		}
	}
	for _, sample := range samples {
		check(json.NewEncoder(file).Encode(sample))
	}
	return nil
}

func main() {
	ctx := context.Background()
	file, err := os.Create(os.Args[2])
	check(err)
	sink, err := xconsumer.NewProfiles(func(_ context.Context, request pprofile.Profiles) error {
		return consume(request, file)
	})
	check(err)
	factory := otlpreceiver.NewFactory().(xreceiver.Factory)
	config := factory.CreateDefaultConfig()
	check(confmap.NewFromStringMap(record{"protocols": record{
		"http": record{"endpoint": "127.0.0.1:" + os.Args[1]}}}).Unmarshal(config))
	receiver, err := factory.CreateProfiles(ctx, receivertest.NewNopSettings(factory.Type()), config, sink)
	check(err)
	check(receiver.Start(ctx, componenttest.NewNopHost()))
	fmt.Println("ready")
	select {}
}
