package option_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/option/stored"
	"github.com/lakeload/lakeload/internal/sys/versioned"
	"github.com/lakeload/lakeload/internal/testkit"
	"github.com/lakeload/lakeload/internal/testkit/options"
)

func TestWhatIsGivenWinsOverTheDefaults(t *testing.T) {
	defaults := options.Of(t, "evolve", "dynamic", "key=a,b", "order-by=at", "max-bad-rows=5")
	given := options.Of(t, "evolve=false", "key=c", "key=d", "max-bad-rows=0").Without("order-by")
	got := option.Into[engine.StreamOptions](given.Over(defaults))
	testkit.Equal(t, "the options", got, engine.StreamOptions{Dynamic: true, RecordKeys: []string{"c", "d"}})
	testkit.Equal(t, "the defaults afterwards", defaults.List("key"), []string{"a", "b"})
}

func TestAFrontEndRespellsOptionsAndNothingElse(t *testing.T) {
	spelling := option.Spelling{Assign: ": ", Choice: option.CamelCase, Name: func(o *option.Option) string {
		if o.Name == "rejects" {
			return ""
		}
		return o.GoName()
	}}
	for message, want := range map[string]string{
		"--order-by needs --key, with --mode upsert or overwrite": "OrderBy needs RecordKeys, with Operation: Upsert or overwrite",
		"use --max-bad-rows 3 --rejects FILE":                     "use MaxBadRows: 3 --rejects FILE",
		"read it with --type zip=string (--decimal-comma=false)":  "read it with Types: zip=string (DecimalComma: false)",
		"--evolve --dynamic, or --no-such-flag":                   "Evolve Dynamic, or --no-such-flag",
		`--key names "a \" --key" in a--key.csv`:                  `RecordKeys names "a \" --key" in a--key.csv`,
		"run `loader gc --lake x`, or use --lake":                 "run `loader gc --lake x`, or use Lake",
		"run: loader checkpoint set t ';' --checkpoint A; --from": "run: loader checkpoint set t ';' --checkpoint A; From",
	} {
		testkit.Equal(t, message, spelling.Text(message), want)
	}
	testkit.Equal(t, "the option", spelling.Error(fault.New(fault.Usage, "an upsert needs --key")).Option, "RecordKeys")
	row := fault.New(fault.Refused, "failing row contains %s", "(1, git push --force)").WithHint("its columns are %s", "id, --key")
	testkit.Equal(t, "an error with a user's text", spelling.Error(row).Error(), row.Error())
	testkit.Equal(t, "the option in a user's text", fault.New(fault.Usage, "%q is wrong", "--key").Option, "")
}

func TestANewRowIsFingerprintedAndStored(t *testing.T) {
	var text []byte
	t.Run("with the row", func(t *testing.T) {
		option.AddRow(t, &option.Option{Name: "leave-out", Type: option.Names, Stage: option.Read})
		without := options.Of(t, "table=a.b", "schema=id long", "label=l")
		with := options.Of(t, "leave-out=x,y").Over(without)
		if testkit.Must(stored.LoadFingerprint(with, "", "")) == testkit.Must(stored.LoadFingerprint(without, "", "")) {
			t.Error("a load's fingerprint leaves it out")
		}
		client := testkit.Must(engine.Open(engine.Config{Lake: t.TempDir()}))
		defer client.Close()
		text = testkit.Must(json.Marshal(testkit.Must(client.CreateShared(t.Context(), with, engine.StreamOptions{})).Defaults()))
		_, err := client.CreateShared(t.Context(), without, engine.StreamOptions{})
		testkit.WantError(t, err, fault.LabelConflict)
		var read option.Set
		testkit.Check(t, json.Unmarshal(text, &read))
		testkit.Equal(t, "the stored value", read.List("leave-out"), []string{"x", "y"})
	})
	if err := json.Unmarshal(text, new(option.Set)); !errors.Is(err, versioned.ErrNewer) || !strings.Contains(err.Error(), "leave-out") {
		t.Errorf("a release without the row reads %s, with %v", text, err)
	}
}

func TestTwoFlagsInAHintStayTwoOptions(t *testing.T) {
	yaml := option.Spelling{Name: func(o *option.Option) string { return o.Name }, Assign: ": "}
	testkit.Equal(t, "the hint", yaml.Text("change it with --type zip=string --evolve; or stop"), "change it with type: zip=string and evolve; or stop")
}
