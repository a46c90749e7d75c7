import com.fasterxml.jackson.annotation.JsonAutoDetect.Visibility;
import com.fasterxml.jackson.annotation.PropertyAccessor;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.PropertyNamingStrategies;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executors;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.*;
import org.apache.iceberg.avro.AvroSchemaUtil;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.*;
import org.apache.iceberg.hadoop.HadoopFileIO;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.mapping.NameMappingParser;
import org.apache.iceberg.rest.CatalogHandlers;
import org.apache.iceberg.rest.RESTSerializers;
import org.apache.iceberg.rest.RESTUtil;
import org.apache.iceberg.rest.requests.*;
import org.apache.iceberg.types.TypeUtil;
import org.apache.iceberg.types.Types;

/**
 * Serves Apache Iceberg's JDBC catalog over the REST protocol, for tests. Only the paths and status codes are ours.
 * It reads PORT, JDBC_URL, WAREHOUSE and the AWS variables from its environment.
 */
public class CatalogServer {
  interface Handler {
    /** Returns the reply's body, or null for none. */
    Object handle(Call call) throws IOException;
  }

  record Route(String method, Pattern path, Handler handler) {}

  record Call(HttpExchange exchange, Matcher path, ObjectMapper mapper) {
    Namespace namespace() {
      return RESTUtil.decodeNamespace(path.group("namespace"));
    }

    TableIdentifier table() {
      return TableIdentifier.of(namespace(), RESTUtil.decodeString(path.group("table")));
    }

    Namespace parent() {
      String query = exchange.getRequestURI().getRawQuery();
      Matcher parent = Pattern.compile("(?:^|&)parent=([^&]+)").matcher(query == null ? "" : query);
      return parent.find() ? RESTUtil.decodeNamespace(parent.group(1)) : Namespace.empty();
    }

    <T> T read(Class<T> type) throws IOException {
      return mapper.readValue(exchange.getRequestBody(), type);
    }
  }

  private static final Map<Class<?>, Integer> STATUS = Map.of(
      JsonProcessingException.class, 400,
      IllegalArgumentException.class, 400,
      ValidationException.class, 400,
      NoSuchNamespaceException.class, 404,
      NoSuchTableException.class, 404,
      UnsupportedOperationException.class, 406,
      AlreadyExistsException.class, 409,
      CommitFailedException.class, 409,
      NamespaceNotEmptyException.class, 409);

  private final List<Route> routes = new ArrayList<>();
  private final ObjectMapper mapper = new ObjectMapper();

  CatalogServer(JdbcCatalog catalog) {
    mapper.setPropertyNamingStrategy(PropertyNamingStrategies.KEBAB_CASE);
    mapper.setVisibility(PropertyAccessor.FIELD, Visibility.ANY);
    mapper.disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES);
    RESTSerializers.registerAll(mapper);

