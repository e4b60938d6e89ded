int depth(int n) { return n ? depth(n - 1) + 1 : 0; }
kernel void count(global int* y) { *y = depth(*y); }
