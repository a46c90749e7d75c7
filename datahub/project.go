package datahub

import (
	"context"
	"net/http"
	"time"
)

// Project is a handle on a project, which need not exist.
type Project struct {
	resource
}

// ProjectInfo describes a project.
type ProjectInfo struct {
	Comment           string
	Created, Modified time.Time
}

// Projects lists the names of the account's projects.
func (c *Client) Projects(ctx context.Context) ([]string, error) {
	var result struct{ ProjectNames []string }
	err := resource{client: c, path: "/projects"}.call(ctx, http.MethodGet, nil, &result)
	return result.ProjectNames, err
}

// Project returns a handle, without I/O.
func (c *Client) Project(name string) *Project {
	return &Project{resource{client: c}.named("project", name, 3, 32)}
}

// Create creates the project.
func (p *Project) Create(ctx context.Context, comment string) error {
	return p.once(ctx, http.MethodPost, object{"Comment": comment}, nil)
}

// commonInfo is what projects, topics and subscriptions all report.
type commonInfo struct {
	Comment                    string
	CreateTime, LastModifyTime int64
}

func (s commonInfo) created() time.Time  { return time.Unix(s.CreateTime, 0).UTC() }
func (s commonInfo) modified() time.Time { return time.Unix(s.LastModifyTime, 0).UTC() }

// Info describes the project.
func (p *Project) Info(ctx context.Context) (ProjectInfo, error) {
	var result commonInfo
	if err := p.call(ctx, http.MethodGet, nil, &result); err != nil {
		return ProjectInfo{}, err
	}
	return ProjectInfo{Comment: result.Comment, Created: result.created(), Modified: result.modified()}, nil
}

// SetComment changes the project's comment.
func (p *Project) SetComment(ctx context.Context, comment string) error {
	return p.call(ctx, http.MethodPut, object{"Comment": comment}, nil)
}

// Delete deletes the project, which must have no topics.
func (p *Project) Delete(ctx context.Context) error { return p.once(ctx, http.MethodDelete, nil, nil) }

// Topics lists the names of the project's topics.
func (p *Project) Topics(ctx context.Context) ([]string, error) {
	var result struct{ TopicNames []string }
	err := p.child("topics").call(ctx, http.MethodGet, nil, &result)
	return result.TopicNames, err
}

// Topic returns a handle, without I/O.
func (p *Project) Topic(name string) *Topic {
	return &Topic{resource: p.named("topic", name, 1, 128)}
}
