package kafka

import (
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"testing"

	hub "github.com/lakeload/lakeload/datahub"
	"github.com/lakeload/lakeload/datahub/datahubtest"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/testkit"
)

var typeHint = regexp.MustCompile(`--type '?(\w+=\w+(\(\d+,\d+\))?)`)

// follow loads with --evolve, adds each --type that a hint names, and returns those.
func (s *site) follow(flags ...string) string {
	s.t.Helper()
	var types []string
	for flags = append(flags, "--evolve"); ; {
		report := s.startLoad(flags...).report()
		if report.Status == load.Committed {
			return strings.Join(types, " ")
		}
		named := typeHint.FindStringSubmatch(report.Error.Hint)
		if named == nil || len(types) > 5 || strings.Contains(report.Error.Hint, "--max-bad-rows") {
			s.t.Fatalf("after %v there is no way on: %v", types, report.Error)
		}
		types, flags = append(types, named[1]), append(flags, "--type", named[1])
	}
}

func TestAvroVersionsChangeTypes(t *testing.T) {
	decimal := func(precision, scale int) string {
		return fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":%d,"scale":%d}`, precision, scale)
	}
	const shape = `{"name":"n","type":%s},{"name":"p","type":%s},{"name":"d","type":%s},{"name":"z","type":%s},{"name":"w","type":%s},{"name":%q,"type":"int"}`
	for name, want := range map[string]struct{ types, first, second string }{
		"in turn": {"p=decimal(38,2) d=decimal(38,3) z=string", "1,20.00,1.500,7,a,1,", "1099511627776,19.99,0.125,A7,8,,2"},
		"at once": {"p=decimal(38,9) z=string w=string", "1,20.000000000,1.500,7,a,1,", "1099511627776,19.990000000,0.125,A7,8,,2"},
	} {
		t.Run(name, func(t *testing.T) {
			s, registry := newSite(t, 1), newRegistry(t)
			old := register(t, registry, 1, record("Order", fmt.Sprintf(shape, `"int"`, `"long"`, decimal(9, 2), `"int"`, `"string"`, "gone")))
			next := register(t, registry, 2, record("Order", fmt.Sprintf(shape, `"long"`, `"double"`, decimal(9, 3), `"string"`, `"int"`, "added")))
			s.put(old(fields{"n": 1, "p": 20, "d": big.NewRat(3, 2), "z": 7, "w": "a", "gone": 1}))
			if name == "in turn" {
				s.load(load.Committed, "--registry", registry.URL())
			}
			s.put(next(fields{"n": 1 << 40, "p": 19.99, "d": big.NewRat(1, 8), "z": "A7", "w": 8, "added": 2}))
			if got := s.follow("--registry", registry.URL()); got != want.types {
				t.Errorf("the hints named %s", got)
			}
			s.wantRows("n,p,d,z,w,gone,added", want.first, want.second)
		})
	}
}

func TestDataHubVersionsChangeTypes(t *testing.T) {
	version := func(n, p, z hub.FieldType, last string) hub.Schema {
		return hub.Schema{{Name: "n", Type: n}, {Name: "p", Type: p}, {Name: "d", Type: hub.Decimal}, {Name: "z", Type: z}, {Name: last, Type: hub.Integer}}
	}
	for name, want := range map[string]struct{ types, first, price string }{
		"in turn": {"p=decimal(38,2) z=string", "1,20.00,1.5,7,1,", "19.99"},
		"at once": {"p=decimal(38,9)", "1,20.000000000,1.5,7,1,", "19.990000000"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testkit.Must(datahubtest.Start(datahubtest.Config{}))
			defer server.Close()
			s := onLake(t, &broker{t: t, address: strings.Replace(server.URL(), "http", "datahub", 1) + "/shop/orders?tls=false"})
			s.env = append(s.env, "DATAHUB_ACCESS_ID=test", "DATAHUB_ACCESS_KEY=test")
			ctx, topic := t.Context(), server.Client().Project("shop").Topic("orders")
			testkit.Check(t, server.Client().Project("shop").Create(ctx, ""))
			testkit.Check(t, topic.Create(ctx, hub.TopicConfig{Schema: version(hub.Integer, hub.BigInt, hub.Integer, "gone")}))
			testkit.Check(t, server.EnableSchemaRegistry("shop", "orders"))
			testkit.Check(t, topic.PutShard(ctx, "0", hub.Record{Values: []any{1, 20, "1.5", 7, 1}}))
			if name == "in turn" {
				s.load(load.Committed)
			}
			next := testkit.Must(topic.RegisterSchema(ctx, version(hub.BigInt, hub.Double, hub.String, "added")))
			testkit.Check(t, topic.PutShard(ctx, "0", hub.Record{Values: []any{1 << 40, 19.99, "0.125", "A7", 2}, SchemaVersion: next}))
			if got := s.follow(); got != want.types {
				t.Errorf("the hints named %s", got)
			}
			s.wantRows("n,p,d,z,gone,added", want.first, "1099511627776,"+want.price+",0.125,A7,,2")
		})
	}
}
