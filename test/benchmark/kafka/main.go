//go:build unix

// Kafka is the benchmark's broker, and the bare consumer that a load from it is compared with.
//
//	kafka serve FILE                 prints the address of a topic with the file's lines, and serves until its input ends
//	kafka discard ADDRESS COMMAND…   reads the topic and drops the records, and then becomes the command
package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"syscall"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

const topic, partitions = "rows", 8

func main() {
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 2 && args[0] == "serve":
		err = serve(context.Background(), args[1])
	case len(args) > 2 && args[0] == "discard":
		if err = discard(context.Background(), args[1]); err == nil {
			err = syscall.Exec(args[2], args[2:], os.Environ())
		}
	default:
		log.Fatal("usage: kafka serve FILE | kafka discard ADDRESS COMMAND...")
	}
	if err != nil {
		log.Fatal(err)
	}
}

func serve(ctx context.Context, path string) error {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, topic))
	if err != nil {
		return err
	}
	defer cluster.Close()
	if err := produce(ctx, cluster.ListenAddrs()[0], path); err != nil {
		return err
	}
	fmt.Printf("kafka://%s/%s\n", cluster.ListenAddrs()[0], topic)
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

func produce(ctx context.Context, broker, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	client, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	if err != nil {
		return err
	}
	defer client.Close()
	sent, lines := kgo.AbortingFirstErrPromise(client), bufio.NewScanner(file)
	for lines.Buffer(nil, 1<<20); lines.Scan(); {
		client.Produce(ctx, kgo.SliceRecord(bytes.Clone(lines.Bytes())), sent.Promise())
	}
	return cmp.Or(lines.Err(), client.Flush(ctx), sent.Err())
}

func discard(ctx context.Context, address string) error {
	broker, _, _ := strings.Cut(strings.TrimPrefix(address, "kafka://"), "/")
	client, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.ConsumeTopics(topic))
	if err != nil {
		return err
	}
	defer client.Close()
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
	left := 0
	ends.Each(func(end kadm.ListedOffset) { left += int(end.Offset) })
	for err == nil && left > 0 {
		fetched := client.PollFetches(ctx)
		left, err = left-fetched.NumRecords(), fetched.Err()
	}
	return err
}
