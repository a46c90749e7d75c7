package catalog

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sigv4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

const tableJSON = `{"format-version":2,"table-uuid":"u1","location":"s3://lake/t","last-sequence-number":0,"last-updated-ms":1,
	"last-column-id":1,"current-schema-id":0,"schemas":[{"type":"struct","schema-id":0,"fields":[{"id":1,"name":"id","required":false,"type":"long"}]}],
	"default-spec-id":0,"partition-specs":[{"spec-id":0,"fields":[]}]}`

var orders = Name{Namespace: []string{"shop"}, Table: "orders"}

// double stands in for the servers that cannot be had here. It answers by "METHOD URI", and keeps what it was asked.
type double struct {
	*httptest.Server
	mu       sync.Mutex
	routes   map[string]http.HandlerFunc
	requests []string
}

func newDouble(t *testing.T) *double {
	t.Setenv(tokenVariable, "")
	t.Setenv(credentialVariable, "")
	d := &double{routes: map[string]http.HandlerFunc{
		"GET /v1/config":                        answer(200, `{"defaults":{},"overrides":{}}`),
		"GET /v1/namespaces/shop/tables/orders": answer(200, `{"metadata":`+tableJSON+`}`),
	}}
	d.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		d.mu.Lock()
		defer d.mu.Unlock()
		key := r.Method + " " + r.RequestURI
		d.requests = append(d.requests, key)
		if route := d.routes[key]; route != nil {
			route(w, r)
		} else {
			refuse(404, "NoSuchNamespaceException")(w, r)
		}
	}))
	t.Cleanup(d.Close)
	services.S3Folder{Endpoint: d.URL, Region: "us-east-1", AccessKey: "key", SecretKey: "s3cret"}.Setenv(t)
	return d
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func refuse(status int, kind string) http.HandlerFunc {
	return answer(status, fmt.Sprintf(`{"error":{"message":"no","type":%q,"code":%d}}`, kind, status))
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// inTurn gives each request to the next handler, and all further ones to the last.
func inTurn(handlers ...http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		next := handlers[0]
		handlers = handlers[min(1, len(handlers)-1):]
		next(w, r)
	}
}

func (d *double) route(key string, handler http.HandlerFunc) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.routes[key] = handler
}

func (d *double) count(prefix string) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(d.requests), func(key string) bool { return !strings.HasPrefix(key, prefix) }))
}

func (d *double) open(t *testing.T, suffix, warehouse string) Catalog {
	t.Helper()
	opened, err := Open(t.Context(), Config{Address: d.URL + suffix, Warehouse: warehouse})
	testkit.Check(t, err)
	t.Cleanup(func() { opened.Close() })
	return opened
}

func wantFault(t *testing.T, err error, code fault.Code, text string) {
	t.Helper()
	if !errors.Is(err, code) || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "s3cret") {
		t.Fatalf("got error %v, want a %s one with %q and no secret", err, code, text)
	}
}

