package gateway

import (
	"time"

	"magpie/internal/tool"
)

// State is where an upstream's connection stands.
type State string

// A failed upstream is tried again, sooner if a call needs it.
const (
	Connecting State = "connecting"
	Connected  State = "connected"
	Failed     State = "failed"
)

// Status describes an upstream to its owner. Secrets are masked.
type Status struct {
	Name      string    `json:"name"`
	Transport string    `json:"transport"`
	State     State     `json:"state"`
	Since     time.Time `json:"since"`
	// Protocol is the revision in use.
	Protocol string `json:"protocol,omitzero"`
	// Cause is why the last connection failed, and is empty while one holds.
	Cause string `json:"cause,omitzero"`
	// Stderr is the last lines of the program's standard error.
	Stderr []string `json:"stderr,omitempty"`
	// Tools are the names under which its tools are offered.
	Tools []string `json:"tools"`
	// Notes says which tools were mended or left out, and why.
	Notes []string `json:"notes,omitempty"`
}

// Status describes every upstream, in the order of their names.
func (g *Gateway) Status() []Status {
	var all []Status
	for _, m := range g.view.Load().mounts {
		all = append(all, m.status())
	}
	return all
}

func (m *mount) status() Status {
	status := Status{Name: m.server.Name, Transport: m.server.Transport, Notes: m.notes}
	for _, t := range m.tools {
		status.Tools = append(status.Tools, t.Name)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	status.State, status.Since = m.state, m.since
	if m.cause != nil {
		status.Cause = m.gateway.opts.Redact(m.cause.Error())
	}
	if m.conn != nil {
		status.Transport, status.Protocol = m.conn.transport, m.conn.revision
	}
	if m.stderr != nil {
		for _, line := range m.stderr() {
			status.Stderr = append(status.Stderr, m.gateway.opts.Redact(line))
		}
	}
	return status
}

// Restart closes an upstream's connection and opens a new one. It does not wait for that.
func (g *Gateway) Restart(name string) error {
	for _, m := range g.view.Load().mounts {
		if m.server.Name == name {
			m.restart()
			return nil
		}
	}
	return tool.Errorf(tool.NotFound, "no server is named %q in mcpServers", name)
}
