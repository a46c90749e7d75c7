package services

import (
	"bytes"
	_ "embed"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// Catalog is the SQL catalog named "default" that the REST server and Trino both serve. All tests share it.
type Catalog struct {
	// DatabaseURL is the PostgreSQL database that holds the catalog.
	DatabaseURL string
	// S3 is the warehouse.
	S3 S3Folder
	// Namespace is a name for this test alone. It is not created.
	Namespace string
}

// catalogTables are the tables of Apache Iceberg's JDBC catalog, which Trino does not create.
const catalogTables = `
create table iceberg_tables (
	catalog_name varchar(255) not null, table_namespace varchar(255) not null, table_name varchar(255) not null,
	metadata_location varchar(1000), previous_metadata_location varchar(1000),
	primary key (catalog_name, table_namespace, table_name));
create table iceberg_namespace_properties (
	catalog_name varchar(255) not null, namespace varchar(255) not null,
	property_key varchar(255) not null, property_value varchar(1000),
	primary key (catalog_name, namespace, property_key))`

var sharedCatalog = shared("catalog", func() (catalog Catalog, err error) {
	server, err := sharedPostgres()
	if err != nil {
		return catalog, err
	}
	if catalog.S3, err = sharedS3(); err != nil {
		return catalog, err
	}
	catalog.S3.URL += "/catalog"
	if catalog.DatabaseURL, err = server.createDatabase("catalog"); err != nil {
		return catalog, err
	}
	return catalog, execute(catalog.DatabaseURL, catalogTables)
})

func (c Catalog) jdbcURL() string {
	_, address, _ := strings.Cut(c.DatabaseURL, "@")
	return "jdbc:postgresql://" + address
}

// trinoHome holds Trino's jars, among which are Apache Iceberg's.
const trinoHome = "trino/opt/trino-server"

// briefRun suits tests, which are over before a concurrent collector or the checking of classes could pay off.
var briefRun = []string{"-XX:+UseSerialGC", "-Xmn256M", "-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"}

// java returns a Java program that favours a quick start over top speed.
func java(folder string, classPath []string, args ...string) (program, error) {
	home, err := Tool(trinoHome)
	if err != nil {
		return program{}, err
	}
	path, err := Tool("trino/bin/java")
	var jars []string
	for _, part := range classPath {
		jars = append(jars, filepath.Join(home, part, "*"))
	}
	return program{folder: folder, path: path, args: append([]string{
		"-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-XX:+ExitOnOutOfMemoryError", "-Djava.io.tmpdir=" + folder,
		"-Djava.net.preferIPv4Stack=true", "-Dcom.amazonaws.sdk.disableEc2Metadata=true",
		"-cp", strings.Join(jars, string(filepath.ListSeparator)),
	}, args...)}, err
}

// RESTServer is an Iceberg REST catalog whose commits are Apache Iceberg's own code. It asks for no authentication.
type RESTServer struct {
	Catalog
	// URL is http://HOST:PORT.
	URL string
}

// Objection returns why Iceberg's Java library cannot use a table on local disk that has this metadata file, or "".
func (s RESTServer) Objection(t testing.TB, metadata []byte) string {
	t.Helper()
	reply, err := http.Post(s.URL+"/v1/judge", "application/json", bytes.NewReader(metadata))
	check(t, err)
	defer reply.Body.Close()
	objection, err := io.ReadAll(reply.Body)
	check(t, err)
	return string(objection)
}

//go:embed CatalogServer.java
var catalogServerSource string

var sharedREST = shared("rest", func() (server RESTServer, err error) {
	if _, err := Tool(trinoHome); err != nil {
		return server, err
	}
	if server.Catalog, err = sharedCatalog(); err != nil {
		return server, err
	}
	folder, err := ScratchFolder("rest")
	if err != nil {
		return server, err
	}
	if err := writeFiles(folder, map[string]string{"CatalogServer.java": catalogServerSource}); err != nil {
		return server, err
	}
	launcher, err := java(folder, []string{"plugin/iceberg", "plugin/iceberg/hdfs", "lib"}, append(briefRun, "-Xmx512m", "CatalogServer.java")...)
	if err != nil {
		return server, err
	}
	launcher.listening = "listening"
	err = onFreePorts(func() error {
		port := freePort()
		launcher.env = append(server.S3.Env(), "PORT="+strconv.Itoa(port), "WAREHOUSE="+server.S3.URL,
			fmt.Sprintf("JDBC_URL=%s&user=test&password=%s", server.jdbcURL(), PostgresPassword))
		server.URL = "http://" + loopback(port)
		_, err := launcher.serve(func() error {
			_, err := get(server.URL + "/v1/config")
			return err
		})
		return err
	})
	return server, err
})

// RESTCatalog returns the REST catalog that all tests share.
func RESTCatalog(t testing.TB) RESTServer {
	t.Helper()
	server, err := sharedREST()
	check(t, err)
	server.newNamespace(t)
	return server
}

// newNamespace gives a test a namespace, whose tables go when the test ends. A search for a renamed table reads every
// table of the catalog, and would fail on one whose folder has gone with its test.
func (c *Catalog) newNamespace(t testing.TB) {
	c.Namespace = uniqueName()
	t.Cleanup(func() {
		check(t, execute(c.DatabaseURL, "delete from iceberg_tables where table_namespace like '"+c.Namespace+"%'"))
	})
}
