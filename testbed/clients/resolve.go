// Command resolve prints the addresses that Go's own resolver finds for a name, one a line, or why it found none.
package main

import (
	"context"
	"fmt"
	"net"
	"os"
)

func main() {
	if len(os.Args) != 2 {
		os.Exit(2)
	}
	resolver := net.Resolver{PreferGo: true}
	addresses, err := resolver.LookupHost(context.Background(), os.Args[1])
	if err != nil {
		fmt.Println(err)
	}
	for _, address := range addresses {
		fmt.Println(address)
	}
}
