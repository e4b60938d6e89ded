// A pointer into either of two buffers gets a tag, and one is seen through two types.
kernel void pick(global uint* a, global uint* b, int first) {
    global uint* p = first ? a : b + 1;
    p[0] = ((global uchar*)p)[5];
}
