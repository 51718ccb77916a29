package kbload

import (
	"fmt"
	"strings"
	"time"

	"magpie/bench/internal/harness"
)

// Subsection prints a title and the method.
func Subsection(title, method string) {
	fmt.Printf("### %s\n\n%s\n\n", title, strings.TrimSpace(method))
}

// Millis words a short time.
func Millis(d time.Duration) string { return fmt.Sprintf("%.2f ms", d.Seconds()*1000) }

// Seconds words a long time.
func Seconds(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }

// Timed is how long fn takes.
func Timed(fn func()) time.Duration {
	start := time.Now()
	fn()
	return time.Since(start)
}

// Versus is a row that compares two times. A target of zero is none.
func Versus(what string, show func(time.Duration) string, ours, theirs time.Duration, target float64) []string {
	ratio, verdict := theirs.Seconds()/ours.Seconds(), ""
	if target > 0 {
		verdict = harness.Target(fmt.Sprintf("%gx", target), ratio >= target)
	}
	return []string{what, show(ours), show(theirs), fmt.Sprintf("%.1fx", ratio), verdict}
}

// Mebibytes words a size.
func Mebibytes(n float64) string { return fmt.Sprintf("%.0f MiB", n) }
