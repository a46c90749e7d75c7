package fault_test

import (
	"testing"

	"github.com/lakeload/lakeload/internal/fault"
)

func TestSoundAddressesPass(t *testing.T) {
	anything := fault.Address{Paths: true, Schemes: []string{"postgres", "https", "s3", "file", "kafka"}}
	for _, address := range []string{
		"a@b.csv", "exports/10:00/ann@b.org.csv", "./a:b@c.csv", "/data/host=a/user=b c/token=1/password=x/*.csv", "host=a/port=1", "12:00.csv", "postgres/a.csv", "-",
		"s3://bucket/a b/%zz#?.csv", "s3://bucket/10:00/a@b.csv", "file:///data/10:00/a@b.csv",
		"postgres://ann:p%40s:s!$&'()*+,;=@db:5432/shop?sslmode=require", "postgres://ann@[::1]:5432,db_2/shop", "postgres:///shop?host=/run/postgresql",
		"postgres://%2Frun%2Fpostgresql/shop", "postgres://db:5432/shop?user=ann@b.org&password=a@b/c", "postgres://db/shop#public.orders",
		"https://b.org/webhookb2/1@2/IncomingWebhook/3", "https://b.org:8181/api?warehouse=s3://lake&header.X=1", "kafka://a:9092,b/orders?tls=true",
	} {
		if err := anything.Check(address); err != nil {
			t.Errorf("%s: %v", address, err)
		}
	}
}
