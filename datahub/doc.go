// Package datahub is a client for Alibaba Cloud DataHub, with a [Producer] and a [Consumer].
//
// It follows the service's published protocol and decodes its published sample responses, but it has not been tried
// against the live service. Package datahubtest has a server for tests.
//
// Later releases may add fields of any type to the structs of both packages. Name the fields in a literal, and do not
// compare such structs with ==.
//
// # Connecting
//
// A [Client] hands out handles on projects, topics and subscriptions. They have a method for each call of the service.
//
//	client, err := datahub.NewClient(datahub.Config{
//		Endpoint:    "https://dh-cn-hangzhou.aliyuncs.com",
//		Credentials: datahub.Credentials{AccessID: id, AccessKey: key},
//	})
//	topic := client.Project("shop").Topic("orders")
//
// # Creating a topic
//
// A TUPLE topic has a schema, and its records have Values. A BLOB topic has none, and its records have Data.
//
//	err = topic.Create(ctx, datahub.TopicConfig{Shards: 4, Schema: datahub.Schema{
//		{Name: "id", Type: datahub.BigInt, NotNull: true},
//		{Name: "status", Type: datahub.String},
//	}})
//
// # Writing
//
// A [Producer] batches records, retries them and follows changes to the shards. Records with one key keep their order.
// A retry can store a record twice.
//
//	producer, err := topic.NewProducer(ctx, datahub.ProducerConfig{})
//	err = producer.SendAsync(ctx, datahub.Record{Key: "17", Values: []any{17, "paid"}}, nil)
//	err = producer.Close(ctx)
//
// # Reading
//
// The consumers of one subscription share the topic's shards, and store how far they have read in the service.
// Each record is delivered at least once.
//
//	consumer, err := topic.Subscription(id).NewConsumer(ctx, datahub.ConsumerConfig{})
//	defer consumer.Close(context.WithoutCancel(ctx))
//	for record, err := range consumer.Records(ctx) {
//		if err != nil {
//			return err
//		}
//		fmt.Println(record.Values...)
//	}
//
// To read one shard and keep its position yourself, use [Topic.NewShardReader].
//
// # Errors
//
// Test for a kind of error with [errors.Is], such as [ErrNotFound] or [ErrLimitExceeded]. What the service reported is
// an [*Error] with its code and the request's id. Records that expired unread give a [*GapError].
package datahub
