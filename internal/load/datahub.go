package load

import (
	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/source/datahub"
)

func checkDataHub(o *Options, operation commit.Operation) error {
	if err := checkTopic(o, operation); err != nil {
		return err
	}
	_, err := datahub.ParseTopicAddress(o.Sources[0])
	return err
}

func openDataHub(o *Options, env source.Env) (source.Source, error) {
	address, err := datahub.ParseTopicAddress(o.Sources[0])
	if err != nil {
		return nil, err
	}
	opened, err := datahub.Open(address, o.Read.Files.Text)
	if err != nil {
		return nil, err
	}
	return openTopic(opened, o, env)
}
