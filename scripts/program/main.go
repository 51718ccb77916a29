// Command program installs one of scripts/programs, unless it is cached, and prints its folder.
package main

import (
	"fmt"
	"log"
	"os"

	"magpie/internal/testenv"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: program NAME")
	}
	fmt.Println(testenv.Program(testenv.Main, os.Args[1]))
}
