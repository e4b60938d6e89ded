kernel void string_lengths(global int* lengths, global const char* text, global const int* starts,
                           int n) {
    int i = get_global_id(0);
    if (i >= n)
        return;
    int start = starts[i], count = 0;
    while (text[start + count] != 0)
        count++;
    lengths[i] = count;
}
