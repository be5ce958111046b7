package main

func Example() {
	main()
	// Output:
	// read 2, inserted 2, updated 0
	// read 1, inserted 0, updated 1
}
