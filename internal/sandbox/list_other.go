//go:build unix && !linux

package sandbox

func (d directory) list() ([]Entry, error) { return entriesOf(d.ReadDir(-1)) }