func TestRESTPrefixPagingAndNestedNamespaces(t *testing.T) {
	d := newDouble(t)
	for key, body := range map[string]string{
		"/api/v1/config?warehouse=my%20house":                  `{"defaults":{"prefix":"no"},"overrides":{"prefix":"a%2Fb/c"}}`,
		"/api/v1/a%2Fb/c/namespaces":                           `{"namespaces":[["x"]],"next-page-token":"p 2"}`,
		"/api/v1/a%2Fb/c/namespaces?pageToken=p%202":           `{"namespaces":[["y"]],"next-page-token":null}`,
		"/api/v1/a%2Fb/c/namespaces?parent=x":                  `{"namespaces":[["x","in+ner"]]}`,
		"/api/v1/a%2Fb/c/namespaces?parent=y":                  `{"namespaces":[["x"],["y"]]}`,
		"/api/v1/a%2Fb/c/namespaces/y/tables":                  `{"identifiers":[{"namespace":["y"],"name":"one"}],"next-page-token":"2"}`,
		"/api/v1/a%2Fb/c/namespaces/y/tables?pageToken=2":      `{"identifiers":[{"namespace":["y"],"name":"two"}]}`,
		"/api/v1/a%2Fb/c/namespaces/x%1Fin%2Bner/tables":       `{"identifiers":[{"namespace":["x","in+ner"],"name":"t/ 3"}]}`,
		"/api/v1/a%2Fb/c/namespaces/x%1Fin%2Bner/tables/t%2F3": `{"metadata":` + tableJSON + `}`,
	} {
		d.route("GET "+key, answer(200, body))
	}
	c := d.open(t, "/api/v1/", "my house")
	names, err := c.Tables(t.Context())
	if want := []string{"y.one", "y.two", "x.in+ner.t/ 3"}; err != nil || !slices.Equal(names, want) {
		t.Fatalf("got %q, %v, want %q", names, err, want)
	}
	_, err = c.Load(t.Context(), Name{Namespace: []string{"x", "in+ner"}, Table: "t/3"})
	testkit.Check(t, err)
}

func TestRESTStagesATableInAMissingNamespace(t *testing.T) {
	d := newDouble(t)
	var created []string
	d.route("POST /v1/namespaces", func(w http.ResponseWriter, r *http.Request) {
		var body struct{ Namespace []string }
		_ = json.NewDecoder(r.Body).Decode(&body)
		created = append(created, strings.Join(body.Namespace, "."))
		answer(200, `{}`)(w, r)
	})
	d.route("POST /v1/namespaces/a%1Fb/tables", inTurn(refuse(404, "NoSuchNamespaceException"), answer(200, `{"metadata":`+tableJSON+`}`)))
	placed, err := d.open(t, "", "").Place(t.Context(), Name{Namespace: []string{"a", "b"}, Table: "t"}, Draft{Properties: map[string]string{}})
	if err != nil || placed.UUID != "u1" || placed.Location != "s3://lake/t" || !slices.Equal(created, []string{"a", "a.b"}) {
		t.Fatalf("got %+v, %v, after creating %q", placed, err, created)
	}
}

func TestRESTCommitIsSentOnce(t *testing.T) {
	for name, test := range map[string]struct {
		handler http.HandlerFunc
		code    fault.Code
	}{
		"conflict":     {refuse(409, "CommitFailedException"), fault.Unavailable},
		"dropped":      {refuse(404, "NoSuchTableException"), fault.Unavailable},
		"500":          {refuse(500, "CommitStateUnknownException"), fault.Unavailable},
		"502":          {answer(502, "<html>"), fault.Unavailable},
		"503":          {answer(503, ""), fault.Unavailable},
		"504":          {answer(504, ""), fault.Unavailable},
		"429":          {answer(429, ""), fault.Unavailable},
		"sign-in page": {answer(200, "<html>"), fault.Unavailable},
		"other JSON":   {answer(200, `{"message":"sign in"}`), fault.Unavailable},
		"no content":   {answer(204, ""), fault.Unavailable},
		"no reply":     {hangUp, fault.Unavailable},
		"bad request":  {refuse(400, "BadRequestException"), fault.Refused},
		"unauthorized": {refuse(401, "NotAuthorizedException"), fault.Denied},
		"forbidden":    {refuse(403, "ForbiddenException"), fault.Denied},
		"redirect": {func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, r.RequestURI, http.StatusTemporaryRedirect)
		}, fault.Usage},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDouble(t)
			d.route("POST /v1/namespaces/shop/tables/orders", test.handler)
			c := d.open(t, "", "")
			base, err := c.Load(t.Context(), orders)
			testkit.Check(t, err)
			err = c.Commit(t.Context(), Commit{Name: orders, Base: base, Updates: metadata.ChangeProperties(map[string]string{"a": "b"}, nil)})
			wantFault(t, err, test.code, "")
			if sent := d.count("POST"); sent != 1 {
				t.Errorf("it was sent %d times", sent)
			}
		})
	}
}

