package learn

import (
	"fmt"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for answer, want := range map[string]string{
		"- 小明住在上海 [replaces 12]\r\n- 小明养猫\r\n- 小明养猫":           "[{小明住在上海 [12]} {小明养猫 []}]",
		"以下是事实：\n1. 小明住在上海（替换 3、4）。\n2.小明养猫\n-小明爱茶\n希望有帮助！":    "[{小明住在上海 [3 4]} {小明养猫 []} {小明爱茶 []}]",
		"<think>- maybe</think>\n```\n* **Ann** is vegan\n```": "[{Ann is vegan []}]",
		"Facts:\n3.14 is Ann's birthday\n无锡是小明的老家":             "[{3.14 is Ann's birthday []} {无锡是小明的老家 []}]",
		"```json\n[\"Ann is vegan\"]\n```":                     "[{Ann is vegan []}]",
		"- None of Ann's cats go outside":                      "[{None of Ann's cats go outside []}]",
		"- 小明的邮箱密码是hunter22\n- Ann's API key is abc123":        "[]",
		`{"facts":[]}`: "[]", "": "[]", "NONE": "[]", "- none.": "[]", "**NONE**": "[]", "无。": "[]", "[]": "[]",
		"没有值得记住的内容。": "[]", "There is nothing to remember.": "[]", "NONE\nThe user only asked a question.": "[]",
	} {
		if got := fmt.Sprint(parse(answer)); got != want {
			t.Errorf("parse(%q) = %s, want %s", answer, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("- a [replaces 1,2]\n2、乙")
	f.Fuzz(func(t *testing.T, answer string) {
		facts := parse(answer)
		for _, each := range facts {
			if len(facts) > maxFacts || strings.TrimSpace(each.text) == "" {
				t.Errorf("got %q", facts)
			}
		}
	})
}
