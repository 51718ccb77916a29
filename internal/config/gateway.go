package config

import "go.yaml.in/yaml/v4"

// MCPServers is the upstream servers.
type MCPServers []struct{}

func (m *MCPServers) decode(l *loader, node *yaml.Node, key string) {
	l.warn(key, "upstream servers are not supported yet")
}

// Gateway says how upstream tools are offered.
type Gateway struct {
	AutoRegister bool `key:"auto_register" default:"true"`
}
