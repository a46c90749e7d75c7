package kafka

import (
	"cmp"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lakeload/lakeload/internal/fault"
)

const (
	defaultPort     = "9092"
	hintCredentials = "check KAFKA_USERNAME and KAFKA_PASSWORD"
)

// Address is a parsed kafka:// address.
type Address struct {
	// brokers are sorted, so that their order does not make another source.
	brokers []string
	topic   string
	tls     bool
	sasl    string
}

// ParseAddress does no I/O. Its errors never repeat the address, which may hold a misplaced password.
func ParseAddress(address string) (Address, error) {
	rest, query, _ := strings.Cut(strings.TrimPrefix(address, "kafka://"), "?")
	hosts, name, _ := strings.Cut(rest, "/")
	parsed := Address{topic: name}
	if strings.Contains(address, "@") {
		return parsed, fault.New(fault.Usage, "a kafka:// address takes no credentials").WithHint("give them in KAFKA_USERNAME and KAFKA_PASSWORD")
	}
	if valid, _ := regexp.MatchString(`^[A-Za-z0-9._-]{1,249}$`, name); !valid {
		return parsed, malformed("names no topic, or none that Kafka allows")
	}
	for broker := range strings.SplitSeq(hosts, ",") {
		if !strings.Contains(broker, ":") || strings.HasSuffix(broker, "]") {
			broker += ":" + defaultPort
		}
		host, port, err := net.SplitHostPort(broker)
		if _, portErr := strconv.ParseUint(port, 10, 16); cmp.Or(err, portErr) != nil || host == "" {
			return parsed, malformed("has a broker that is not HOST:PORT")
		}
		parsed.brokers = append(parsed.brokers, strings.ToLower(broker))
	}
	slices.Sort(parsed.brokers)
	return parsed, parsed.readSettings(query)
}

func (a *Address) readSettings(query string) error {
	settings, err := url.ParseQuery(query)
	if err != nil {
		return malformed("has malformed settings")
	}
	for name := range settings {
		switch value := strings.ToLower(settings.Get(name)); name {
		case "tls":
			if a.tls, err = strconv.ParseBool(value); err != nil {
				return malformed("must have tls=true or tls=false")
			}
		case "sasl":
			if a.sasl = value; !slices.Contains([]string{"plain", "scram-sha-256", "scram-sha-512"}, value) {
				return malformed("must have sasl=plain, scram-sha-256 or scram-sha-512")
			}
		default:
			return malformed("has a setting other than tls and sasl")
		}
	}
	return nil
}

func malformed(what string) error {
	return fault.New(fault.Usage, "the kafka:// address %s", what).
		WithHint("write it as kafka://HOST:PORT[,HOST:PORT]/TOPIC, perhaps with ?tls=true&sasl=scram-sha-256")
}

// String leaves the settings out, since the topic stays the same when they change.
func (a Address) String() string { return "kafka://" + strings.Join(a.brokers, ",") + "/" + a.topic }
