package server

import (
	"encoding/base64"
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/proxy"
	"github.com/lakeload/lakeload/internal/testkit/services"
)

func basic(password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte("anyone:"+password))
}

func TestEveryRouteButTheProbesNeedsAToken(t *testing.T) {
	t.Parallel()
	r := start(t, setUp{})
	for _, route := range append(r.routes(), route{method: "GET", path: "/unknown"}, route{method: "GET", path: "/healthz/../metrics"}) {
		line := route.method + " " + regexp.MustCompile(`\{\w+\}`).ReplaceAllString(route.path, "0")
		if route.path == "/healthz" || route.path == "/readyz" {
			r.call(line, "", "Authorization", "").want(200)
			continue
		}
		wrong := []string{"", "Bearer", "Bearer wrong", "Bearer " + testToken + "x", "Bearer " + testToken[1:], testToken, basic("wrong"), basic("")}
		if route.method == "GET" {
			for _, right := range []string{"Bearer " + testReadToken, "bearer " + testToken, basic(testToken), basic(testReadToken)} {
				if got := r.call(line, "", "Authorization", right); got.status == 401 || got.status == 403 {
					t.Errorf("%s refused %s", line, right)
				}
			}
		} else {
			wrong = append(wrong, basic(testToken), basic(testReadToken))
			r.call(line, ordersStream, "Authorization", "Bearer "+testReadToken).want(403, "error.code", "access_denied")
		}
		for _, authorization := range wrong {
			r.call(line+"?token="+testToken, ordersStream, "Authorization", authorization).want(401, "error.code", "access_denied")
		}
	}
	r.call("GET /v1/streams", "").want(200, "streams.length", "0")
	if asked := r.call("GET /", "", "Authorization", "").header.Values("WWW-Authenticate"); !strings.Contains(strings.Join(asked, ","), "Basic") {
		t.Errorf("a browser would not ask for the password: %q", asked)
	}
	if log := r.logged.String(); strings.Contains(log, testToken) || !strings.Contains(log, `"status":401`) {
		t.Errorf("the log holds the token, or no refusal:\n%s", log)
	}
}

func TestWithoutATokenOnlyLocalCallersAreServed(t *testing.T) {
	t.Parallel()
	r := start(t, setUp{noToken: true})
	for _, headers := range [][]string{
		{"Host", "evil.example"}, {"Host", "localhost.evil.example:8420"}, {"Host", "127.0.0.1.evil.example"},
		{"Origin", "http://evil.example"}, {"Origin", "null"}, {"Origin", "http://127.0.0.1:1"},
		{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"},
	} {
		r.call("GET /", "", headers...).want(403, "error.code", "access_denied")
		r.call("POST /v1/streams", ordersStream, headers...).want(403)
	}
	followedLink := []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}
	r.call("POST /v1/streams", ordersStream, followedLink...).want(403)
	for _, headers := range [][]string{{"Host", "localhost:8420"}, {"Host", "[::1]"}, {"Origin", r.URL()}, followedLink} {
		r.call("GET /v1/streams", "", headers...).want(200, "streams.length", "0")
	}
}

func TestUnsafeSettingsAreRefusedBeforeListening(t *testing.T) {
	for _, config := range []Config{
		{Listen: ":0"}, {Listen: "0.0.0.0:0"}, {Listen: "[::]:0"}, {Listen: "8420"},
		{ReadToken: "read"}, {Token: "same", ReadToken: "same"}, {Token: "line\n"}, {TLSCert: "cert.pem"},
	} {
		if _, err := Listen(t.Context(), config); !errors.Is(err, fault.Usage) {
			t.Errorf("%+v gave %v", config, err)
		}
	}
}

func TestAnOutageOfTheStoreShowsAndPasses(t *testing.T) {
	t.Parallel()
	link := proxy.NewTCP(t, services.Postgres(t), nil)
	r := start(t, setUp{engine: engine.Config{State: link.URL}})
	r.call("GET /readyz", "").want(200)
	link.SetRule(func([]byte) proxy.Action { return proxy.CutBefore })
	if text := r.call("GET /readyz", "").want(503).text; strings.Contains(text, "127.0.0.1") {
		t.Errorf("a stranger learns the store's address: %s", text)
	}
	r.call("GET /healthz", "").want(200)
	wantMetric(r, "lakeload_state_store_up 0")
	if page := r.call("GET /", "").want(200).text; !strings.Contains(page, "The state store") {
		t.Errorf("the page does not tell of the outage:\n%s", page)
	}
	link.SetRule(nil)
	testkit.Eventually(t, "readiness", func() bool { return r.call("GET /readyz", "").status == 200 })
	r.load(ordersStream, "id,name\n1,a\n").want(200)
}
