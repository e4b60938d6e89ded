// A record holds its format's id, and then the bits of its arguments.
kernel void tell(int n) { printf("%d is %s\n", n, "here"); }
