package services

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// TrinoCluster is a coordinator and one worker, which does all the work. Its catalogs are "iceberg" and "blackhole".
type TrinoCluster struct {
	Catalog
	// Address is the coordinator's HOST:PORT.
	Address string
	// URL is trino://USER@HOST:PORT/iceberg.
	URL string

	javaFlags   []string
	coordinator *process
	worker      *trinoWorker
}

type trinoWorker struct {
	sync.Mutex
	running *process // nil after KillWorker
	id      string
}

var sharedTrino = sync.OnceValues(func() (TrinoCluster, error) { return startTrino(briefRun...) })

// StartTrino starts a cluster for measurements, with Java set up as in production. Stop ends it.
func StartTrino() (TrinoCluster, error) { return startTrino("-XX:+UseG1GC", "-XX:TieredStopAtLevel=4") }

func startTrino(javaFlags ...string) (cluster TrinoCluster, err error) {
	cluster.javaFlags = javaFlags
	if _, err := Tool(trinoHome); err != nil {
		return cluster, err
	}
	if cluster.Catalog, err = sharedCatalog(); err != nil {
		return cluster, err
	}
	cluster.worker = &trinoWorker{}
	err = onFreePorts(func() (err error) {
		port := freePort()
		cluster.Address = loopback(port)
		cluster.URL = "trino://test@" + cluster.Address + "/iceberg"
		if cluster.coordinator, err = cluster.startNode("coordinator", port, coordinatorConfig); err != nil {
			return err
		}
		if err = cluster.startWorker(); err != nil {
			cluster.coordinator.stop()
		}
		return err
	})
	return cluster, err
}

// Trino returns the cluster that the package's tests share, with its worker running. No other package gets it,
// since tests kill the worker.
func Trino(t testing.TB) TrinoCluster {
	t.Helper()
	cluster, err := sharedTrino()
	check(t, err)
	cluster.newNamespace(t)
	cluster.StartWorker(t)
	return cluster
}

// KillWorker kills the worker. Its queries fail in about the time that a new one needs to start.
// A test that calls it must not be parallel.
func (c TrinoCluster) KillWorker() {
	c.worker.Lock()
	defer c.worker.Unlock()
	if c.worker.running != nil {
		c.worker.running.stop()
		c.worker.running = nil
	}
}

// StartWorker replaces a killed worker, and waits until the coordinator uses the new one alone.
func (c TrinoCluster) StartWorker(t testing.TB) {
	t.Helper()
	c.worker.Lock()
	defer c.worker.Unlock()
	if c.worker.running == nil {
		check(t, onFreePorts(c.startWorker))
	}
}

// startWorker waits for the coordinator too, since the first worker starts beside it.
func (c TrinoCluster) startWorker() error {
	c.worker.id = uniqueName()
	worker, err := c.startNode(c.worker.id, freePort(), "coordinator=false")
	if err != nil {
		return err
	}
	if err := c.coordinator.await(func() error { return nil }); err != nil {
		worker.stop()
		return err
	}
	if err = worker.await(c.workerIsActive); err == nil {
		c.worker.running = worker
	}
	return err
}

func (c TrinoCluster) workerIsActive() error {
	nodes, err := c.query("select node_id from system.runtime.nodes where state = 'active' and not coordinator")
	if err == nil && (len(nodes) != 1 || nodes[0][0] != c.worker.id) {
		err = fmt.Errorf("the active workers are %v", nodes)
	}
	return err
}

func (c TrinoCluster) startNode(id string, port int, role string) (*process, error) {
	folder, err := ScratchFolder("trino")
	if err != nil {
		return nil, err
	}
	s3 := c.S3
	err = writeFiles(folder, map[string]string{
		"config.properties":            fmt.Sprintf(nodeConfig, id, port, c.Address) + role,
		"catalog/blackhole.properties": "connector.name=blackhole",
		"catalog/iceberg.properties": fmt.Sprintf(icebergConfig,
			c.jdbcURL(), PostgresPassword, s3.URL, s3.Endpoint, s3.Region, s3.AccessKey, s3.SecretKey),
	})
	if err = errors.Join(err, linkPlugins(folder, "iceberg", "blackhole")); err != nil {
		return nil, err
	}
	node, err := java(folder, []string{"lib"}, slices.Concat(c.javaFlags, []string{
		"-Xmx2G", "-XX:ReservedCodeCacheSize=256M", "-Djdk.attach.allowAttachSelf=true", "-Dconfig=config.properties", "io.trino.server.TrinoServer",
	})...)
	if err != nil {
		return nil, err
	}
	node.listening = "SERVER STARTED"
	return node.start()
}

