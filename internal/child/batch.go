package child

import (
	"errors"
	"fmt"
	"strings"
)

// batchLine is the command line on which cmd.exe runs a batch file, such as npx.cmd, so that
// cmd.exe acts on none of args, and a program that splits its line as Microsoft's C runtime does
// (Node, Python) receives them as they are. Env is the environment that it will run in.
func batchLine(script string, args []string, env map[string]string) (string, error) {
	words := []string{batchQuote(script)}
	for _, arg := range args {
		if strings.ContainsAny(arg, "\r\n\x00") {
			return "", errors.New("a batch file cannot take an argument with a line break; run the program that it wraps")
		}
		// No escape survives a script that expands its arguments again, as CALL does.
		if name := variableIn(arg, env); name != "" {
			return "", fmt.Errorf("a batch file may replace %%%s%% in an argument; write ${%[1]s} for its value, or run the program that the file wraps", name)
		}
		// Scripts compare bare flags with %1, so those stay unquoted.
		if arg == "" || strings.ContainsFunc(arg, specialToCmd) {
			arg = batchQuote(arg)
		}
		words = append(words, arg)
	}
	return `cmd.exe /e:on /v:off /d /s /c "` + strings.Join(words, " ") + `"`, nil
}

// variableIn finds a %NAME% or %NAME:edit% of a variable that is set. Other percent signs, as in a URL, are harmless.
func variableIn(arg string, env map[string]string) string {
	parts := strings.Split(arg, "%")
	for i := 1; i < len(parts)-1; i++ {
		if name, _, _ := strings.Cut(parts[i], ":"); env[strings.ToUpper(name)] != "" {
			return name
		}
	}
	return ""
}

func specialToCmd(r rune) bool {
	return !strings.ContainsRune("-_./:@", r) && (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z')
}

func batchQuote(arg string) string {
	var quoted strings.Builder
	quoted.WriteByte('"')
	backslashes := 0
	for _, r := range arg {
		switch r {
		case '"':
			// Doubling keeps cmd.exe inside the quotes, which a backslash would not.
			quoted.WriteString(strings.Repeat(`\`, backslashes) + `""`)
		case '%':
			// An empty slice of %cd% after each percent sign keeps %NAME% from expanding.
			quoted.WriteString(`%%cd:~,%`)
		default:
			quoted.WriteRune(r)
		}
		if backslashes++; r != '\\' {
			backslashes = 0
		}
	}
	return quoted.String() + strings.Repeat(`\`, backslashes) + `"`
}
