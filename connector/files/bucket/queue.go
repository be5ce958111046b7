package bucket

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/lakelift/lakelift/connector/files"
	"github.com/lakelift/lakelift/internal/bucket"
)

const (
	messagesPerCall = 10     // the most that SQS takes or gives
	maxMessages     = 50_000 // for one load; SQS lets about 120,000 be hidden at once
	hideSeconds     = 60     // how long a queue may be drained before messages come round again
)

// queue is an SQS queue of a bucket's event notifications, and the messages
// that one load took from it.
type queue struct {
	client     *sqs.Client
	url        string
	bucket     *bucket.Bucket
	bucketName string

	names    []string
	receipts []string
}

var queueRegion = regexp.MustCompile(`(?:^|\.)sqs(?:-fips)?\.([a-z0-9-]+)\.(?:vpce\.)?(?:amazonaws\.com(?:\.cn)?|api\.aws)$`)

// Receive takes the waiting messages, and at once lets the queue show them
// again: a load that fails can then be repeated with no wait.
func (p place) Receive(ctx context.Context, queueURL string) (files.Events, error) {
	q, err := openQueue(p.bucket, queueURL)
	if err != nil {
		return nil, err
	}
	messages, err := q.drain(ctx)
	if err = errors.Join(err, q.show(ctx, messages)); err != nil {
		return nil, q.fault(err)
	}
	for _, message := range messages {
		q.take(message)
	}
	if len(messages) > 0 && len(q.receipts) == 0 {
		return nil, fmt.Errorf("queue %s: message %s is no S3 event notification of bucket %s; remove it, or name the bucket's own queue",
			q.url, aws.ToString(messages[0].MessageId), q.bucketName)
	}
	return q, nil
}

func openQueue(b *bucket.Bucket, queueURL string) (*queue, error) {
	name, config, ok := b.AWS()
	if !ok {
		return nil, fmt.Errorf("%s: only s3:// sources can have a queue", b)
	}
	u, err := url.Parse(queueURL)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" || u.User != nil || u.RawQuery != "" {
		return nil, errors.New("queue must be an SQS URL, such as https://sqs.eu-west-1.amazonaws.com/123456789012/name")
	}
	client := sqs.NewFromConfig(config, func(o *sqs.Options) {
		o.BaseEndpoint = aws.String(u.Scheme + "://" + u.Host)
		if match := queueRegion.FindStringSubmatch(u.Hostname()); match != nil {
			o.Region = match[1]
		}
	})
	return &queue{client: client, url: queueURL, bucket: b, bucketName: name}, nil
}

// drain receives until the queue is empty or only repeats itself.
func (q *queue) drain(ctx context.Context) ([]types.Message, error) {
	var messages []types.Message
	index := map[string]int{}
	for len(messages) < maxMessages {
		answer, err := q.client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
			QueueUrl:            &q.url,
			MaxNumberOfMessages: messagesPerCall,
			VisibilityTimeout:   hideSeconds,
			WaitTimeSeconds:     1, // with no wait, SQS asks only some of its servers
		})
		if err != nil {
			return messages, err
		}
		before := len(messages)
		for _, message := range answer.Messages {
			id := aws.ToString(message.MessageId)
			if i, seen := index[id]; seen {
				messages[i] = message // only the latest receipt deletes it
				continue
			}
			index[id] = len(messages)
			messages = append(messages, message)
		}
		if len(messages) == before {
			break
		}
	}
	return messages, nil
}

// show ends the hiding of messages. One whose time ran out meanwhile is
// reported as failed, and needs nothing more.
func (q *queue) show(ctx context.Context, messages []types.Message) error {
	for some := range slices.Chunk(messages, messagesPerCall) {
		input := &sqs.ChangeMessageVisibilityBatchInput{QueueUrl: &q.url}
		for i, message := range some {
			input.Entries = append(input.Entries, types.ChangeMessageVisibilityBatchRequestEntry{
				Id: aws.String(strconv.Itoa(i)), ReceiptHandle: message.ReceiptHandle, VisibilityTimeout: 0,
			})
		}
		if _, err := q.client.ChangeMessageVisibilityBatch(ctx, input); err != nil {
			return err
		}
	}
	return nil
}

// take notes the files of a message. One that is not about this bucket may be
// someone else's, and is never deleted.
func (q *queue) take(message types.Message) {
	keys, ok := createdKeys(aws.ToString(message.Body), q.bucketName)
	if !ok {
		return
	}
	q.receipts = append(q.receipts, aws.ToString(message.ReceiptHandle))
	for _, key := range keys {
		if name, below := q.bucket.NameOf(key); below {
			q.names = append(q.names, name)
		}
	}
}

func (q *queue) Names() []string { return q.names }

func (q *queue) Acknowledge(ctx context.Context) error {
	var failed []types.BatchResultErrorEntry
	for some := range slices.Chunk(q.receipts, messagesPerCall) {
		input := &sqs.DeleteMessageBatchInput{QueueUrl: &q.url}
		for i, receipt := range some {
			input.Entries = append(input.Entries, types.DeleteMessageBatchRequestEntry{Id: aws.String(strconv.Itoa(i)), ReceiptHandle: &receipt})
		}
		answer, err := q.client.DeleteMessageBatch(ctx, input)
		if err != nil {
			return q.fault(err)
		}
		failed = append(failed, answer.Failed...)
	}
	if len(failed) > 0 {
		return q.fault(fmt.Errorf("%d messages were not deleted: %s", len(failed), aws.ToString(failed[0].Code)))
	}
	return nil
}

func (q *queue) fault(err error) error {
	return q.bucket.Fault(fmt.Errorf("queue %s: %w", q.url, err))
}