func TestRESTReadsAreRepeatedAndOnlyTheCatalogCanSayThatATableIsMissing(t *testing.T) {
	d := newDouble(t)
	c := d.open(t, "", "")
	const load = "GET /v1/namespaces/shop/tables/orders"
	d.route(load, inTurn(answer(503, ""), hangUp, answer(429, ""), d.routes[load], answer(404, "<html>"), refuse(404, "NoSuchTableException")))
	_, err := c.Load(t.Context(), orders)
	testkit.Check(t, err)
	if _, err = c.Load(t.Context(), orders); err == nil || errors.Is(err, ErrNoTable) {
		t.Errorf("a proxy's 404 gave %v", err)
	}
	if _, err = c.Load(t.Context(), orders); !errors.Is(err, ErrNoTable) {
		t.Errorf("the catalog's 404 gave %v", err)
	}
	d.Close()
	_, err = c.Load(t.Context(), orders)
	wantFault(t, err, fault.Unavailable, "--catalog")
}

// requireToken lets only the token of the moment through, and quotes any other as a careless server would.
func (d *double) requireToken(token *string) {
	for key, handler := range d.routes {
		d.route(key, func(w http.ResponseWriter, r *http.Request) {
			if sent := r.Header.Get("Authorization"); sent != "Bearer "+*token {
				answer(401, `{"error":{"type":"NotAuthorizedException","message":"bad `+sent+`"}}`)(w, r)
				return
			}
			handler(w, r)
		})
	}
}

func TestRESTBearerToken(t *testing.T) {
	d := newDouble(t)
	d.requireToken(new("right"))
	for _, token := range []string{"", "wrong-s3cret"} {
		t.Setenv(tokenVariable, token)
		_, err := d.open(t, "", "").Load(t.Context(), orders)
		wantFault(t, err, fault.Denied, tokenVariable)
	}
	t.Setenv(tokenVariable, "right")
	_, err := d.open(t, "", "").Load(t.Context(), orders)
	testkit.Check(t, err)
}

func TestRESTOAuthRenewsItsToken(t *testing.T) {
	d := newDouble(t)
	token, lifetime := "none", 3600
	d.route("POST /v1/namespaces/shop/tables/orders", answer(200, `{}`))
	d.requireToken(&token)
	d.route("POST /v1/oauth/tokens", func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("grant_type")+" "+r.FormValue("client_id")+" "+r.FormValue("client_secret")+" "+r.FormValue("scope") != "client_credentials me a:s3cret all" {
			answer(401, `{"error":"invalid_client","error_description":"not `+r.FormValue("client_secret")+`"}`)(w, r)
			return
		}
		token += "+"
		answer(200, fmt.Sprintf(`{"access_token":%q,"token_type":"bearer","expires_in":%d}`, token, lifetime))(w, r)
	})
	t.Setenv(credentialVariable, "me:wrong-s3cret")
	_, err := d.open(t, "?scope=all", "").Load(t.Context(), orders)
	wantFault(t, err, fault.Denied, credentialVariable)

	t.Setenv(credentialVariable, "me:a:s3cret")
	c := d.open(t, "?scope=all", "")
	var base *Table
	load := func(wantGrants int) {
		t.Helper()
		if base, err = c.Load(t.Context(), orders); err != nil || d.count("POST /v1/oauth") != 1+wantGrants {
			t.Fatalf("got %v after %d requests for a token, want %d", err, d.count("POST /v1/oauth"), 1+wantGrants)
		}
	}
	revoke := func(nextLifetime int) {
		d.mu.Lock()
		defer d.mu.Unlock()
		token, lifetime = token+"!", nextLifetime
	}
	load(1)
	load(1)
	revoke(3600)
	load(2)
	revoke(1)
	wantFault(t, c.Commit(t.Context(), Commit{Name: orders, Base: base}), fault.Unavailable, "token expired")
	load(3)
	load(4)
}