    String namespace = "namespaces/(?<namespace>[^/]+)";
    String table = namespace + "/tables/(?<table>[^/]+)";
    on("GET", "config", call -> Map.of("defaults", Map.of(), "overrides", Map.of()));
    on("GET", "namespaces", call -> CatalogHandlers.listNamespaces(catalog, call.parent()));
    on("POST", "namespaces", call -> {
      CreateNamespaceRequest request = call.read(CreateNamespaceRequest.class);
      // The JDBC catalog checks and then inserts, so the loser of a race would get 500 for 409.
      synchronized (catalog) {
        return CatalogHandlers.createNamespace(catalog, request);
      }
    });
    on("GET|HEAD", namespace, call -> CatalogHandlers.loadNamespace(catalog, call.namespace()));
    on("DELETE", namespace, call -> {
      CatalogHandlers.dropNamespace(catalog, call.namespace());
      return null;
    });
    on("GET", namespace + "/tables", call -> CatalogHandlers.listTables(catalog, call.namespace()));
    on("POST", namespace + "/tables", call -> {
      CreateTableRequest request = call.read(CreateTableRequest.class);
      if (request.stageCreate()) {
        return CatalogHandlers.stageTableCreate(catalog, call.namespace(), request);
      }
      return CatalogHandlers.createTable(catalog, call.namespace(), request);
    });
    on("POST", namespace + "/register",
        call -> CatalogHandlers.registerTable(catalog, call.namespace(), call.read(RegisterTableRequest.class)));
    on("GET|HEAD", table, call -> CatalogHandlers.loadTable(catalog, call.table()));
    on("POST", table, call -> CatalogHandlers.updateTable(catalog, call.table(), call.read(UpdateTableRequest.class)));
    on("DELETE", table, call -> {
      CatalogHandlers.dropTable(catalog, call.table());
      return null;
    });
    on("POST", table + "/metrics", call -> null);
    on("POST", "judge", call -> judge(new String(call.exchange().getRequestBody().readAllBytes(), StandardCharsets.UTF_8)));
    on("POST", "tables/rename", call -> {
      CatalogHandlers.renameTable(catalog, call.read(RenameTableRequest.class));
      return null;
    });
  }

  /** Does with a metadata file what engines do with a table on local disk, and throws what they would. */
  private static Object judge(String json) throws IOException {
    TableMetadata metadata = TableMetadataParser.fromJson(json);
    Schema schema = metadata.schema();
    TypeUtil.indexByName(schema.asStruct()).forEach((name, id) ->
        ValidationException.check(schema.caseInsensitiveFindField(name).fieldId() == id, "%s is ambiguous without case", name));
    AvroSchemaUtil.convert(schema, "table");
    NameMappingParser.fromJson(metadata.property(TableProperties.DEFAULT_NAME_MAPPING, "[]")).find("any");
    if (metadata.currentSnapshot() != null) {
      HadoopFileIO io = new HadoopFileIO(new Configuration());
      for (ManifestFile manifest : metadata.currentSnapshot().dataManifests(io)) {
        try (ManifestReader<DataFile> files = ManifestFiles.read(manifest, io, metadata.specsById())) {
          files.forEach(DataFile::partition);
        }
      }
    }
    return null;
  }

  private void on(String method, String path, Handler handler) {
    routes.add(new Route(method, Pattern.compile("/v1/" + path), handler));
  }

  private Object dispatch(HttpExchange exchange) throws IOException {
    for (Route route : routes) {
      Matcher path = route.path().matcher(exchange.getRequestURI().getRawPath());
      if (exchange.getRequestMethod().matches(route.method()) && path.matches()) {
        return route.handler().handle(new Call(exchange, path, mapper));
      }
    }
    throw new UnsupportedOperationException(exchange.getRequestMethod() + " " + exchange.getRequestURI());
  }

  private void serve(HttpExchange exchange) throws IOException {
    try {
      reply(exchange, 200, dispatch(exchange));
    } catch (IOException | RuntimeException failure) {
      int status = STATUS.keySet().stream().filter(type -> type.isInstance(failure)).findAny().map(STATUS::get).orElse(500);
      String type = failure.getClass().getSimpleName();
      reply(exchange, status, Map.of("error", Map.of("code", status, "type", type, "message", "" + failure.getMessage())));
    } finally {
      exchange.close();
    }
  }

  private void reply(HttpExchange exchange, int status, Object body) throws IOException {
    if (body == null || exchange.getRequestMethod().equals("HEAD")) {
      exchange.sendResponseHeaders(status == 200 ? 204 : status, -1);
      return;
    }
    byte[] json = mapper.writeValueAsBytes(body);
    exchange.getResponseHeaders().add("Content-Type", "application/json");
    exchange.sendResponseHeaders(status, json.length);
    exchange.getResponseBody().write(json);
  }

  private static JdbcCatalog openCatalog(Map<String, String> env) {
    Configuration hadoop = new Configuration();
    hadoop.set("fs.s3.impl", "io.trino.hdfs.s3.TrinoS3FileSystem");
    hadoop.set("trino.s3.endpoint", env.get("AWS_ENDPOINT_URL"));
    hadoop.set("trino.s3.region", env.get("AWS_REGION"));
    hadoop.set("trino.s3.access-key", env.get("AWS_ACCESS_KEY_ID"));
    hadoop.set("trino.s3.secret-key", env.get("AWS_SECRET_ACCESS_KEY"));
    hadoop.setBoolean("trino.s3.path-style-access", true);
    hadoop.setBoolean("trino.s3.ssl.enabled", false);
    JdbcCatalog catalog = new JdbcCatalog();
    catalog.setConf(hadoop);
    catalog.initialize("default", Map.of("uri", env.get("JDBC_URL"), "warehouse", env.get("WAREHOUSE")));
    return catalog;
  }

  /** The first commit loads thousands of classes, which on a busy machine takes longer than a client waits. */
  private static void warmUp(JdbcCatalog catalog) {
    TableIdentifier name = TableIdentifier.of("warm_up", "t");
    Schema schema = new Schema(Types.NestedField.optional(1, "id", Types.LongType.get()));
    catalog.createTable(name, schema).updateProperties().set("warm", "true").commit();
    catalog.dropTable(name, false);
  }

  public static void main(String[] arguments) throws IOException {
    // Otherwise each reply waits 40 ms between its headers and its body.
    System.setProperty("sun.net.httpserver.nodelay", "true");
    Map<String, String> env = System.getenv();
    JdbcCatalog catalog = openCatalog(env);
    warmUp(catalog);
    CatalogServer server = new CatalogServer(catalog);
    HttpServer http = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(env.get("PORT"))), 0);
    http.createContext("/", server::serve);
    http.setExecutor(Executors.newCachedThreadPool());
    http.start();
    System.out.println("listening");
  }
}
