// Package topicadmin manages DataHub topics for the topic commands.
package topicadmin

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	hub "github.com/lakeload/lakeload/datahub"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source/datahub"
	"github.com/lakeload/lakeload/internal/sys/retry"
)

// Topic is a topic to manage. Errors of its methods, and of the handle's, are for Address.Explain.
type Topic struct {
	Address datahub.Address
	Handle  *hub.Topic
	project *hub.Project
	note    func(string)
}

// Open does no I/O.
func Open(text string, note func(string)) (*Topic, error) {
	address, err := datahub.ParseTopicAddress(text)
	if err != nil {
		return nil, err
	}
	client, err := address.Client()
	if err != nil {
		return nil, err
	}
	project := client.Project(address.Project)
	return &Topic{Address: address, Handle: project.Topic(address.Topic), project: project, note: note}, nil
}

// List returns PROJECT/TOPIC for each topic under an address.
func List(ctx context.Context, text string) ([]string, error) {
	address, err := datahub.ParseAddress(text)
	if err != nil {
		return nil, err
	}
	if address.Topic != "" {
		return nil, fault.New(fault.Usage, "list takes the address of an endpoint or a project").WithHint("for one topic, use: loader topic show")
	}
	client, err := address.Client()
	if err != nil {
		return nil, err
	}
	projects, names := []string{address.Project}, []string{}
	if address.Project == "" {
		projects, err = client.Projects(ctx)
	}
	for i := 0; i < len(projects) && err == nil; i++ {
		var topics []string
		topics, err = client.Project(projects[i]).Topics(ctx)
		for _, name := range topics {
			names = append(names, projects[i]+"/"+name)
		}
	}
	slices.Sort(names)
	return names, address.Explain(err)
}

// ParseTTL reads a number of days, as 3, 3d or 72h.
func ParseTTL(text string) (int, error) {
	days, err := strconv.Atoi(strings.TrimSuffix(text, "d"))
	if d, notDuration := time.ParseDuration(text); err != nil && notDuration == nil && d%(24*time.Hour) == 0 {
		days, err = int(d/(24*time.Hour)), nil
	}
	if err != nil || days < 1 || days > 7 {
		return 0, fault.New(fault.Usage, "--ttl takes from 1 to 7 whole days, like 3 or 3d")
	}
	return days, nil
}

// Create makes the topic, and its project if that is missing.
func (t *Topic) Create(ctx context.Context, config hub.TopicConfig) error {
	if config.Shards < 1 || config.Shards > 256 {
		return fault.New(fault.Usage, "--shards takes from 1 to 256")
	}
	err := t.Handle.Create(ctx, config)
	if !errors.Is(err, hub.ErrNotFound) {
		return err
	}
	switch err := t.project.Create(ctx, t.Address.Project); {
	case err == nil:
		t.note("created project " + t.Address.Project)
	case !errors.Is(err, hub.ErrAlreadyExists):
		return err
	}
	return t.Handle.Create(ctx, config)
}

// Reshard runs a split or a merge, and waits out the five seconds for which the service refuses one on a new shard.
func (t *Topic) Reshard(ctx context.Context, change func() error) error {
	var noted sync.Once
	return retry.Policy{First: 500 * time.Millisecond, Tries: 15}.Do(ctx, change, func(err error) bool {
		tooYoung := errors.Is(err, hub.ErrLimitExceeded)
		if tooYoung {
			noted.Do(func() { t.note("waiting, since a shard must be five seconds old to be split or merged") })
		}
		return tooYoung
	})
}

// Facts is a topic as --json prints it.
type Facts struct {
	Topic      string    `json:"topic"`
	Type       string    `json:"type"`
	TTLDays    int       `json:"ttl_days"`
	Comment    string    `json:"comment,omitempty"`
	ExtendMode bool      `json:"extend_mode"`
	Created    time.Time `json:"created"`
	// Kafka is the address at which Kafka clients reach a topic in extension mode.
	Kafka  string  `json:"kafka,omitempty"`
	Fields []Field `json:"fields"`
	Shards []Shard `json:"shards"`
}

// Field is a field as --json prints it.
type Field struct {
	Name    string        `json:"name"`
	Type    hub.FieldType `json:"type"`
	NotNull bool          `json:"not_null"`
	Comment string        `json:"description,omitempty"`
}

// Shard is a shard as --json prints it.
type Shard struct {
	ID           string         `json:"id"`
	State        hub.ShardState `json:"state"`
	BeginHashKey string         `json:"begin_hash_key"`
	EndHashKey   string         `json:"end_hash_key"`
	Parents      []string       `json:"parents,omitempty"`
}

// Describe asks the service about the topic and its shards.
func (t *Topic) Describe(ctx context.Context) (Facts, error) {
	info, err := t.Handle.Info(ctx)
	if err != nil {
		return Facts{}, err
	}
	facts := Facts{
		Topic: t.Address.Name(), Type: "BLOB", TTLDays: info.TTLDays, Comment: info.Comment, ExtendMode: info.ExtendMode,
		Created: info.Created, Fields: []Field{},
	}
	for _, field := range info.Schema {
		facts.Type, facts.Fields = "TUPLE", append(facts.Fields, Field(field))
	}
	if info.ExtendMode {
		host := strings.TrimSuffix(t.Address.Host, ":"+(&url.URL{Host: t.Address.Host}).Port())
		facts.Kafka = "kafka://" + host + ":9092/" + t.Address.Project + "." + t.Address.Topic + "?tls=true&sasl=plain"
	}
	shards, err := t.Handle.Shards(ctx)
	for _, shard := range shards {
		facts.Shards = append(facts.Shards, Shard(shard))
	}
	return facts, err
}
