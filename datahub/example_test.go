package datahub_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/lakeload/lakeload/datahub"
	"github.com/lakeload/lakeload/datahub/datahubtest"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// ordersTopic starts a server in memory and creates a topic there.
func ordersTopic(ctx context.Context) (*datahubtest.Server, *datahub.Topic) {
	server, err := datahubtest.Start(datahubtest.Config{})
	check(err)
	project := server.Client().Project("shop")
	check(project.Create(ctx, "our shop"))
	topic := project.Topic("orders")
	check(topic.Create(ctx, datahub.TopicConfig{Shards: 2, Schema: datahub.Schema{
		{Name: "id", Type: datahub.BigInt, NotNull: true},
		{Name: "status", Type: datahub.String},
	}}))
	return server, topic
}

func Example() {
	ctx := context.Background()
	server, topic := ordersTopic(ctx)
	defer server.Close()

	producer, err := topic.NewProducer(ctx, datahub.ProducerConfig{})
	check(err)
	for _, status := range []string{"placed", "paid", "shipped"} {
		check(producer.SendAsync(ctx, datahub.Record{Key: "17", Values: []any{17, status}}, nil))
	}
	check(producer.Close(ctx))

	subscription, err := topic.CreateSubscription(ctx, "shipping")
	check(err)
	consumer, err := subscription.NewConsumer(ctx, datahub.ConsumerConfig{})
	check(err)
	for record, err := range consumer.Records(ctx) {
		check(err)
		fmt.Println(record.Values...)
		if record.Values[1] == "shipped" {
			break
		}
	}
	check(consumer.Close(ctx))
	// Output:
	// 17 placed
	// 17 paid
	// 17 shipped
}

func ExampleProducer_SendAsync() {
	ctx := context.Background()
	server, topic := ordersTopic(ctx)
	defer server.Close()
	producer, err := topic.NewProducer(ctx, datahub.ProducerConfig{})
	check(err)

	fmt.Println(producer.SendAsync(ctx, datahub.Record{Values: []any{nil, "paid"}}, nil))
	check(producer.SendAsync(ctx, datahub.Record{Values: []any{18, "paid"}}, func(err error) {
		fmt.Println("stored:", err == nil)
	}))
	check(producer.Close(ctx))
	// Output:
	// datahub: malformed record: field id: it cannot be NULL
	// stored: true
}

func ExampleTopic_NewShardReader() {
	ctx := context.Background()
	server, topic := ordersTopic(ctx)
	defer server.Close()
	check(topic.PutShard(ctx, "1", datahub.Record{Values: []any{17, "paid"}}, datahub.Record{Values: []any{18, nil}}))

	records, err := topic.NewShardReader("1", 1).Next(ctx)
	check(err)
	fmt.Println(records[0].Sequence, records[0].Values)
	// Output: 1 [18 <nil>]
}

func ExampleError() {
	ctx := context.Background()
	server, topic := ordersTopic(ctx)
	defer server.Close()

	err := topic.Create(ctx, datahub.TopicConfig{})
	if reported, ok := errors.AsType[*datahub.Error](err); ok {
		fmt.Println(reported.Code, errors.Is(err, datahub.ErrAlreadyExists))
	}
	// Output: TopicAlreadyExist true
}
