kernel void hash(global uint* out, int rounds) {
    uint a = get_global_id(0), b = 0x9e3779b9u;
    for (int round = 0; round < rounds; round++) {
        a = (rotate(a, 24u) + b) ^ round;
        b = rotate(b, 3u) ^ a * 0x85ebca6bu;
    }
    out[get_global_id(0)] = a ^ b;
}
