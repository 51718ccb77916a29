package main

import (
	"fmt"
	"log"
	"path/filepath"
	"slices"
	"strings"

	"magpie/bench/internal/harness"
	"magpie/internal/tool"
)

// commandCase is one run of a command, whose name is its first arguments.
// More gives the rest, and may first prepare for it, which is not timed.
type commandCase struct {
	row
	expect string
	more   func() []string
}

func (c commandCase) run(w *world) sample {
	return w.run(nil, append(strings.Fields(c.name), c.more()...)...).expecting("magpie "+c.name, c.expect)
}

func untimedCommands() []string { return []string{"serve", "stdio", "agent-tools", "service"} }

func (w *world) commandCases() []commandCase {
	const base, tools = "500 documents", "100 upstream tools"
	with := func(more ...string) func() []string { return func() []string { return more } }
	fresh := func(suffix string, before ...string) func() []string {
		return func() []string { return append(before, filepath.Join(w.home, w.unique("out")+suffix)) }
	}
	documents := w.read("documents.jsonl")
	return []commandCase{
		{row{"--version", ""}, "magpie", with()},
		{row{"--check-config", ""}, "services", with()},
		{row{"--list-tools", tools}, "kb_search", with()},
		{row{"help", ""}, "doctor", with()},
		{row{"completion", ""}, "magpie", with("bash")},
		{row{"init", ""}, ".yaml", fresh("/config.yaml", "--config")},
		{row{"token", ""}, token, with()},
		{row{"tools", tools}, "kb_search", with()},
		{row{"call", ""}, "weekday", with("get_time")},
		{row{"connect", ""}, ".json", fresh(".json", "cursor", "--write", "--file")},
		{row{"login", ""}, "Removed", with("far", "--forget")},
		{row{"doctor", base}, "scripted", with()},
		{row{"chat", "100 KB attached"}, "ok", with("--new", "--prompt", w.line(), "--attach", "data/files/note.md")},
		{row{"kb search", base}, needle, with(question)},
		{row{"kb list", base}, "owner", with()},
		{row{"kb export", base}, ".json", fresh(".json")},
		{row{"storage backup", base}, "Wrote", fresh(".db")},
		{row{"storage copy", base}, "Copied", fresh(".db", "--to")},
		{row{"kb add", "10 files of 2 KB"}, "0 failed", func() []string { return []string{"folder", "--scope", w.unique("user:")} }},
		{row{"kb forget", "20 KB"}, "doomed", func() []string {
			w.run(encode(args{"source": "doomed", "content": w.prose(200 * w.scale)}), "call", "kb_add", "--args", "-")
			return []string{"doomed"}
		}},
		{row{"kb import", base}, fmt.Sprint(5*w.scale + 1), func() []string {
			home := w.unique("empty")
			return []string{w.write(home+"/documents.jsonl", documents), "--config", w.write(home+"/config.yaml", "")}
		}},
	}
}

// requireCovered ends the program if the binary has a tool or a command that has no case.
func (w *world) requireCovered(tools []toolCase, commands []commandCase) {
	var listed []struct {
		Name string `json:"name"`
	}
	harness.Check(tool.Unmarshal([]byte(w.run(nil, "tools", "--all", "--json", "--config", w.write("bare/config.yaml", "")).answer), &listed))
	for _, t := range listed {
		if !slices.ContainsFunc(tools, func(c toolCase) bool { return c.name == t.Name }) {
			log.Fatalf("the tool %s has no case in bench/tools", t.Name)
		}
	}
	if len(listed) != len(tools) {
		log.Fatalf("there are %d cases for %d tools", len(tools), len(listed))
	}
	for _, name := range w.commandsBelow() {
		if !slices.Contains(untimedCommands(), name) && !slices.ContainsFunc(commands, func(c commandCase) bool { return c.name == name }) {
			log.Fatalf("the command %q has no case in bench/tools", name)
		}
	}
}

// commandsBelow lists the commands that the help shows, and for a group its members.
func (w *world) commandsBelow(parent ...string) (names []string) {
	name := strings.Join(parent, " ")
	_, section, isGroup := strings.Cut(w.run(nil, append(parent, "--help")...).answer, "Available Commands:\n")
	if name == "" && !isGroup {
		log.Fatal("the help lists no commands")
	}
	if !isGroup || name == "completion" || slices.Contains(untimedCommands(), name) {
		return []string{name}
	}
	section, _, _ = strings.Cut(section, "\n\n")
	for line := range strings.Lines(section) {
		names = append(names, w.commandsBelow(slices.Concat(parent, strings.Fields(line)[:1])...)...)
	}
	return names
}