func TestRESTSigV4(t *testing.T) {
	d := newDouble(t)
	d.route("POST /v1/namespaces/a%20b/tables/t", func(w http.ResponseWriter, r *http.Request) {
		// The server signs what arrived, as AWS does.
		body, _ := io.ReadAll(r.Body)
		sent := r.Header.Get("Authorization")
		when, _ := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
		r.Header.Del("Accept-Encoding")
		err := sigv4.NewSigner().SignHTTP(r.Context(), aws.Credentials{AccessKeyID: "key", SecretAccessKey: "s3cret"}, r,
			fmt.Sprintf("%x", sha256.Sum256(body)), "glue", "eu-west-1", when)
		if err != nil || sent != r.Header.Get("Authorization") || r.Header.Get("X-Team") != "data" {
			answer(403, `{"message":"the signature does not match"}`)(w, r)
			return
		}
		answer(200, `{"metadata":`+tableJSON+`}`)(w, r)
	})
	commit := Commit{Name: Name{Namespace: []string{"a b"}, Table: "t"}, Base: &Table{}}
	const settings = "?rest.sigv4-enabled=true&header.X-Team=data&rest.signing-name=glue&rest.signing-region="
	testkit.Check(t, d.open(t, settings+"eu-west-1", "").Commit(t.Context(), commit))
	wantFault(t, d.open(t, settings+"us-east-1", "").Commit(t.Context(), commit), fault.Denied, "rest.signing-region")
}

func TestRESTVendedCredentialsAreUsedAndRenewed(t *testing.T) {
	d := newDouble(t)
	vend := func(key string, lifetime time.Duration) http.HandlerFunc {
		return answer(200, fmt.Sprintf(`{"metadata":%s,"config":{"s3.endpoint":%q,"s3.region":"eu-west-1","s3.access-key-id":"general"},
			"storage-credentials":[{"prefix":"s3://lake/other","config":{"s3.access-key-id":"other"}},{"prefix":"s3://lake/t","config":{
			"s3.access-key-id":%q,"s3.secret-access-key":"s3cret","s3.session-token":"x","s3.session-token-expires-at-ms":"%d"}}]}`,
			tableJSON, d.URL, key, time.Now().Add(lifetime).UnixMilli()))
	}
	var signedBy string
	d.route("HEAD /lake/t/file", func(w http.ResponseWriter, r *http.Request) {
		_, credential, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
		signedBy, _, _ = strings.Cut(credential, "/")
		w.Header().Set("Content-Length", "1")
	})
	for lifetime, want := range map[time.Duration]string{time.Hour: "first", time.Second: "renewed"} {
		d.route("GET /v1/namespaces/shop/tables/orders", inTurn(vend("first", lifetime), vend("renewed", time.Hour)))
		table, err := d.open(t, "", "").Load(t.Context(), orders)
		testkit.Check(t, err)
		if _, err = table.Storage.Stat(t.Context(), "s3://lake/t/file"); err != nil || d.count("HEAD") == 0 || signedBy != want {
			t.Errorf("got %v, signed by %q, want %q", err, cmp.Or(signedBy, "nobody"), want)
		}
	}
}

func TestAddressesThatAreRefused(t *testing.T) {
	for address, text := range map[string]string{
		"https://me:s3cret@127.0.0.1/":      tokenVariable,
		"https://127.0.0.1/?token=s3cret":   tokenVariable,
		"https://127.0.0.1/?sigv4=true":     settingSigV4,
		"https://me:s3cret%zz@127.0.0.1/":   "--catalog",
		"postgres://me:s3cret%zz@127.0.0.1": "--catalog",
		"thrift://me:s3cret@127.0.0.1":      "--catalog",
	} {
		_, err := Open(t.Context(), Config{Address: address})
		wantFault(t, err, fault.Usage, text)
	}
}
