hello: hello.c
	$(CC) -o $@ hello.c
