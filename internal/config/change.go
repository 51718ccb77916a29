package config

import "reflect"

// KeepFixed gives the settings that cannot change while running their values from old,
// and returns the keys of those that had been edited.
func (c *Config) KeepFixed(old *Config) (edited []string) {
	pairSettings(c, old, func(now, before setting) {
		if now.tag.Get("restart") != "" && !reflect.DeepEqual(now.value.Interface(), before.value.Interface()) {
			now.value.Set(before.value)
			edited = append(edited, now.key)
		}
	})
	return edited
}

// Same reports whether two loads found the same files and settings.
func (c *Config) Same(old *Config) bool {
	same := c.File == old.File && c.EnvFile == old.EnvFile
	pairSettings(c, old, func(now, before setting) {
		same = same && reflect.DeepEqual(now.value.Interface(), before.value.Interface())
	})
	return same
}

func pairSettings(now, before *Config, visit func(now, before setting)) {
	var earlier []setting
	walk(reflect.ValueOf(before).Elem(), "", func(s setting) { earlier = append(earlier, s) })
	walk(reflect.ValueOf(now).Elem(), "", func(s setting) {
		visit(s, earlier[0])
		earlier = earlier[1:]
	})
}
