package main

import "fmt"

type schemaCommand struct{}

func (*schemaCommand) Run() error {
	described, err := newReader().JSONSchema()
	if err != nil {
		return err
	}
	_, err = fmt.Printf("%s\n", described)
	return err
}