// linkPlugins offers only some of Trino's plugins, since loading all takes most of a minute.
func linkPlugins(folder string, plugins ...string) error {
	err := os.Mkdir(filepath.Join(folder, "plugin"), 0o755)
	for _, plugin := range plugins {
		err = errors.Join(err, os.Symlink(filepath.Join(toolsFolder, trinoHome, "plugin", plugin), filepath.Join(folder, "plugin", plugin)))
	}
	return err
}

// Query runs a statement to its end, and returns its rows. Numbers are json.Number.
func (c TrinoCluster) Query(t testing.TB, sql string) [][]any {
	t.Helper()
	rows, err := c.query(sql)
	check(t, err)
	return rows
}

// CPUTime returns what the worker has spent on the queries that began after a moment, by Trino's own account.
func (c TrinoCluster) CPUTime(since time.Time) (total time.Duration, err error) {
	body, err := c.request(http.MethodGet, "http://"+c.Address+"/v1/query", "")
	if err != nil {
		return 0, err
	}
	var queries []struct {
		QueryStats struct {
			CreateTime   time.Time
			TotalCPUTime string
		}
	}
	if err := json.Unmarshal(body, &queries); err != nil {
		return 0, err
	}
	for _, query := range queries {
		if query.QueryStats.CreateTime.Before(since) {
			continue
		}
		spent, err := time.ParseDuration(query.QueryStats.TotalCPUTime)
		if err != nil {
			return 0, err
		}
		total += spent
	}
	return total, nil
}

func (c TrinoCluster) query(sql string) (rows [][]any, err error) {
	body, err := c.request(http.MethodPost, "http://"+c.Address+"/v1/statement", sql)
	for err == nil {
		var page struct {
			NextURI string
			Data    [][]any
			Error   *struct{ Message string }
		}
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.UseNumber()
		if err := decoder.Decode(&page); err != nil {
			return nil, err
		}
		if page.Error != nil {
			return nil, fmt.Errorf("%s: %s", sql, page.Error.Message)
		}
		if rows = append(rows, page.Data...); page.NextURI == "" {
			return rows, nil
		}
		body, err = c.request(http.MethodGet, page.NextURI, "")
	}
	return nil, err
}

func (c TrinoCluster) request(method, url, body string) ([]byte, error) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("X-Trino-User", "test")
	return send(request)
}

const nodeConfig = `node.environment=test
node.id=%s
node.bind-ip=127.0.0.1
node.internal-address=127.0.0.1
http-server.http.port=%d
http-server.log.enabled=false
discovery.uri=http://%s
plugin.dir=plugin
catalog.config-dir=catalog
`

const coordinatorConfig = `coordinator=true
node-scheduler.include-coordinator=false
query.remote-task.max-error-duration=20s
`

const icebergConfig = `connector.name=iceberg
iceberg.expire_snapshots.min-retention=0s
iceberg.remove_orphan_files.min-retention=0s
iceberg.catalog.type=jdbc
iceberg.jdbc-catalog.catalog-name=default
iceberg.jdbc-catalog.driver-class=org.postgresql.Driver
iceberg.jdbc-catalog.connection-url=%s
iceberg.jdbc-catalog.connection-user=test
iceberg.jdbc-catalog.connection-password=%s
iceberg.jdbc-catalog.default-warehouse-dir=%s
hive.s3.endpoint=%s
hive.s3.region=%s
hive.s3.aws-access-key=%s
hive.s3.aws-secret-key=%s
hive.s3.path-style-access=true
hive.s3.ssl.enabled=false
`
